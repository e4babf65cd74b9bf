"""Descriptors that lie in the memory of a descriptor buffer or a heap, and not in sets."""
