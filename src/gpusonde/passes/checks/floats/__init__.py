"""The traps of NaNs and infinities."""
