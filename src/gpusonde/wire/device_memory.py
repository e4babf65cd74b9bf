"""What the checks of device memory tell a shader, as a record of the launch's table.

A shader's record is a quad with its key and its tag, and then a `WindowWords` for each of its uses
of memory. A use that chooses among several windows, by a descriptor's index or by an address, has
there the place of their list in the table, and their count. Those of addresses are in order.

Two blocks of the device's own memory serve these checks, and grow as a batch needs.

- *Footprints* are bitmaps of what each launch touched. They are cleared before a batch, and copied
  to the collector after it.
- *Shadows* have a 64-bit stamp for each cell of what a launch writes. Launches use them in turn,
  each with a higher tag than the one before, so they are cleared only when the tags run out.
"""

import ctypes

# A footprint has a fixed number of words for each page of its window.
FOOTPRINT_PAGE = 1 << 12
MOST_FOOTPRINT_BYTES = 1 << 26
STAMP_BYTES = 8
TAG_BITS = 10
# Vulkan promises no larger allocation.
MOST_STAMP_BYTES = 1 << 30
STAMPS_HEAP_DIVISOR = 4
# The capability that the layer reports if shaders may stamp.
LONG_ATOMICS = "buffer atomics of 64 bits"

_Word = ctypes.c_uint32


class WindowWords(ctypes.Structure):
    """What one descriptor or one buffer shows, in bytes or in texels. Place 0 stands for none."""

    _fields_ = (
        ("size", _Word),
        ("footprint", _Word),  # its first word
        ("pages", _Word),  # 0 if the footprint only says whether the window was touched
        ("shadow", _Word),  # the stamp of its first cell
        ("cell_shift", _Word),
        ("second_plane", _Word),  # how far a cell's second stamp is from its first, or 0
        # An image's width and height, or the two words of a buffer's address.
        ("low", _Word),
        ("high", _Word),
    )


class FootprintsHead(ctypes.Structure):
    _fields_ = (("first_launch", ctypes.c_uint64), ("device", _Word), ("unused", _Word))
