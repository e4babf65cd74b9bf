"""Writes the probes' tables and constants, so that each has one definition."""
