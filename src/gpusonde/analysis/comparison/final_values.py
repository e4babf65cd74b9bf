"""What a launch's stores leave in each element, which a dump shows and a digest cannot.

An invocation's records lie in the ring in the order of its stores, and so do those of invocations
that a barrier orders. What an element is left with is therefore its last plain store, changed by
the atomics that follow that. Where several invocations reach one element, their atomics have no
order that the program could rely on, so only their operations and operands count.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.pushed_addresses import PushedAddresses
from gpusonde.analysis.comparison.side import TARGET_BITS, Side
from gpusonde.analysis.dumps import Channel, whole_launches
from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.events import operations
from gpusonde.events.message_origins import run_starts
from gpusonde.events.site_kinds import DUMP
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.text import utf8


class FinalValues(NamedTuple):
    """Each has a row for each element."""

    last_store: Array  # the row of the last store that replaced it, or NOWHERE
    operations: Array  # a hash of the atomic operations after that, without their operands
    hash: Array  # of that store's value, and of those operations with their operands


def knows_final_values(side: Side) -> bool:
    dumps = (each for each in side.reader.journal.sites if each.kind == DUMP)
    return side.plan.dumps and operations.UNKNOWN not in map(operations.operation_of, dumps)


def _code(operation: str) -> int:
    """A number that is the same in both runs."""
    return zlib.crc32(utf8(operation))


def final_values(rows: Array, elements: Array, count: int, sites: Sequence[Site]) -> FinalValues:
    """`rows` are a dump's, in order, and `elements` gives each one's number, below `count`."""
    numbers, choice = np.unique(rows["site"], return_inverse=True)
    codes = np.array([_code(operations.operation_of(sites[e])) for e in numbers.tolist()], np.int64)
    order = np.argsort(elements, kind="stable")
    elements, codes, bits = elements[order], codes[choice][order], rows["bits"][order]
    writers = scrambled(rows["x"], rows["y"], rows["z"])[order]
    has_several_writers = np.zeros(count, bool)
    has_several_writers[elements[run_starts(writers) & ~run_starts(elements)]] = True
    is_ordered = ~has_several_writers[elements]

    replaces = codes == _code(operations.STORE)
    replaces |= is_ordered & (codes == _code(operations.EXCHANGE))
    last = np.full(count, NOWHERE)
    np.maximum.at(last, elements[replaces], np.flatnonzero(replaces))
    has_store = last != NOWHERE

    after = np.flatnonzero(np.arange(len(rows)) > last[elements])
    stages = np.where(is_ordered[after], _stages(elements[after], codes[after]), 0)
    steps = scrambled(codes[after], stages)
    whole = hash_sums(elements[after], scrambled(steps, bits[after]), count)
    whole[has_store] += scrambled(bits[last[has_store]])
    last[has_store] = order[last[has_store]]
    return FinalValues(last, hash_sums(elements[after], steps, count), whole)


def _stages(elements: Array, codes: Array) -> Array:
    """How often the operation has changed in each one's element. Only like operations commute."""
    changes = np.cumsum(run_starts(codes))
    stages: Array = changes - changes[np.searchsorted(elements, elements)]
    return stages


def final_hashes(side: Side) -> Array:
    """For each of the run's digests, a hash of what its launch left in its target."""
    hashes = np.zeros(len(side.digests), np.uint64)
    for channel, rows, indexes, final in element_ends(side, None):
        own = scrambled(indexes, final.hash)
        target = side.vocabulary.targets((channel.text, channel.type))
        digests = find(side.launches.places(rows) << TARGET_BITS | target, side.digest_keys)
        np.add.at(hashes, digests[digests != NOWHERE], own[digests != NOWHERE])
    return hashes


def element_ends(
    side: Side, launch_keys: Array | None
) -> Iterator[tuple[Channel, Array, Array, FinalValues]]:
    """For each element that a launch stored, one of its rows, a hash of its index, and its end."""
    addresses = PushedAddresses(side.reader, launch_keys)
    for channels in whole_launches(side.reader, launch_keys):
        for channel, stores in channels.items():
            if channel.is_load:
                continue
            # Each axis adds nothing at index 0, since a build may lack an axis that the other has.
            indexes = np.zeros(len(stores.rows), np.uint64)
            for axis in addresses.counted_from_address(stores).indexes.T:
                indexes = np.where((indexes == 0) & (axis == 0), indexes, scrambled(indexes, axis))
            keys = scrambled(stores.keys, indexes)
            _, firsts, elements = np.unique(keys, return_index=True, return_inverse=True)
            final = final_values(stores.rows, elements, len(firsts), side.reader.journal.sites)
            yield channel, stores.rows[firsts], indexes[firsts], final
