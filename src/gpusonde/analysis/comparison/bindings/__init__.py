"""Compares what the paired launches of two runs bind. `rules.py` says what is a difference."""
