"""Finds, in a dump, the elements whose values depend on an order of launches that has changed.

Launches that each have their own buffer at one binding do not meet. Where a trace does not say
what one of them binds, all are taken to share that binding's memory.
"""

from collections import Counter, defaultdict

import numpy as np

from gpusonde.analysis.comparison.bindings.regions import written_regions
from gpusonde.analysis.comparison.final_values import element_ends
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.targets import ELEMENTS
from gpusonde.printf.cells import Array


def order_dependent_elements(side: Side, partners: Array) -> Counter[str]:
    """By target, how many elements get their values in another order in the other run."""
    keys = side.launches.keys[_reordered(side, partners)]
    regions = written_regions(side.reader, keys)
    parts: defaultdict[str, list[tuple[Array, Array, Array, Array]]] = defaultdict(list)
    for channel, rows, indexes, final in element_ends(side, keys):
        sizes = np.full(len(rows), ELEMENTS[channel.type].size)
        # Like atomics commute, whatever their operands.
        values = np.where(final.last_store == NOWHERE, final.operations, final.hash)
        elements = scrambled(rows["process"], sizes, indexes)
        places = side.launches.places(rows)
        own_regions = _regions(side, regions, places, rows["site"])
        parts[channel.text].append((elements, places, values, own_regions))
    counts: Counter[str] = Counter()
    for target, own in parts.items():
        elements, places, values, own_regions = map(np.concatenate, zip(*own, strict=True))
        if (own_regions != NOWHERE).all():
            elements = scrambled(elements, own_regions)
        order, other_order = (np.lexsort((each, elements)) for each in (places, partners[places]))
        if len(changed := order[values[order] != values[other_order]]):
            counts[target] = len(np.unique(elements[changed]))
    return counts


def _regions(
    side: Side, regions: dict[tuple[int, int, int], int], places: Array, sites: Array
) -> Array:
    """The region that each element lies in, or NOWHERE."""
    _, firsts, choice = np.unique(scrambled(places, sites), return_index=True, return_inverse=True)
    found = []
    for place, site in zip(places[firsts].tolist(), sites[firsts].tolist(), strict=True):
        binding, key = side.reader.journal.sites[site].binding, int(side.launches.keys[place])
        found.append(regions.get((key, binding[0], binding[1]), NOWHERE) if binding else NOWHERE)
    return np.array(found, np.int64)[choice]


def _reordered(side: Side, partners: Array) -> Array:
    """Marks both launches of each pair that the other run has the other way round."""
    marks = np.zeros(len(partners), bool)
    for span in side.processes:
        paired = span.start + np.flatnonzero(partners[span] != NOWHERE)
        others = partners[paired]
        is_overtaken = others > np.minimum.accumulate(others[::-1])[::-1]
        marks[paired] = is_overtaken | (others < np.maximum.accumulate(others))
    return marks
