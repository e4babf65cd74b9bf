"""The ring: a block of counters, then a power-of-two number of fixed-size slots.

A slot is a tag, a header and payload words. A record takes one slot or several in a row.
docs/architecture.md gives the rules that writers and the reader keep.
"""

import ctypes
from enum import IntEnum

WORD_BYTES = 4
SLOT_WORDS = 8
SLOT_BYTES = SLOT_WORDS * WORD_BYTES
PAYLOAD_START = 2
PAYLOAD_WORDS = SLOT_WORDS - PAYLOAD_START

# A record has x, y and z, then its values, then its launch's marker.
IDENTITY_WORDS = 3

# The header, from its low bits up: site, stage, "starts a record", slots still to come.
SITE_BITS = 20
MAX_SITES = 1 << SITE_BITS
STAGE_SHIFT = SITE_BITS
STAGE_MASK = 0xF
# In place of the stage. Where a trap's site first fires and its values are not kept, this record of
# one slot says where and when: it has x, y and z, the stage and the marker. It is not a message.
WITHOUT_VALUES = STAGE_MASK
FIRST_SLOT = 1 << 24
REMAINING_SHIFT = 25
MAX_RECORD_SLOTS = 1 << (32 - REMAINING_SHIFT)

# tag = (position * factor[0] + sum((word[i] ^ word[i] >> TAG_FOLD) * factor[i])) | 1
# The factors are odd, so two laps of one slot never share a tag. Folding keeps two flipped sign
# bits from cancelling.
TAG_FOLD = 16
TAG_FACTORS = tuple(pow(0x9E3779B1, power, 1 << 32) for power in range(1, 17))

# Positions start just short of 2^32, so every sizeable run exercises the wrap.
FIRST_POSITION = (1 << 32) - 1024

MIN_SLOTS = 32
MAX_SLOTS = 1 << 25
DEFAULT_SLOTS = 1 << 21
# A trap keeps a few reports for each site, so it cannot flood.
KEPT_PER_TRAP = 5
TRAP_SLOTS = 1 << 17
# The most of their heap that counters take, and that slots take unless the user gave their size.
COUNTERS_HEAP_DIVISOR = 128
SLOTS_HEAP_DIVISOR = 32
# A submit goes ahead once at most this fraction of the ring is unread.
NEARLY_EMPTY_DIVISOR = 32

# A marker is a launch's number, or 0 if that is unknown. With this bit, it is some launch of the
# render pass that begins with that number.
IN_RENDER_PASS = 1 << 31
LAST_NUMBER = IN_RENDER_PASS - 1
# As `LaunchWords.first_kept`, it says that no launch of the command buffer passes the filters.
NONE_KEPT = (1 << 32) - 1

# What a flag of the probe's holds while it is set. A shader's stray write will not be this.
FLAG_SET = 0x6F1A_93C5

_Word = ctypes.c_uint32
_LINE_WORDS = 64


class Stage(IntEnum):
    VERTEX = 0
    TESSELLATION_CONTROL = 1
    TESSELLATION_EVALUATION = 2
    GEOMETRY = 3
    FRAGMENT = 4
    COMPUTE = 5
    TASK = 6
    MESH = 7
    RAY_GENERATION = 8
    INTERSECTION = 9
    ANY_HIT = 10
    CLOSEST_HIT = 11
    MISS = 12
    CALLABLE = 13
    # No shader has these two.
    TENSOR = 14
    CORE = 15  # firmware, which has no invocations

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


class SiteCounters(ctypes.Structure):
    _fields_ = (("admitted", _Word), ("over_limit", _Word), ("dropped", _Word))


class LaunchWords(ctypes.Structure):
    """Tells a shader which launch it is, and whether to keep what it reports. Zeros keep all.

    marker = (base + offset + ordinal) & mask
    number = marker & LAST_NUMBER
    kept = number - first_kept <= ~not_span if number else first_kept != NONE_KEPT

    The number is 0 where it is unknown, as when another queue has just rewritten these words.
    """

    _fields_ = (
        ("base", _Word),  # the number of the command buffer's first launch
        ("offset", _Word),  # how many launches come before the secondary command buffer
        ("ordinal", _Word),
        ("mask", _Word),
        ("first_kept", _Word),
        ("not_span", _Word),
        # The word of the workspace at which the slots of digests begin, and how many there are.
        ("sheet_start", _Word),
        ("sheet_slots", _Word),
        # The word of the workspace at which the table of descriptors begins, or 0 with no table.
        ("table_start", _Word),
        ("directory_base", _Word),  # plus the number, the place of the launch's entry there
    )


class LaunchBank(ctypes.Structure):
    """All that an invocation reads as it starts. The second serves families with compute alone."""

    _fields_ = (
        ("launch", LaunchWords),  # written by transfers on the device, between launches
        ("workspace", ctypes.c_uint64),  # its address or 0, written before the ring is first used
        ("spare", _Word),  # written by transfers, and never read
        ("line", _Word * (_LINE_WORDS - 13)),
    )


LAUNCH_BANKS = 2


class Counters(ctypes.Structure):
    """Device atomics are not atomic against the host, so each word has one side that writes it.

    The sides are also a cache line apart, since a GPU may write back a whole line.

    A card with memory of its own has these twice. In its own memory are those that take atomics,
    and the launch words. In the host's are the others, and a copy of those that the host reads.
    """

    _fields_ = (
        # Written by the collector.
        ("tail", _Word),
        ("pulse", _Word),  # changes while the reader is alive but held up
        ("trap_round", _Word),  # each round, a trap's site keeps its first few reports anew
        ("collector_line", _Word * (_LINE_WORDS - 3)),
        # Written by the probe: the demand for slots at the last submit, and its largest step.
        ("burst_start", _Word),
        ("largest_burst", _Word),
        ("is_copying", _Word),  # set while a thread of the probe's has yet to make its last copy
        # Of a process, in its event ring: it called exit; it had a problem and no connection.
        ("has_exited", _Word),
        ("has_unsent_problem", _Word),
        # FLAG_SET while the device's own counters may be ahead of their copy here.
        ("awaits_counts", _Word),
        ("has_unordered_uploads", _Word),  # FLAG_SET or 0; see probes/vulkan/ring/uploads.h
        ("probe_line", _Word * (_LINE_WORDS - 7)),
        # Written by whoever writes records.
        ("credit", _Word),
        ("head", _Word),
        ("refused", _Word),
        ("writer_line", _Word * (_LINE_WORDS - 3)),
        # A card writes this to the host's memory, where the probe writes the copies of those above.
        ("running", _Word),  # the marker of the last dispatch whose first invocation has begun
        ("running_line", _Word * (_LINE_WORDS - 1)),
        ("banks", LaunchBank * LAUNCH_BANKS),
        ("sites", SiteCounters * MAX_SITES),
    )


# Drivers import host memory in units of up to this size.
MAPPING_UNIT = 1 << 16
SLOTS_OFFSET = -(-ctypes.sizeof(Counters) // MAPPING_UNIT) * MAPPING_UNIT


def slots_for(payload_words: int) -> int:
    return max(1, -(-payload_words // PAYLOAD_WORDS))
