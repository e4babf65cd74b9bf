"""The table that tells a batch's shaders which of their descriptors they may use.

The collector makes it at a submit, and the layer copies it to the workspace. A zero always says
that all is well, so limits are stored inverted, and most batches need no table. A place counts
words from the table's start.

    a quad of zeros
    the directory     for each launch, the place of its index, and above that the index's length - 1
    an index          the place of each shader's record, at the shader's key modulo that length
    a record          the key, a nibble for each single descriptor, and the words of the others
    a list            for each element of an array a nibble, or for uniform buffers a quad

Launches that share a number on the device, as the draws of a render pass do, share an index. A
record then has both the least and the most that those launches have bound.
"""

import ctypes
from enum import IntEnum

TABLE_PLACE_BITS = 19
TABLE_WORDS = 1 << TABLE_PLACE_BITS
TABLE_DIRECTORY = 4
LONGEST_INDEX = 1 << (32 - TABLE_PLACE_BITS)
NIBBLE_BITS = 4
NIBBLES_PER_WORD = 8
NO_LIMIT = (1 << 32) - 1

_Word = ctypes.c_uint32


class Status(IntEnum):
    """A descriptor's nibble."""

    FINE = 0
    IN_DOUBT = 1  # its state is unknown, or only some of the launches may use it
    NULL = 2
    NULL_OR_IN_DOUBT = NULL | IN_DOUBT
    SOMETIMES_NULL = NULL | 4  # and else fine
    # From here on it must not be used.
    PAST_THE_END = 8  # of its array; only shaders compute this one
    UNWRITTEN = 9
    DESTROYED = 10
    UNBOUND = 11
    DISTURBED = 12
    INVALID = 13  # in each of the launches, but not for one reason


class RangeWords(ctypes.Structure):
    """The bytes that are bound to a uniform buffer. In a list, its status comes before these."""

    _fields_ = (("not_least", _Word), ("not_most", _Word))


class ArrayWords(ctypes.Structure):
    _fields_ = (
        ("not_least", _Word),  # of its length
        ("not_most", _Word),
        ("stand_in", _Word),  # an element that may be used, if there is one
        ("place", _Word),  # of its list, or 0 if all elements are fine
        ("first", _Word),  # the elements before this one are fine, and are not listed
        ("last_entry", _Word),  # which also stands for all later elements
    )


class TableRequest(ctypes.Structure):
    """Follows its batch's calls. After it comes a `SharedNumber` for each run of such launches."""

    _fields_ = (
        ("device", _Word),
        # The device has had a submit that took no turn, whose shaders may see another's table.
        ("may_overlap", _Word),
        # It waits for a signal that only the host or later work gives.
        ("is_held_back", _Word),
    )


class SharedNumber(ctypes.Structure):
    """Launches that the device cannot tell apart, counted from the first of their batch."""

    _fields_ = (("first", _Word), ("end", _Word))
