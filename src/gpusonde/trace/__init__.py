"""Writes and opens trace folders. docs/trace-format.md specifies them."""
