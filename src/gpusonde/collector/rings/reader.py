"""Takes whole records out of a ring. Nothing in it is trusted: a shader may scribble on it."""

import time
from typing import NamedTuple

import numpy as np

from gpusonde.collector.rings.files import RingFiles, map_ring
from gpusonde.printf.cells import Array
from gpusonde.wire import ring
from gpusonde.wire.ring import Counters

_MASK = 0xFFFFFFFF
# A chunk this size stays in the processor's cache.
CHUNK_SLOTS = 1 << 14
# An unwritten slot may only be slow: its writer stopped by a debugger, or its words in a GPU's
# cache. So it is given up only after this long, and only if the ring has since refused others.
HOLE_SECONDS = 1.0


class Records(NamedTuple):
    """Record `i` has `slots[i]` slots of payload, from `words[starts[i]]` on."""

    headers: Array
    slots: Array
    starts: Array
    words: Array


class _Stuck(NamedTuple):
    since: float
    backlog: int
    refused: int


def tags(slots: Array, first_position: int) -> Array:
    """The tag that each row of `slots` must have, if the first is at `first_position`."""
    factors = np.array(ring.TAG_FACTORS[: slots.shape[1]], np.uint32)
    folded = slots >> ring.TAG_FOLD
    folded ^= slots
    folded[:, 0] = np.arange(len(slots), dtype=np.uint32) + np.uint32(first_position)
    result: Array = np.einsum("ij,j->i", folded, factors) | 1
    return result


def _distance(later: int, earlier: int) -> int:
    """The signed difference of two counters that wrap."""
    return ((later - earlier + (1 << 31)) & _MASK) - (1 << 31)


def _up_to_last(valid: Array) -> int:
    """How many slots there are up to and with the last valid one."""
    return len(valid) - int(valid[::-1].argmax()) if valid.any() else 0


class RingReader:
    def __init__(
        self, files: RingFiles | int, slots: int, slot_words: int = ring.SLOT_WORDS
    ) -> None:
        """Takes over the descriptor. A lone one holds the whole layout."""
        if isinstance(files, int):
            files = RingFiles(files, ring.SLOTS_OFFSET)
        memory = map_ring(files, slots * slot_words * ring.WORD_BYTES)
        self.counters = Counters.from_buffer(memory)
        self.capacity = slots
        self.consumed = 0
        self.lost_slots = 0
        self.damaged = False
        self.is_behind = False  # whether the last read was cut short by its size
        self._slots = np.frombuffer(memory, np.uint32, offset=ring.SLOTS_OFFSET)
        self._slots = self._slots.reshape(slots, slot_words)
        self._give_up = 0  # this many slots from the tail on will not be written if they are not
        self._stuck: _Stuck | None = None
        self._written_end: int | None = None  # as `consumed`, once the writer is gone

    @property
    def _tail(self) -> int:
        # The copy in the ring is for the writers. It is never read back.
        return (ring.FIRST_POSITION + self.consumed) & _MASK

    @property
    def awaits_counts(self) -> bool:
        """Whether `head` and the sites' counts are copies that the device may have left behind."""
        return bool(self.counters.awaits_counts == ring.FLAG_SET)

    def backlog(self) -> int:
        """How many unread slots writers have taken. A GPU may show its counter late."""
        # First, since the probe clears it only after it has brought `head` up to date.
        is_head_late = self.awaits_counts
        distance = _distance(self.counters.head, self._tail)
        if abs(distance) > self.capacity:
            self.damaged |= not is_head_late
            return 0
        return max(distance, 0)

    def read(self, writer_gone: bool = False, most_slots: int = CHUNK_SLOTS) -> Records | None:
        """The next records, or None if the tail cannot move for now."""
        backlog = self.backlog()
        if writer_gone and self.awaits_counts:
            backlog = max(backlog, self._written_slots())
        # `head` may be late, so a read that ended among whole slots is followed by a full one.
        is_flooded = self.is_behind and not backlog
        wanted = most_slots if writer_gone or is_flooded else max(backlog, ring.MAX_RECORD_SLOTS)
        # Checking a private copy means that a slot cannot change between its check and its use.
        slots = self._copy(self._tail, min(wanted, most_slots, self.capacity))
        valid = slots[:, 0] == tags(slots, self._tail)
        if writer_gone:
            self._give_up = max(backlog, _up_to_last(valid))
        elif (stuck := self._stuck) and self.counters.refused != stuck.refused:
            self._give_up = (
                stuck.backlog if time.monotonic() - stuck.since > HOLE_SECONDS else self._give_up
            )
        records, consumed = self._assemble(slots, valid)
        self._advance(consumed, backlog)
        self.is_behind = consumed > len(slots) // 2 and (backlog > len(slots) or bool(valid[-1]))
        return records if consumed else None

    def _written_slots(self) -> int:
        """How far the last whole slot lies from the tail. It stands in for `head`, which a device
        that was cut off has not copied out."""
        if self._written_end is None:
            self._written_end = self.consumed
            for start in range(0, self.capacity, CHUNK_SLOTS):
                position = (self._tail + start) & _MASK
                slots = self._copy(position, min(CHUNK_SLOTS, self.capacity))
                if count := _up_to_last(slots[:, 0] == tags(slots, position)):
                    self._written_end = self.consumed + start + count
        return self._written_end - self.consumed

    def _copy(self, position: int, count: int) -> Array:
        start = position % self.capacity
        wrapped = max(start + count - self.capacity, 0)
        return np.concatenate([self._slots[start : start + count], self._slots[:wrapped]])

    def _assemble(self, slots: Array, valid: Array) -> tuple[Records, int]:
        awaited = ~valid
        awaited[: self._give_up] = False
        stop = int(awaited.argmax()) if awaited.any() else len(slots)
        slots, valid = slots[:stop], valid[:stop]
        headers = slots[:, 1].copy()
        if valid.all() and (headers // ring.FIRST_SLOT == 1).all():
            starts = np.arange(ring.PAYLOAD_START, slots.size, slots.shape[1])
            return Records(headers, np.ones(stop, np.intp), starts, slots.ravel()), stop

        is_first = valid & (headers & ring.FIRST_SLOT != 0)
        firsts = np.flatnonzero(is_first)
        lengths = (headers[firsts] >> ring.REMAINING_SHIFT).astype(np.intp) + 1
        continuations = np.concatenate([[0], np.cumsum(valid & ~is_first)])
        ends = np.minimum(firsts + lengths, stop)
        present = continuations[ends] - continuations[firsts] + 1
        whole = present == lengths
        unfinished = len(firsts) and not whole[-1] and firsts[-1] + present[-1] == stop
        if unfinished and (firsts[-1] or not self._give_up):
            # The rest is yet to come, or lies in the next chunk: leave the record in the ring.
            stop = int(firsts[-1])
        firsts, lengths = firsts[whole], lengths[whole]
        self.lost_slots += stop - int(lengths.sum())
        payload = slots[:, ring.PAYLOAD_START :]
        return Records(headers[firsts], lengths, firsts * payload.shape[1], payload.ravel()), stop

    def _advance(self, consumed: int, backlog: int) -> None:
        self.consumed += consumed
        self.counters.tail = self._tail
        self._give_up = max(self._give_up - consumed, 0)
        if consumed or not backlog:
            self._stuck = None
        elif self._stuck is None:
            self._stuck = _Stuck(time.monotonic(), backlog, self.counters.refused)

    def largest_burst(self) -> int:
        """The most slots that were asked for between one emptying of the ring and the next."""
        counters = self.counters
        last = (counters.head + counters.refused - counters.burst_start) & _MASK
        return int(max(counters.largest_burst, last))
