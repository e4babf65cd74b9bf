"""Of a run's memory events, those that still matter: they are about something that is live."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from gpusonde.events.memory import STRUCTURE, SWAPCHAIN, MemoryEvent
from gpusonde.printf.cells import Array
from gpusonde.text import one_line, readable_size, some_of

_NAMED_LEAKS = 3
_IMPORT = b"imported allocation"


def is_event(rows: Array, *events: MemoryEvent) -> Array:
    wanted = np.zeros(256, bool)
    wanted[list(events)] = True
    marks: Array = wanted[rows["event"]]
    return marks


def live_rows(rows: Array, with_history: bool = False) -> Array:
    """`with_history` also keeps the bindings and names of all that was ever in a live block."""
    block, resource = rows["block"].copy(), rows["resource"].copy()
    made = block[is_event(rows, MemoryEvent.ALLOCATE, MemoryEvent.IMPORT)]
    freed = block[is_event(rows, MemoryEvent.FREE, MemoryEvent.RELEASE)]
    created = resource[is_event(rows, MemoryEvent.CREATE)]
    destroyed = resource[is_event(rows, MemoryEvent.DESTROY)]
    of_block = np.isin(block, made[~np.isin(made, freed)])
    kept = np.isin(resource, created[~np.isin(created, destroyed)])
    if with_history:
        # The first release told of no resource's making, and its name may precede its binding.
        is_bound = is_event(rows, MemoryEvent.BIND)
        is_awaited = ~np.isin(resource, np.concatenate([resource[is_bound], destroyed]))
        is_named = is_event(rows, MemoryEvent.NAME) & (resource != 0)
        kept |= of_block | is_named & (is_awaited | np.isin(resource, resource[of_block]))
    else:
        kept |= of_block & (resource == 0)
    rows = rows[kept]
    is_stale = _is_renamed(rows)
    if not with_history:
        is_stale |= is_undone(rows)
    result: Array = rows[~is_stale]
    return result


def is_undone(rows: Array) -> Array:
    """Marks each UNBIND, and one BIND for it. A page may be bound at several places at once."""
    is_unbinding = is_event(rows, MemoryEvent.UNBIND)
    if not is_unbinding.any():
        return is_unbinding
    places, groups = _grouped(rows, is_unbinding | is_event(rows, MemoryEvent.BIND))
    undone = np.bincount(groups, is_unbinding[places])
    places, groups = places[~is_unbinding[places]], groups[~is_unbinding[places]]
    turns = np.arange(len(groups)) - np.searchsorted(groups, groups)
    marks = is_unbinding.copy()
    marks[places[turns < undone[groups]]] = True
    return marks


def _is_renamed(rows: Array) -> Array:
    places, groups = _grouped(rows, is_event(rows, MemoryEvent.NAME))
    marks = np.zeros(len(rows), bool)
    marks[places[:-1][groups[1:] == groups[:-1]]] = True
    return marks


def _grouped(rows: Array, is_chosen: Array) -> tuple[Array, Array]:
    """The chosen rows' places, sorted by what they are about, and a rising number for that."""
    places = np.flatnonzero(is_chosen)
    keys = np.array([rows[name][places] for name in ("block", "resource", "offset", "size")])
    order = np.lexsort(keys)
    is_new = (keys[:, order] != np.roll(keys[:, order], 1, axis=1)).any(axis=0)
    return places[order], np.cumsum(is_new)


def resource_label(kind: bytes, name: bytes) -> bytes:
    return b'%s "%s"' % (kind, name) if name else kind


class Undestroyed(NamedTuple):
    resources: int
    largest: str  # a few of them, such as `buffer "weights", 2 MiB`


def undestroyed(live: Array) -> dict[int, Undestroyed]:
    """By device, the resources and imports among these live rows, which no table's total shows.

    A swapchain is not the program's memory.
    """
    named = live[is_event(live, MemoryEvent.NAME)]
    names = dict(zip(named["resource"].tolist(), named["name"], strict=True))
    bindings = live[is_event(live, MemoryEvent.BIND)]
    bound: Counter[int] = Counter()
    for serial, size in bindings[["resource", "size"]].tolist():
        bound[serial] += size
    created = live[is_event(live, MemoryEvent.CREATE) & (live["name"] != SWAPCHAIN.encode())]
    sizes: defaultdict[int, Counter[bytes]] = defaultdict(Counter)
    counts: defaultdict[int, Counter[bytes]] = defaultdict(Counter)
    for device, serial, size, kind in created[["device", "resource", "size", "name"]].tolist():
        label = resource_label(kind, names.get(serial, b""))
        sizes[device][label] += size if kind == STRUCTURE.encode() else bound[serial]
        counts[device][label] += 1
    for device, size in live[is_event(live, MemoryEvent.IMPORT)][["device", "size"]].tolist():
        sizes[device][_IMPORT] += size
        counts[device][_IMPORT] += 1
    return {
        device: Undestroyed(own.total(), _largest(sizes[device], own))
        for device, own in counts.items()
    }


def _largest(sizes: Counter[bytes], counts: Counter[bytes]) -> str:
    texts = []
    for label, size in sizes.most_common():
        times = f"{counts[label]:,} x " if counts[label] > 1 else ""
        texts.append(f"{readable_size(size)} in {times}{one_line(label.decode())}")
    return some_of(texts, _NAMED_LEAKS)
