"""All the rings of a run, and when to read each."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpusonde.collector.rings import codes
from gpusonde.collector.tally import Tally
from gpusonde.events.sink import Sink
from gpusonde.wire.ring import FLAG_SET

if TYPE_CHECKING:
    from gpusonde.collector.rings.event_ring import EventRing
    from gpusonde.collector.rings.message_ring import MessageRing

_COUNT_SECONDS = 0.5


@dataclass
class _Entry:
    ring: EventRing | MessageRing
    owner: object
    device: int
    due: float = 0
    is_doubt_reported: bool = False


class Rings:
    def __init__(self, sink: Sink, tally: Tally) -> None:
        self.tally = tally
        self._sink = sink
        self._entries: list[_Entry] = []
        self._counted_at = 0.0

    def add(self, ring: EventRing | MessageRing, owner: object, device: int = 0) -> None:
        self._entries.append(_Entry(ring, owner, device))

    def pulse(self) -> None:
        """Any thread may call this."""
        for entry in list(self._entries):
            entry.ring.reader.counters.pulse += 1

    def renew_traps(self) -> None:
        """Lets each trap's site keep its first few reports again."""
        for entry in self._entries:
            entry.ring.reader.counters.trap_round += 1

    def hurry(self) -> None:
        for entry in self._entries:
            entry.due = 0

    def read_due(self) -> float:
        """Reads a chunk from each ring that is due. Returns the seconds until the next one is."""
        now = time.monotonic()
        for entry in self._entries:
            if entry.due <= now:
                ring = entry.ring
                has_more = ring.read(self._sink) and ring.reader.is_behind
                entry.due = now if has_more else now + ring.poll_seconds
        if now - self._counted_at > _COUNT_SECONDS:
            self._counted_at = now
            for entry in self._entries:
                entry.ring.count(self.tally)
        soonest = min((entry.due for entry in self._entries), default=now + _COUNT_SECONDS)
        return max(soonest - time.monotonic(), 0)

    def flush(self) -> None:
        for entry in self._entries:
            self.drain(entry.ring)
            self._report_doubt(entry)

    def close_device(self, owner: object, device: int) -> None:
        self._close([e for e in self._entries if e.owner is owner and e.device == device])

    def close_all_of(self, owner: object) -> None:
        self._close([entry for entry in self._entries if entry.owner is owner])

    def _close(self, entries: list[_Entry]) -> None:
        for entry in entries:
            self.drain(entry.ring, writer_gone=True)
            self._entries.remove(entry)
            self.tally.uncopied |= bool(entry.ring.reader.counters.is_copying)
            self._report_doubt(entry)
        if any(entry.ring.reader.awaits_counts for entry in entries):
            self._sink.notice(codes.COUNTS_UNCOPIED())

    def _report_doubt(self, entry: _Entry) -> None:
        is_in_doubt = entry.ring.reader.counters.has_unordered_uploads == FLAG_SET
        if is_in_doubt and not entry.is_doubt_reported:
            entry.is_doubt_reported = True
            self._sink.notice(codes.UPLOADS_UNORDERED())

    def drain(self, ring: EventRing | MessageRing, writer_gone: bool = False) -> None:
        # Bounded, since a shader that is still running could keep this going for ever.
        reader = ring.reader
        end = reader.consumed + (reader.capacity if writer_gone else reader.backlog())
        while ring.read(self._sink, writer_gone) and reader.consumed < end:
            pass
        ring.count(self.tally)
