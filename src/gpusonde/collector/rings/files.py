"""Maps a device's ring in the layout of `wire.ring`, though its counters may end early."""

import ctypes
import mmap
import os
from typing import NamedTuple

from gpusonde.wire import ring

_MAP_FIXED = 0x10


class RingFiles(NamedTuple):
    descriptor: int  # of the counters, and then the slots
    counters_size: int


def map_ring(files: RingFiles, slots_size: int) -> mmap.mmap:
    """Takes over the descriptor. Sites for which the device has no counters read as zeros."""
    memory = mmap.mmap(-1, ring.SLOTS_OFFSET + slots_size, flags=mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    _map_at(start, files.counters_size, files.descriptor, 0)
    _map_at(start + ring.SLOTS_OFFSET, slots_size, files.descriptor, files.counters_size)
    os.close(files.descriptor)
    return memory


def _map_at(address: int, size: int, descriptor: int, offset: int) -> None:
    """Python's own mmap cannot choose the address."""
    map_file = ctypes.CDLL(None, use_errno=True).mmap
    map_file.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
    map_file.restype = ctypes.c_void_p
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    if map_file(address, size, access, flags, descriptor, offset) != address:
        error = ctypes.get_errno()
        raise OSError(error, f"cannot map a device's ring: {os.strerror(error)}")
