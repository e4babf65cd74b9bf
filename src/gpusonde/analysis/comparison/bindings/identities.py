"""Tells whether two runs bind the same buffer, though its number may differ between them."""

from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import text_hashes
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.launches.index import find
from gpusonde.analysis.memory.call_sites import creating_call
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.resource_ranges import BUFFER
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

# The buffers that one call made in one process are `siblings`, and `rank` counts them in order.
_MADE = np.dtype([(name, np.int64) for name in ("call", "rank", "siblings")])


class Identities:
    """What one run knows of its buffers. Names and calls are hashes, and 0 if they are empty."""

    def __init__(self, reader: TraceReader, bound_names: Array) -> None:
        parts, self.names = [np.zeros((3, 0), np.int64)], bound_names
        for rows in reader.memory():
            made = rows[is_event(rows, MemoryEvent.CREATE)]
            made = made[made["name"] == BUFFER.encode()]
            parts.append(np.array([made[e] for e in ("resource", "process", "stack")], np.int64))
            named = rows[is_event(rows, MemoryEvent.NAME)]["name"]
            self.names = np.union1d(self.names, text_hashes(set(named)))
        columns = np.concatenate(parts, axis=1)
        self._numbers, processes, stacks = columns[:, np.argsort(columns[0])]
        stacks, choice = np.unique(stacks, return_inverse=True)
        calls = text_hashes(creating_call(reader.journal, e).encode() for e in stacks.tolist())
        self.calls = np.unique(calls)
        # The last is for the buffers whose making the trace lacks.
        self._made = np.zeros(len(self._numbers) + 1, _MADE)
        made = self._made[:-1]
        made["call"] = calls[choice]
        made["rank"], made["siblings"] = _ranks(scrambled(processes, made["call"]))

    def made(self, resources: Array) -> Array:
        rows: Array = self._made[find(resources, self._numbers)]
        return rows


def _ranks(keys: Array) -> tuple[Array, Array]:
    """For each key, how many equal ones come before it, and how many there are in all."""
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(groups, kind="stable")) - (counts.cumsum() - counts)[groups]
    return ranks, counts[groups]


class Likeness(NamedTuple):
    """Each has a row for each pair of bindings. Where none holds, nothing is known."""

    is_same: Array
    is_other: Array  # by its debug name or its creating call
    is_sibling: Array  # another of the buffers that one call made, as from a pool
    is_renamed: Array  # neither run has the other's name, so a name may hold a counter or a time


def likeness(first: Identities, own: Array, second: Identities, other: Array) -> Likeness:
    """`own` and `other` are of BINDING_ROW."""
    own_made, other_made = first.made(own["resource"]), second.made(other["resource"])
    are_named = (own["name"] != 0) & (other["name"] != 0)
    has_other_name = are_named & (own["name"] != other["name"])
    is_other = has_other_name & (
        np.isin(own["name"], second.names) | np.isin(other["name"], first.names)
    )
    are_known = (own_made["siblings"] > 0) & (other_made["siblings"] > 0)
    has_other_call = own_made["call"] != other_made["call"]
    # An edit moves lines, so calls tell buffers apart only if both runs have the same ones.
    if np.array_equal(first.calls, second.calls):
        is_other |= are_known & has_other_call & ~are_named
    # One more buffer in one run shifts the ranks of the rest.
    are_ranked = are_known & ~has_other_call & (own_made["siblings"] == other_made["siblings"])
    has_other_rank = own_made["rank"] != other_made["rank"]
    return Likeness(
        is_same=are_ranked & ~has_other_rank & ~has_other_name,
        is_other=is_other,
        is_sibling=are_ranked & has_other_rank & ~is_other,
        is_renamed=has_other_name & ~is_other,
    )
