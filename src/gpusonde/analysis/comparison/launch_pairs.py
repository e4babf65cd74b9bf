"""The pairs of two runs' launches, over all their processes, and the digests that differ."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.alignment import Launches
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.comparison.kernel_keys import KernelKey, kernel_keys
from gpusonde.analysis.comparison.pairing import pair, pair_substitutes, pair_the_rest
from gpusonde.analysis.comparison.side import TARGET_BITS, TARGET_MASK, Numbering, Side
from gpusonde.analysis.comparison.tolerance import Tolerance, distances
from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.printf.cells import Array

# In chunks, since each comparison makes many columns.
_CHUNK_ROWS = 1 << 17
_UNKNOWN_KERNEL = KernelKey("", 0)


class Unequal(NamedTuple):
    """Digests that are not the same in both runs, in the order of the first run's launches."""

    place: Array  # of the launch in the first run
    own: Array  # the digest's row in each run, or NOWHERE
    other: Array
    distance: Array  # NaN where it has no measure
    is_admitted: Array  # by the tolerance

    def select(self, rows: Array) -> "Unequal":
        return Unequal(*(column[rows] for column in self))


class LaunchPairs(NamedTuple):
    """Each has a row for each launch of the first run."""

    partners: Array  # a place in the second run, or NOWHERE
    is_moved: Array
    # It has changed places with a launch that is likely to write the same memory.
    is_swapped: Array


# Pairs the launches of one process of each run. Its places count from the start of each span.
ProcessPairing = Callable[[tuple[Side, Side], tuple[slice, slice]], LaunchPairs]


def pair_launches(first: Side, second: Side, pair_processes: ProcessPairing) -> LaunchPairs:
    """Processes have other ids in each run, so those that did the same are paired first."""
    matches = np.full(len(first.processes), NOWHERE)
    for own, other in zip(_likenesses(first), _likenesses(second), strict=True):
        pair_the_rest(matches, own, other)
    count = len(first.launches)
    whole = LaunchPairs(np.full(count, NOWHERE), np.zeros(count, bool), np.zeros(count, bool))
    for span, match in zip(first.processes, matches.tolist(), strict=True):
        if match != NOWHERE:
            other_span = second.processes[match]
            pairs = pair_processes((first, second), (span, other_span))
            pairs.partners[pairs.partners != NOWHERE] += other_span.start
            for column, part in zip(whole, pairs, strict=True):
                column[span] = part
    return whole


def pair_by_kernels(sides: tuple[Side, Side], spans: tuple[slice, slice]) -> LaunchPairs:
    rows = [side.launches.rows[span] for side, span in zip(sides, spans, strict=True)]
    (own_codes, own_copies), (other_codes, other_copies) = _kernel_columns(sides, rows)
    own = Launches(own_codes, sides[0].contents[spans[0]])
    other = Launches(other_codes, sides[1].contents[spans[1]])
    if all(map(np.array_equal, (*own, own_copies), (*other, other_copies))):
        return LaunchPairs(np.arange(len(own_codes)), *np.zeros((2, len(own_codes)), bool))
    partners, is_moved = pair(own, other, (own_copies, other_copies), _is_threaded(sides, rows))
    if (partners == NOWHERE).any():
        # A draw that writes only depth has no digest, and may have a substitute all the same.
        own_stored, other_stored = (
            side.stored[span] + (each["render_pass"] != 0)
            for side, span, each in zip(sides, spans, rows, strict=True)
        )
        pair_substitutes(partners, own_stored, other_stored)
    return with_order(sides, spans, partners, is_moved)


def _is_threaded(sides: tuple[Side, Side], rows: list[Array]) -> bool:
    return any(
        int(each["process"][0]) in side.threaded_processes
        for side, each in zip(sides, rows, strict=True)
    )


def with_order(
    sides: tuple[Side, Side], spans: tuple[slice, slice], partners: Array, is_moved: Array
) -> LaunchPairs:
    """Adds to the pairs of two processes which changes of order are differences."""
    rows = [side.launches.rows[span] for side, span in zip(sides, spans, strict=True)]
    is_swapped = np.zeros(len(partners), bool)
    if is_moved.any():
        # The draws of a render pass share its attachments, and one thread's launches of a kernel
        # often share their buffers. Threads have no order among their submits.
        of_one_thread = ["kernel", "submit"] if _is_threaded(sides, rows) else ["kernel"]
        for columns in (["render_pass"], of_one_thread):
            is_swapped |= _overtake(partners, rows, columns)
    return LaunchPairs(partners, is_moved, is_swapped)


