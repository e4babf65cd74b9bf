"""Pairs the launches of runs in different float types, around the casts that only one has."""

from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.float_types.alignment import Outlines, align, outlines_of
from gpusonde.analysis.comparison.float_types.casts import find_casts_and_copies
from gpusonde.analysis.comparison.float_types.formats import TYPE_NAMES, fraction_bits
from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.launch_pairs import LaunchPairs, pair_launches, with_order
from gpusonde.analysis.comparison.pairing import has_partner, out_of_order, pair_the_rest
from gpusonde.analysis.comparison.side import TARGET_BITS, Numbering, Side
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.printf.cells import Array


class PairsAcrossTypes(NamedTuple):
    pairs: LaunchPairs
    # For each run, it marks the casts, and the copies of floats, that have no partner.
    lone_casts: tuple[Array, Array]
    # Marks the first run's launches whose partner has other shaders or stores other types.
    is_retyped: Array


def pair_across_types(first: Side, second: Side) -> PairsAcrossTypes | None:
    """Returns None unless the runs do the same work in different float types."""
    if not _differ_in_type_counts(first, second):
        return None
    outlines = outlines_of(first), outlines_of(second)
    casts, copies = zip(*map(find_casts_and_copies, (first, second)), strict=True)

    def pair_processes(sides: tuple[Side, Side], spans: tuple[slice, slice]) -> LaunchPairs:
        own, other = spans
        partners = _pair(
            outlines[0].select(own), outlines[1].select(other), casts[0][own], casts[1][other]
        )
        return with_order(sides, spans, partners, out_of_order(partners))

    pairs = pair_launches(first, second, pair_processes)
    is_paired = pairs.partners != NOWHERE
    partners = pairs.partners[is_paired]
    is_alone = ~is_paired, ~has_partner(partners, len(second.launches))

    def differ(own: Array, other: Array) -> Array:
        marks: Array = is_paired.copy()
        marks[is_paired] = own[is_paired] != other[partners]
        return marks

    stores_other_types = differ(_stored_types(first), _stored_types(second))
    stores_other_types &= ~differ(outlines[0].shapes, outlines[1].shapes)
    has_other_code = differ(*_codes(first, second))
    # A cast that is missing between the very same kernels is a bug, and no change of type.
    reads_casts = has_other_code.any() and any(casts[n][is_alone[n]].any() for n in (0, 1))
    if not stores_other_types.any() and not reads_casts:
        return None
    # A kernel for one type may need its input copied into another layout.
    own, other = ((casts[n] | copies[n]) & is_alone[n] for n in (0, 1))
    return PairsAcrossTypes(pairs, (own, other), stores_other_types | has_other_code)


def _differ_in_type_counts(first: Side, second: Side) -> bool:
    """A run that is merely longer has more digests of every float type."""
    types = list(TYPE_NAMES)
    own, other = (
        np.bincount(fraction_bits(side), minlength=max(types) + 1)[types]
        for side in (first, second)
    )
    return len(set(np.sign(own - other)[own + other > 0].tolist())) > 1


def _stored_types(side: Side) -> Array:
    """For each launch, a hash of its digests' float types."""
    places = side.digest_keys >> TARGET_BITS
    return hash_sums(places, scrambled(fraction_bits(side)), len(side.launches))


def _codes(*sides: Side) -> list[Array]:
    """For each run, a number for each launch's name, shaders and specialisation constants."""
    number: Numbering[object] = Numbering()
    columns = []
    for side in sides:
        numbers, choice = np.unique(side.launches.rows["kernel"], return_inverse=True)
        kernels = (side.reader.journal.kernels.get(each) for each in numbers.tolist())
        codes = [number(each and (each.shaders, each.constants)) for each in kernels]
        columns.append(scrambled(side.names, np.array(codes, np.int64)[choice]))
    return columns


def _pair(first: Outlines, second: Outlines, is_cast: Array, is_other_cast: Array) -> Array:
    """Returns each launch's partner. Casts come second, since they look just like their inputs."""
    partners = np.full(len(is_cast), NOWHERE)

    def add_aligned(own: Array, other: Array) -> None:
        own_rows, other_rows = align(first.select(own), second.select(other))
        own, other = own[own_rows], other[other_rows]
        # Two kernels that cast may well convert different tensors.
        is_sure = ~(is_cast[own] & is_other_cast[other]) | (first.names[own] == second.names[other])
        partners[own[is_sure]] = other[is_sure]

    add_aligned(np.flatnonzero(~is_cast), np.flatnonzero(~is_other_cast))
    # A gap is what lies between two pairs. It has the same number in both runs.
    is_paired, is_other_paired = partners != NOWHERE, has_partner(partners, len(is_other_cast))
    gaps, other_gaps = is_paired.cumsum(), is_other_paired.cumsum()
    left, other_left = np.flatnonzero(~is_paired), np.flatnonzero(~is_other_paired)
    shared = np.intersect1d(gaps[left], other_gaps[other_left])
    # Where one run casts, the other may copy.
    for own, other in zip(
        _by_gap(left, gaps, shared), _by_gap(other_left, other_gaps, shared), strict=True
    ):
        add_aligned(own, other)
    # What is left has moved, or is another kernel in the same place.
    _pair_moved(partners, first, second, is_cast, is_other_cast)
    for own_keys, other_keys in (
        [scrambled(each.names, each.shapes).view(np.int64) for each in (first, second)],
        (gaps, other_gaps),
    ):
        pair_the_rest(
            partners, np.where(is_cast, -1, own_keys), np.where(is_other_cast, -2, other_keys)
        )
    return partners


def _pair_moved(
    partners: Array, first: Outlines, second: Outlines, is_cast: Array, is_other_cast: Array
) -> None:
    """Pairs launches that have no partner yet and stored nearly the same."""
    own = np.flatnonzero((partners == NOWHERE) & ~is_cast)
    other = np.flatnonzero(~has_partner(partners, len(is_other_cast)) & ~is_other_cast)
    own_rows, other_rows = align(first.select(own), second.select(other), only_near=True)
    partners[own[own_rows]] = other[other_rows]


def _by_gap(places: Array, gaps: Array, wanted: Array) -> list[Array]:
    starts, ends = np.searchsorted(gaps[places], [wanted, wanted + 1])
    return [places[start:end] for start, end in zip(starts, ends, strict=True)]
