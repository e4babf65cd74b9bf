"""The memory table. A block is one allocation; a resource is a buffer or image that lies in one."""

from enum import IntEnum

import numpy as np


class MemoryEvent(IntEnum):
    ALLOCATE = 0  # block, size, heap, local, stack
    FREE = 1  # block, size, heap, local
    FAIL = 2  # size, heap, local, stack; name is the runtime's error
    BIND = 3  # block, resource, offset, size; name is the kind of resource
    NAME = 4  # block or resource, name
    FRAME = 5
    HEAP = 6  # heap, size, local
    BUDGET = 7  # heap, size


# Blocks and resources are numbered from 1 through a run, so 0 means none.
MEMORY_ROW = np.dtype(
    [
        ("time_ns", np.int64),
        ("process", np.uint32),
        ("device", np.uint32),
        ("event", np.uint8),
        ("block", np.uint64),
        ("resource", np.uint64),
        ("local", bool),
        ("heap", np.uint8),
        ("size", np.uint64),
        ("offset", np.uint64),
        ("stack", np.uint32),
        ("name", object),  # bytes
    ]
)
