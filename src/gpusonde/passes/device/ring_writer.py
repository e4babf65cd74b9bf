"""The device's side of a ring: takes room for a record, and writes its slots.

docs/architecture.md gives the rules that this and the reader keep. A fragment shader's helper
invocations need no test: their stores and atomics have no effect, and no loop here depends on what
their atomics return.
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from gpusonde.passes.device.deferred import Fired
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.memory import QUAD_WORDS, Fields, Region
from gpusonde.spirv.ir.values import Bool, UInt, Variable, Word
from gpusonde.wire import ring
from gpusonde.wire.ring import IDENTITY_WORDS, KEPT_PER_TRAP, PAYLOAD_WORDS, Counters, SiteCounters

_QUADS_IN_SLOT = ring.SLOT_WORDS // QUAD_WORDS


class RingWriter:
    """Sites are known here by their numbers in the run."""

    def __init__(
        self,
        emitter: Emitter,
        counters: Region,
        host_counters: Region,
        slots: Region,
        capacity: UInt,
        limit: int | None,
    ) -> None:
        """`limit` is that of --limit."""
        self._emitter = emitter
        self._code = emitter.code
        self._counters_region = counters
        self.counters = Fields(counters, Counters)
        # Those that the host writes or reads while a submit runs. They take no atomic changes.
        self.host_counters = Fields(host_counters, Counters)
        self._slots = slots
        self._capacity = capacity
        self._limit = limit
        # The prologue sets these. The stage is shifted to its place in a header.
        self.marker: Variable[UInt] = emitter.variable()
        self.stage: Variable[UInt] = emitter.variable()

    def count(self, site: UInt) -> None:
        self._counters_of(site).over_limit.atomic_add(1)

    def write(self, site: UInt, values: Sequence[UInt], is_trap: bool) -> None:
        """Writes a record whose size is known as the shader is rewritten."""
        code = self._code
        with self._within_limit(site, is_trap):
            payload = [*self._emitter.identity(), *values, self.marker.load()]
            count = self._slot_count(payload)
            with self._claimed(site, count, if_dropped=1) as first:
                for part in range(ring.slots_for(len(payload))):
                    own = payload[part * PAYLOAD_WORDS : (part + 1) * PAYLOAD_WORDS]
                    has_only_marker = len(own) == 1
                    with code.when(code.word(part) < count) if has_only_marker else nullcontext():
                        padding = [code.word(0)] * (PAYLOAD_WORDS - len(own))
                        self._write_slot(site, first, code.word(part), count, own + padding)

    def write_fired(self, fired: Fired) -> None:
        """Writes a trap's record, or counts it. See `ring.WITHOUT_VALUES` for a site's first."""
        code, part_number = self._code, self._emitter.variable()
        is_admitted, is_first = self._admit_fired(fired)
        stage = self.stage.load() >> ring.STAGE_SHIFT
        words = [is_admitted.select(fired.words[0], stage) if fired.words else stage]
        words += fired.words[1:]
        site = is_admitted.select(fired.site, fired.site | ring.WITHOUT_VALUES << ring.STAGE_SHIFT)
        end = is_admitted.select(fired.size, 1) + IDENTITY_WORDS
        count = end // PAYLOAD_WORDS + 1
        # One without values has been counted already.
        if_dropped = is_admitted.select(1, 0)
        with (
            code.when(is_admitted | is_first),
            self._claimed(fired.site, count, if_dropped) as first,
        ):
            payload, marker = [*self._emitter.identity(), *words], self.marker.load()
            part_number.store(0)
            # In a loop, since a store through an address is what costs lavapipe most to compile.
            with code.count_up(part_number, count) as part:
                start, own = part * PAYLOAD_WORDS, []
                for place in range(PAYLOAD_WORDS):
                    word = code.choose(part, payload[place::PAYLOAD_WORDS] or [marker])
                    own.append((start + place < end).select(word, marker))
                self._write_slot(site, first, part, count, own)

    def _counters_of(self, site: UInt) -> Fields:
        row = site * (ctypes.sizeof(SiteCounters) // ring.WORD_BYTES)
        return Fields(self._counters_region, SiteCounters, Counters.sites.offset, row)

    def _within_limit(self, site: UInt, is_trap: bool) -> AbstractContextManager[None]:
        if self._limit is None and not is_trap:
            return nullcontext()
        limit = self._renew(site)[0] if self._limit is None else self._limit
        admitted = self._counters_of(site).admitted
        is_within = admitted.atomic_add(1) < limit
        with self._code.when(~is_within):
            # Taken back, or the count would wrap at 2^32 and let messages through again.
            admitted.atomic_subtract(1)
            self.count(site)
        return self._code.when(is_within)

    def _renew(self, site: UInt) -> tuple[UInt, Bool]:
        """Moves a trap's count on to the start of this round.

        Returns the round's limit, and whether the site had not fired in this round. That shows
        because each round starts above the limit of the last, and the first above 0.
        """
        start = (self.host_counters.trap_round.atomic_load() + 1) * (KEPT_PER_TRAP + 1)
        earlier = self._counters_of(site).admitted.atomic_max(start)
        return start + KEPT_PER_TRAP, earlier < start

    def _admit_fired(self, fired: Fired) -> tuple[Bool, Bool]:
        """Returns whether its values are to be written, and whether it is the site's first.

        One that has no values takes nothing from the limit.
        """
        # Under --limit there are no rounds.
        limit, is_first = self._renew(fired.site) if self._limit is None else (self._limit, None)
        counters, taken = self._counters_of(fired.site), fired.has_values.select(1, 0)
        admitted, counted = counters.admitted, self._emitter.variable()
        is_admitted = fired.has_values & (admitted.atomic_add(taken) < limit)
        counted.store(0)
        with self._code.when(~is_admitted):
            admitted.atomic_subtract(taken)
            counted.store(counters.over_limit.atomic_add(1))
        return is_admitted, ~(counted.load() != 0) if is_first is None else is_first

    @contextmanager
    def _claimed(self, site: UInt, count: UInt, if_dropped: Word) -> Iterator[UInt]:
        """Runs the block if there is room for so many slots. Gives the first one's position.

        Otherwise `if_dropped` is added to the site's count of dropped messages.
        """
        counters = self.counters
        credit = counters.credit.atomic_add(count)
        # Signed, because the reader may pass this credit between the two atomics.
        fits = (credit + count - self.host_counters.tail.atomic_load()).signed() <= self._capacity
        with self._code.when(~fits):
            counters.credit.atomic_subtract(count)
            counters.refused.atomic_add(count)
            self._counters_of(site).dropped.atomic_add(if_dropped)
        with self._code.when(fits):
            # Only a writer that is sure of its room takes a position, so a refusal leaves no hole.
            yield counters.head.atomic_add(count)

    def _slot_count(self, payload: Sequence[UInt]) -> UInt:
        """A marker of 0 gets no slot of its own, so that a plain run's ring holds no less."""
        with_marker, without = ring.slots_for(len(payload)), ring.slots_for(len(payload) - 1)
        if with_marker == without:
            return self._code.word(without)
        return (payload[-1] != 0).select(with_marker, without)

    def _write_slot(
        self, site: UInt, first: UInt, part: UInt, count: UInt, payload: list[UInt]
    ) -> None:
        remaining = (count - part - 1) << ring.REMAINING_SHIFT
        header = remaining | (part == 0).select(ring.FIRST_SLOT, 0) | site | self.stage.load()
        position = first + part
        words = [_tag(position, [header, *payload]), header, *payload]
        start = (position & (self._capacity - 1)) * _QUADS_IN_SLOT
        for quad in reversed(range(_QUADS_IN_SLOT)):
            self._slots.store_quad(start + quad, words[quad * QUAD_WORDS :][:QUAD_WORDS])


def _tag(position: UInt, words: Sequence[UInt]) -> UInt:
    total = position * ring.TAG_FACTORS[0]
    for word, factor in zip(words, ring.TAG_FACTORS[1:], strict=False):
        total += (word ^ (word >> ring.TAG_FOLD)) * factor
    return total | 1
