"""Settings for gpusonde's own processes. The observed program never inherits them."""

import ctypes

# glibc's mallopt parameters.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Otherwise each batch's arrays are fresh pages, and faults take a third of a flood's time."""
    if mallopt := getattr(ctypes.pythonapi, "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 16 << 20)
        mallopt(_TRIM_THRESHOLD, 64 << 20)
