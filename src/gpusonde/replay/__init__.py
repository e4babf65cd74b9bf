"""Runs a case on the client, and compares what it gives with what was recorded."""
