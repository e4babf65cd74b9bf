"""Finds commands that share memory, one of them writing, with nothing that orders them."""
