"""Why gpusonde may be unable to tell what a launch binds."""

from enum import Enum


class Doubt(Enum):
    """A trace keeps the value. `runtimes/vulkan/codes.py` has the words."""

    NO_CODE = "no_code"
    GENERATED = "generated"
    UNFOLLOWED = "unfollowed"
    NOT_BOUND = "not_bound"
    NOT_MAPPED = "not_mapped"
    DEVICE_WRITES = "device_writes"
    HELD_BACK = "held_back"
    STRANGE_BYTES = "strange_bytes"
    SHARED_BYTES = "shared_bytes"
    STRANGE_LAYOUT = "strange_layout"
    TOO_LARGE = "too_large"
    INDEXES_HEAP = "indexes_heap"
    INDIRECT = "indirect"
    SEVERAL_PLACES = "several_places"
    STRANGE_ADDRESS = "strange_address"
