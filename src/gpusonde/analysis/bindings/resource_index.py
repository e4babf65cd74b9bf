"""Looks any resource up in a trace's table of memory, at a few bytes for each resource."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from gpusonde.analysis.memory.call_sites import creating_call
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import MEMORY_ROW, MemoryEvent
from gpusonde.events.resource_ranges import Resource
from gpusonde.trace.reader import TraceReader


class _Latest:
    """Some columns of each resource's last event of one kind."""

    def __init__(self, reader: TraceReader, event: MemoryEvent, *columns: str) -> None:
        names = ["resource", *columns]
        compact = np.dtype([(name, MEMORY_ROW[name]) for name in names])
        parts = [np.zeros(0, compact)]
        for rows in reader.memory():
            own = rows[is_event(rows, event) & (rows["resource"] != 0)]
            parts.append(own[names].astype(compact))
        newest_first = np.concatenate(parts)[::-1]
        self._numbers, places = np.unique(newest_first["resource"], return_index=True)
        self._rows = newest_first[places]

    def get(self, number: int) -> np.void | None:
        place = self._numbers.searchsorted(np.uint64(number))
        is_known = place < len(self._numbers) and self._numbers[place] == number
        return self._rows[place] if is_known else None


class ResourceIndex:
    def __init__(self, reader: TraceReader) -> None:
        self._made = _Latest(reader, MemoryEvent.CREATE, "size", "stack")
        self._named = _Latest(reader, MemoryEvent.NAME, "name")
        self._call = cache(partial(creating_call, reader.journal))

    def last_name(self, number: int) -> str:
        """A program may name a resource after it has used it."""
        named = self._named.get(number)
        return "" if named is None else str(named["name"].decode())

    def completed(self, resource: Resource) -> Resource:
        """With its size, the call that made it, and a name if it had none at the launch."""
        resource = replace(resource, name=resource.name or self.last_name(resource.number))
        if (made := self._made.get(resource.number)) is None:
            return resource
        return replace(resource, size=int(made["size"]), made_at=self._call(int(made["stack"])))
