"""What a trace knows of some resources: their names, their sizes and the calls that made them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from gpusonde.analysis.memory.call_sites import creating_call
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.resource_ranges import Resource
from gpusonde.text import one_line
from gpusonde.trace.reader import TraceReader


def saved_resources(reader: TraceReader, numbers: Collection[int]) -> dict[int, Resource]:
    """By their numbers, those whose making the trace has. It reads the whole table of memory."""
    found: dict[int, Resource] = {}
    wanted = np.fromiter(numbers, np.uint64)
    for rows in reader.memory() if len(wanted) else ():
        own = rows[np.isin(rows["resource"], wanted)]
        own = own[is_event(own, MemoryEvent.CREATE, MemoryEvent.NAME)]
        columns = own[["event", "resource", "name", "size", "stack"]].tolist()
        for event, number, raw, size, stack in columns:
            text = one_line(raw.decode(errors="replace"))
            if event == MemoryEvent.CREATE:
                found[number] = Resource(
                    number, text, "", size, creating_call(reader.journal, stack)
                )
            elif number in found:
                found[number] = replace(found[number], name=text)
    return found
