"""One process's ring of host events."""

from collections.abc import Callable
from pkgutil import resolve_name

import numpy as np

from gpusonde.collector.rings.reader import RingReader
from gpusonde.collector.tally import Tally
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.event_decoder import EventDecoder
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import split_events
from gpusonde.runtimes.runtime import Runtime
from gpusonde.wire import ring
from gpusonde.wire.events import EVENT_SLOT_WORDS, EVENT_SLOTS


class EventRing:
    # Each batch has a fixed cost for every kind of event, which the program would feel.
    poll_seconds = 0.25

    def __init__(
        self,
        descriptor: int,
        runtime: Runtime,
        context: RunContext,
        link: ProcessLink,
        on_activity: Callable[[], None],
    ) -> None:
        self.reader = RingReader(descriptor, EVENT_SLOTS, EVENT_SLOT_WORDS)
        self._events = runtime.events
        self.decoder: EventDecoder = resolve_name(runtime.event_decoder)(context, link)
        self._library_kinds = [n for n, each in enumerate(self._events) if each.name == "library"]
        self._refused = 0
        self._on_activity = on_activity

    def read(self, sink: Sink, writer_gone: bool = False) -> bool:
        records = self.reader.read(writer_gone)
        if records is None:
            return False
        self._on_activity()
        kinds = records.headers & (ring.MAX_SITES - 1)
        words, starts = records.words.view(np.uint64), records.starts // 2
        # A library may take the place of one that the events before it were called from.
        is_library = np.isin(kinds, self._library_kinds)
        cuts = np.flatnonzero(is_library[1:] & ~is_library[:-1]) + 1
        for part in zip(np.split(kinds, cuts), np.split(starts, cuts), strict=True):
            self.decoder.decode(split_events(self._events, part[0], words, part[1]), sink)
        return True

    def count(self, tally: Tally) -> None:
        refused, self._refused = self._refused, self.reader.counters.refused
        tally.lost_events += (self._refused - refused) % (1 << 32) + self.reader.lost_slots
        self.reader.lost_slots = 0
