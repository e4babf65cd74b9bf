"""Accesses out of bounds."""
