"""Finds, in a dump, the elements whose values depend on an order of launches that has changed.

A trace does not say which buffer or image a launch binds. So this cannot tell two launches that
write one buffer from two that each have their own at the same binding.
"""

from collections import Counter, defaultdict

import numpy as np

from gpusonde.analysis.comparison.final_values import element_ends
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.targets import ELEMENTS
from gpusonde.printf.cells import Array


def order_dependent_elements(side: Side, partners: Array) -> Counter[str]:
    """By target, how many elements get their values in another order in the other run."""
    keys = side.launches.keys[_reordered(side, partners)]
    parts: defaultdict[str, list[tuple[Array, Array, Array]]] = defaultdict(list)
    for channel, rows, indexes, final in element_ends(side, keys):
        sizes = np.full(len(rows), ELEMENTS[channel.type].size)
        # Like atomics commute, whatever their operands.
        values = np.where(final.last_store == NOWHERE, final.operations, final.hash)
        elements = scrambled(rows["process"], sizes, indexes)
        parts[channel.text].append((elements, side.launches.places(rows), values))
    counts: Counter[str] = Counter()
    for target, own in parts.items():
        elements, places, values = map(np.concatenate, zip(*own, strict=True))
        order, other_order = (np.lexsort((each, elements)) for each in (places, partners[places]))
        if len(changed := order[values[order] != values[other_order]]):
            counts[target] = len(np.unique(elements[changed]))
    return counts


def _reordered(side: Side, partners: Array) -> Array:
    """Marks both launches of each pair that the other run has the other way round."""
    marks = np.zeros(len(partners), bool)
    for span in side.processes:
        paired = span.start + np.flatnonzero(partners[span] != NOWHERE)
        others = partners[paired]
        is_overtaken = others > np.minimum.accumulate(others[::-1])[::-1]
        marks[paired] = is_overtaken | (others < np.maximum.accumulate(others))
    return marks
