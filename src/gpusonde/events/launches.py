"""The launches table. A launch is one dispatch, draw, ray trace or offloaded kernel as it ran."""

import numpy as np

from gpusonde.printf.cells import Array

# In `x`, `start` and `duration`: it is not known.
UNKNOWN = -1

LAUNCH_ROW = np.dtype(
    [
        ("process", np.uint32),
        ("device", np.uint32),
        ("launch", np.uint64),  # from 1 in each process, in the order of submission
        ("kernel", np.uint32),  # a Kernel's number, or 0
        ("command", object),  # bytes, such as vkCmdDispatch
        # Workgroups, rays or teams; or vertices, instances and draws.
        ("x", np.int64),
        ("y", np.int64),
        ("z", np.int64),
        ("queue", np.uint32),  # from 0 in each process, in the order of first use
        # The next four count from 1, and 0 means none.
        ("submit", np.uint64),
        ("frame", np.uint32),
        ("render_pass", np.uint64),  # the number of the first launch in it
        ("dispatch", np.uint32),  # only in traces of release 0.1
        ("label", object),  # bytes
        ("stack", np.uint32),
        # Nanoseconds. The first two are on the host's clock.
        ("submitted", np.int64),
        ("start", np.int64),
        ("duration", np.int64),
    ]
)


def new_launches(count: int) -> Array:
    """Rows in which nothing is known yet."""
    rows = np.zeros(count, LAUNCH_ROW)
    rows["command"] = rows["label"] = b""
    rows["x"] = rows["start"] = rows["duration"] = UNKNOWN
    return rows
