"""Fills in what a rewritten shader leaves open: its ring, and the number of its first site."""

from array import array
from collections.abc import Mapping
from ctypes import sizeof
from dataclasses import dataclass
from enum import Enum, auto

from gpusonde.wire.ring import LaunchBank


class Patch(Enum):
    """Each stands for some words of a rewritten shader. An address has two, low first."""

    COUNTERS_ADDRESS = auto()
    HOST_COUNTERS_ADDRESS = auto()
    LAUNCH_COUNTERS_ADDRESS = auto()
    SLOTS_ADDRESS = auto()
    SLOTS = auto()
    FIRST_SITE = auto()


@dataclass(frozen=True)
class RingTarget:
    counters_address: int
    slots_address: int
    slots: int
    # That of the device's first ring, if this is a later one. It alone has the launch words.
    first_counters_address: int = 0
    # That of the counters which the host shares. It differs on a card with its own memory.
    host_counters_address: int = 0
    bank: int = 0  # of launch words

    @property
    def launch_counters_address(self) -> int:
        return self.first_counters_address or self.counters_address


def link(
    code: bytes, patches: Mapping[Patch, list[int]], target: RingTarget, first_site: int
) -> bytes:
    """`patches` has the places of each one's words in the code."""
    values = {
        Patch.COUNTERS_ADDRESS: target.counters_address,
        Patch.HOST_COUNTERS_ADDRESS: target.host_counters_address or target.counters_address,
        Patch.LAUNCH_COUNTERS_ADDRESS: target.launch_counters_address
        + target.bank * sizeof(LaunchBank),
        Patch.SLOTS_ADDRESS: target.slots_address,
        Patch.SLOTS: target.slots,
        Patch.FIRST_SITE: first_site,
    }
    words = array("I", code)
    for patch, places in patches.items():
        for index, place in enumerate(places):
            words[place] = values[patch] >> 32 * index & 0xFFFFFFFF
    return words.tobytes()
