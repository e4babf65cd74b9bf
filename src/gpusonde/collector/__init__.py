"""Starts the program, serves its probes, and reads their rings."""
