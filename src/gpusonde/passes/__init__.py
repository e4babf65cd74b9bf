"""Passes that make a shader write records, and what they share."""