def _kernel_columns(sides: tuple[Side, Side], rows: list[Array]) -> Iterator[tuple[Array, Array]]:
    """For each process, the number of each launch's kernel's code, and which copy of that it is."""
    distinct = [np.unique(each["kernel"], return_inverse=True) for each in rows]
    books = (side.reader.journal.kernels for side in sides)
    kernels = [
        [known[number] for number in numbers.tolist() if number in known]
        for known, (numbers, _) in zip(books, distinct, strict=True)
    ]
    code_number: Numbering[Hashable] = Numbering()
    for keys, (numbers, choice) in zip(kernel_keys(*kernels), distinct, strict=True):
        own = [keys.get(number, _UNKNOWN_KERNEL) for number in numbers.tolist()]
        codes = np.array([code_number(each.code) for each in own], np.int64)
        yield codes[choice], np.array([each.copy for each in own], np.int64)[choice]


def _overtake(partners: Array, rows: list[Array], columns: list[str]) -> Array:
    """Marks launches that follow another of their group in the first run, and not in the second.

    A group's launches have the same values in these columns, in each run.
    """
    paired = np.flatnonzero((partners != NOWHERE) & (rows[0][columns[0]] != 0))
    own, other = ([each[name] for name in columns] for each in rows)
    groups = scrambled(*(e[paired] for e in own), *(e[partners[paired]] for e in other))
    order = np.argsort(groups, kind="stable")
    paired, groups = paired[order], groups[order]
    marks = np.zeros(len(partners), bool)
    marks[paired[1:]] = (groups[1:] == groups[:-1]) & (np.diff(partners[paired]) < 0)
    return marks


def _likenesses(side: Side) -> list[Array]:
    """For each process, a hash of what it stored, one of its kernels, and one that all share."""
    columns = (
        side.contents.view(np.uint64),
        scrambled(side.names),
        np.zeros(len(side.names), np.uint64),
    )
    return [np.array([column[span].sum() for span in side.processes]) for column in columns]


def compared_launches(first: Side, second: Side, partners: Array) -> Array:
    """Marks the first run's launches whose stores both runs have digested."""
    is_compared: Array = first.is_digested & (partners != NOWHERE)
    is_compared[is_compared] = second.is_digested[partners[is_compared]]
    return is_compared


def unequal_digests(
    first: Side, second: Side, partners: Array, is_compared: Array, tolerance: Tolerance
) -> Unequal:
    compared = np.flatnonzero(is_compared)
    backwards = np.full(len(second.launches), NOWHERE)
    backwards[partners[compared]] = compared
    own = np.flatnonzero(is_compared[first.digest_keys >> TARGET_BITS])
    own_keys = first.digest_keys[own]
    wanted = partners[own_keys >> TARGET_BITS] << TARGET_BITS | own_keys & TARGET_MASK
    other = find(wanted, second.digest_keys)
    other_places = backwards[second.digest_keys >> TARGET_BITS]
    other_places[other[other != NOWHERE]] = NOWHERE
    alone = np.flatnonzero(other_places != NOWHERE)
    differs = other == NOWHERE
    if len(second.digests):
        for name in ("hash", "count"):
            differs |= first.digests[name][own] != second.digests[name][other]
        differs |= first.final_hashes[own] != second.final_hashes[other]
    places = np.concatenate([own_keys[differs] >> TARGET_BITS, other_places[alone]])
    unequal = Unequal(
        places,
        np.concatenate([own[differs], np.full(len(alone), NOWHERE)]),
        np.concatenate([other[differs], alone]),
        np.full(len(places), np.nan),
        np.zeros(len(places), bool),
    )
    _measure(first, second, unequal, tolerance)
    return unequal.select(np.argsort(places, kind="stable"))


def _measure(first: Side, second: Side, unequal: Unequal, tolerance: Tolerance) -> None:
    sites = first.reader.journal.sites
    is_rounded = np.array([bool(e.target and e.target.element.is_rounded) for e in sites], bool)
    in_both = np.flatnonzero((unequal.own != NOWHERE) & (unequal.other != NOWHERE))
    for start in range(0, len(in_both), _CHUNK_ROWS):
        rows = in_both[start : start + _CHUNK_ROWS]
        own, other = first.digests[unequal.own[rows]], second.digests[unequal.other[rows]]
        unequal.distance[rows] = distances(own, other)
        if tolerance:
            is_near = tolerance.admits_digests(own, other)
            unequal.is_admitted[rows] = is_rounded[own["site"]] & is_near
