"""Groups the bindings that some launches write by the memory that they share."""

from collections import defaultdict

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import keys_of
from gpusonde.events.bindings import Binding, State
from gpusonde.printf.cells import Array
from gpusonde.trace.binding_tables import tuples_of
from gpusonde.trace.reader import TraceReader


def written_regions(reader: TraceReader, keys: Array) -> dict[tuple[int, int, int], int]:
    """By a launch's key, a set and a binding, a number that all bindings which overlap share.

    It leaves out arrays of descriptors, and what was not resolved.
    """
    blocks: defaultdict[int, list[tuple[int, int, tuple[int, int, int]]]] = defaultdict(list)
    for batch in reader.batches("bindings"):
        wanted = batch.filter(np.isin(keys_of(batch), keys))
        for key, values in zip(keys_of(wanted).tolist(), tuples_of(wanted), strict=True):
            row = Binding._make(values)
            if row.writes and row.descriptors == 1 and row.state == State.BOUND and row.block:
                # An image has no range, and meets only those that begin where it does.
                start = row.block_offset + row.offset
                end = start + max(row.range, 1)
                blocks[row.block].append((start, end, (key, row.set, row.binding)))
    regions, number = {}, 0
    for ranges in blocks.values():
        reach = 0
        for start, end, slot in sorted(ranges):
            number += start >= reach
            reach = max(reach, end)
            regions[slot] = number
    return regions
