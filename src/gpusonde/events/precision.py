"""The precision table. A row has the rounding error of what one launch stored in one target."""

import numpy as np

NO_SITE = -1
PRECISION_COUNTS = ("count", "flushed", "overflowed")
PRECISION_ROW = np.dtype(
    [
        ("process", np.uint32),
        # The draws of a render pass that have one shader share a row, under the first of them.
        ("launch", np.uint64),
        ("site", np.uint32),  # it names the target
        ("blamed", np.int64),  # the site that added most to the largest error, or NO_SITE
        *((name, np.uint64) for name in PRECISION_COUNTS),
        ("rms", np.float64),  # of the values as 32 bits give them
        ("error", np.float64),  # the errors' RMS as a share of that. NaN if it is zero
    ]
)
