"""Races on shared memory."""
