"""The sheet: a hash table in the workspace, with a slot for each launch and target that it writes.

Shaders change a slot only by integer atomics that commute, so no order of invocations shows in it.

The precision check has slots of its own there, in which the fields mean this:

    greatest     the leading bits of the largest error, above 1 + the site that is blamed for it
    not_least    the stage
    count        the values that were measured; `nans` those flushed to zero; `infinities` those
                 that overflowed
    squares      of the values as 32 bits give them; `total` of their errors
"""

import ctypes

from gpusonde.wire.ring import MAX_SITES

MOST_DIGEST_SLOTS = 1 << 17
# A shader gives up after so many slots that are taken, and counts its digest as lost.
MOST_PROBES = 64
# A sum is a whole number of 2^-150, as every float is. These words, low first, hold any sum of
# 2^32 floats.
SUM_WORDS = 10
BLAME_MASK = MAX_SITES - 1

_Word = ctypes.c_uint32
_Count = _Word * 2
_Sum = _Word * SUM_WORDS


class DigestSlot(ctypes.Structure):
    _fields_ = (
        # Each of these two is 0 until the first writer claims it.
        ("site_plus_one", _Word),
        ("marker", _Word),
        ("hash", _Word),
        ("places", _Word),
        # Keys that order the finite values as unsigned words. The least is inverted.
        ("greatest", _Word),
        ("not_least", _Word),
        ("count", _Count),
        ("nans", _Count),
        ("infinities", _Count),
        ("squares", _Sum),
        # The positive parts, then the negative ones, so that a carry seldom travels.
        ("total", _Sum * 2),
        ("projection", _Sum * 2),
        ("padding", _Word * 2),
    )


SLOT_SIZE = ctypes.sizeof(DigestSlot)
