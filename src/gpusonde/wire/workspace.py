"""The workspace: device memory that the checks of shaders use, and that the collector never reads.

It begins with the addresses of the program's live buffers, which the probe writes. If a check
follows workgroups, their shadows come after that. With digests, their sheets follow, and for the
bounds check the tables of descriptors come last.
"""

import ctypes

MOST_BUFFERS = 1 << 16
# A followed workgroup's shadow is up to 32 units of one of two pools. The small one comes first. It
# serves the thousands of small workgroups that a GPU runs at once for a mesh shader.
MOST_SHADOW_UNITS = 32
# Each pool ends with spare units. Only those serve workgroups that need not be followed.
SMALL_SPARE_UNITS = 3 << 11
SMALL_UNITS = (1 << 13) + SMALL_SPARE_UNITS
SMALL_UNIT_WORDS = 1 << 8
LARGE_SPARE_UNITS = 3 << 7
LARGE_UNITS = (1 << 9) + LARGE_SPARE_UNITS
LARGE_UNIT_WORDS = MOST_SHADOW_UNITS * SMALL_UNIT_WORDS
MOST_SHADOW_WORDS = MOST_SHADOW_UNITS * LARGE_UNIT_WORDS
MEMO_ENTRIES = 1 << 13
INDEX_TABLE_LENGTH = 1 << 10
# With this bit, an entry of an index table is a normal number when it is read as a float.
INDEX_TABLE_EXPONENT = 1 << 30

# The layer gives a checked fragment shader two specialisation constants, with four bits for each
# colour attachment: the components of its output that the pipeline uses, and the others.
USED_OUTPUTS_ID = 0x7F67_7300
UNUSED_OUTPUTS_ID = USED_OUTPUTS_ID + 1
MOST_ATTACHMENTS = 8

_Word = ctypes.c_uint32
_LINE_WORDS = 64
_UNIT_BITS_WORDS = (SMALL_UNITS + LARGE_UNITS) // MOST_SHADOW_UNITS


class AddressRange(ctypes.Structure):
    _fields_ = (("start", ctypes.c_uint64), ("end", ctypes.c_uint64))


class LiveBuffers(ctypes.Structure):
    """A shader may search while the probe changes this, so the ranges are here twice.

    Those in `by_address` move, and a search may miss one. So before it reports an address, a shader
    goes through `in_place`, where a range never moves and a destroyed one becomes empty.
    """

    _fields_ = (
        ("by_address_count", _Word),
        ("in_place_count", _Word),
        ("is_incomplete", _Word),  # then every address passes
        ("padding", _Word),
        # The address of the lists that the probe writes. It is this one's own, unless this is a
        # copy that was uploaded, and so is only as new as the last submit.
        ("original", ctypes.c_uint64),
        ("line", _Word * (_LINE_WORDS - 6)),
        ("by_address", AddressRange * MOST_BUFFERS),
        ("in_place", AddressRange * MOST_BUFFERS),
    )


class IndexTables(ctypes.Structure):
    """Each entry holds its own place. A cooperative matrix that is loaded from one of these, with a
    stride of 0, tells an invocation the row or the column of each element that it holds."""

    _fields_ = (
        ("of_8_bits", ctypes.c_uint8 * INDEX_TABLE_LENGTH),
        ("of_16_bits", ctypes.c_uint16 * INDEX_TABLE_LENGTH),
        ("of_32_bits", _Word * INDEX_TABLE_LENGTH),
    )


class MemoEntry(ctypes.Structure):
    """One kernel's launches of one size. See passes/device/launch_memo.py."""

    _fields_ = (("key", _Word), ("first_launch", _Word), ("later_workgroups", _Word))


class Workspace(ctypes.Structure):
    _fields_ = (
        ("buffers", LiveBuffers),
        ("next_place", _Word),  # counts the tries to take a shadow, and so says where the next is
        ("next_spare_place", _Word),
        ("taken_units", _Word * _UNIT_BITS_WORDS),  # a bit for each unit of the two pools
        ("line", _Word * (-(2 + _UNIT_BITS_WORDS) % _LINE_WORDS)),
        ("index_tables", IndexTables),
        ("memo", MemoEntry * MEMO_ENTRIES),
    )


SHADOWS_OFFSET = ctypes.sizeof(Workspace)
SHADOWS_BYTES = (SMALL_UNITS * SMALL_UNIT_WORDS + LARGE_UNITS * LARGE_UNIT_WORDS) * ctypes.sizeof(
    _Word
)
