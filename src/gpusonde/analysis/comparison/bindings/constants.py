"""Compares the push constants that the shaders of paired launches use, member by member."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.spool import spans
from gpusonde.analysis.comparison.bindings.window import Half
from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.events.bindings import PUSHED
from gpusonde.events.message_origins import run_starts
from gpusonde.events.push_values import PushValue
from gpusonde.printf.cells import Array
from gpusonde.spirv.source.push_member import ADDRESS, PushMember

_ADDRESS_BYTES = 8
_FLOATS = ("float16", "float32", "float64")


class Constants:
    """Those of one half of a window."""

    def __init__(self, half: Half) -> None:
        side = half.saved.side
        self.kernels = side.launches.rows["kernel"][half.places]
        self.sizes = half.saved.constants.counts[half.places]
        self.data = half.saved.constants.read(half.places)
        self._known = side.reader.journal.kernels
        self._starts = self.sizes.cumsum() - self.sizes
        # Marks the bytes of integers that hold the address of a buffer.
        self.is_address = np.zeros(len(self.data), bool)
        is_pushed = half.all_rows["set"] == PUSHED
        launches, offsets = half.all_launches[is_pushed], half.all_rows["binding"][is_pushed]
        fits = (offsets >= 0) & (offsets <= self.sizes[launches] - _ADDRESS_BYTES)
        starts = (self._starts[launches] + offsets)[fits]
        self.is_address[spans(starts, np.full(len(starts), _ADDRESS_BYTES))] = True

    def members(self, launch: int) -> list[PushMember]:
        """Those that its shaders use, and that are not declared as addresses."""
        kernel = self._known.get(int(self.kernels[launch]))
        return [
            each
            for each in (kernel.push_members if kernel else ())
            if each.is_used
            and each.type != ADDRESS
            and 0 <= each.offset < each.offset + each.size <= self.sizes[launch]
        ]

    def places(self, launches: Array, member: PushMember) -> Array:
        """For each launch, where the member's bytes lie in `data`."""
        places: Array = self._starts[launches, None] + member.offset + np.arange(member.size)
        return places

    def hashes(self) -> Array:
        """For each launch, a hash of what `compare_constants` looks at."""
        is_used = np.zeros(len(self.data), bool)
        for launches in _groups(np.arange(len(self.sizes)), self):
            for member in self.members(launches[0]):
                is_used[self.places(launches, member)] = True
        used = np.flatnonzero(is_used & ~self.is_address)
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)[used]
        hashes = scrambled(used - self._starts[owners], self.data[used])
        return hash_sums(owners, hashes, len(self.sizes))


class MemberChange(NamedTuple):
    """The launches of a window, all of one kernel, in which one member has another value."""

    differing: Array
    # The first and the last of those, with their values.
    examples: list[tuple[int, tuple[PushValue, PushValue]]]
    admitted: Array  # by the tolerance
    like_addresses: Array


def _groups(launches: Array, *sides: Constants) -> list[Array]:
    """Those with push constants, by their members. Each group stays in order."""
    launches = launches[np.any([each.sizes[launches] > 0 for each in sides], axis=0)]
    keys = scrambled(*(e[launches] for side in sides for e in (side.kernels, side.sizes)))
    order = np.argsort(keys, kind="stable")
    return np.split(launches[order], np.flatnonzero(run_starts(keys[order])))[1:]


def _paired(own: Sequence[PushMember], other: Sequence[PushMember]) -> list[Sequence[PushMember]]:
    """An edit may move a member, so where the blocks differ only a name tells which is which."""
    if [each[1:] for each in own] == [each[1:] for each in other]:
        return list(zip(own, other, strict=True))
    by_name = {(e.name, e.type, e.size): e for e in other if e.name}
    return [
        (e, by_name[e.name, e.type, e.size]) for e in own if (e.name, e.type, e.size) in by_name
    ]


def compare_constants(
    first: Constants, second: Constants, launches: Array, tolerance: Tolerance
) -> Iterator[MemberChange | Array]:
    """An array stands for launches in which some members are in one run only."""
    for group in _groups(launches, first, second):
        own, other = first.members(group[0]), second.members(group[0])
        pairs = _paired(own, other)
        if len(pairs) < max(len(own), len(other)):
            yield group
        for members in pairs:
            own_places, other_places = map(Constants.places, (first, second), [group] * 2, members)
            own_data, other_data = first.data[own_places], second.data[other_places]
            is_address = first.is_address[own_places] | second.is_address[other_places]
            differs = ((own_data != other_data) & ~is_address).any(axis=1)
            if differs.any():
                data = own_data[differs], other_data[differs]
                yield _change(group[differs], members, data, tolerance)


def _change(
    launches: Array, members: Sequence[PushMember], data: Sequence[Array], tolerance: Tolerance
) -> MemberChange:
    is_admitted, is_like_address = np.zeros((2, len(launches)), bool)
    type_name, size = members[0].type, members[0].size
    if tolerance and type_name in _FLOATS and size % np.dtype(type_name).itemsize == 0:
        is_admitted[:] = tolerance.admits_values(*(e.view(type_name) for e in data)).all(axis=1)
    if type_name in ("uint64", "int64") and size == _ADDRESS_BYTES:
        # Not every address lies in a buffer that gpusonde knows: that of an acceleration structure
        # need not, nor one from which the shader has yet to subtract.
        own, other = (each.view(np.uint64)[:, 0] for each in data)
        is_like_address = (np.minimum(own, other) >= 1 << 32) & ((own | other) % 4 == 0)
    differing, examples = np.flatnonzero(~is_admitted & ~is_like_address), []
    for index in sorted({*differing[:1].tolist(), *differing[-1:].tolist()}):
        own_value, other_value = map(PushValue, members, (each[index].tobytes() for each in data))
        examples.append((int(launches[index]), (own_value, other_value)))
    return MemberChange(
        launches[differing], examples, launches[is_admitted], launches[is_like_address]
    )
