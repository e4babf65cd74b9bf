"""Makes a case of a snapshot that the device has filled."""

import mmap
import struct
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gpusonde.cases.addresses import AddressRanges
from gpusonde.cases.contents import Contents, Piece, Pieces
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.cutting.planning import Plan


def take(plan: Plan, memory: mmap.mmap, launch: int, kernel: str, has_outputs: bool) -> Contents:
    """The case has copies, since the device may fill the snapshot again."""

    def copy(start: int, size: int) -> np.ndarray:
        return np.frombuffer(memory, np.uint8, size, start).copy()

    before: Pieces = {
        Piece(False, number): np.frombuffer(data, np.uint8)
        for number, data in enumerate(plan.inline)
    }
    after: Pieces = {}
    for piece, placed in plan.room.pieces.items():
        before[piece] = copy(placed.before, placed.size)
        if placed.after and has_outputs:
            after[piece] = copy(placed.after, placed.size)
    manifest = replace(plan.manifest, launch=launch, kernel=kernel, has_outputs=has_outputs)
    if plan.groups_at:
        manifest = replace(manifest, groups=struct.unpack_from("=3I", memory, plan.groups_at))
    contents = Contents(manifest, plan.code, before, after)
    return _without_unreached(contents, plan.sure_buffers) if plan.loads_addresses else contents


def first_missed(contents: Contents, unplanned: Sequence[Resource]) -> Resource | None:
    """One of these buffers that an address in the case leads to, and that the case lacks."""
    if not unplanned:
        return None
    buffers = contents.manifest.buffers
    # An address at the end of a buffer may be the start of one that was placed behind it.
    held = AddressRanges([each.address for each in buffers], [each.size - 1 for each in buffers])
    others = AddressRanges([e.address for e in unplanned], [e.size - 1 for e in unplanned])
    for number in range(len(buffers)):
        data = contents.before[Piece(False, number)]
        offsets, targets = others.find(data)
        missed = targets[~np.isin(offsets, held.find(data)[0])]
        if len(missed):
            return unplanned[int(missed[0])]
    return None


def _without_unreached(contents: Contents, sure_count: int) -> Contents:
    """Follows the addresses in the buffers that the shader surely reaches."""
    buffers = contents.manifest.buffers
    ranges = AddressRanges([each.address for each in buffers], [each.size for each in buffers])
    reached, holders = list(range(sure_count)), set()
    for number in reached:
        _, targets = ranges.find(contents.before[Piece(False, number)])
        reached += [each for each in np.unique(targets).tolist() if each not in reached]
        if len(targets):
            holders.add(number)

    def kept(pieces: Pieces) -> Pieces:
        moved = {Piece(False, old): Piece(False, new) for new, old in enumerate(reached)}
        return {moved.get(e, e): data for e, data in pieces.items() if e.is_image or e in moved}

    own = tuple(replace(buffers[each], holds_addresses=each in holders) for each in reached)
    manifest = replace(contents.manifest, buffers=own)
    return Contents(manifest, contents.code, kept(contents.before), kept(contents.after))
