"""The device's side of a ring: takes room for records, and writes their slots.

docs/architecture.md gives the rules that this and the reader keep. The leader of some `Peers` makes
all the atomics, and then each peer that got room writes its own record. No loop here depends on
what an atomic returns, which in a fragment shader's helper invocation is undefined.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from gpusonde.passes.device.deferred import Fired
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.memory import QUAD_WORDS, Fields, Region
from gpusonde.passes.device.peers import Peers, SubgroupPeers
from gpusonde.passes.device.site_limits import SiteLimits
from gpusonde.passes.filters import Filters
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.values import Bool, UInt, Variable
from gpusonde.wire import ring
from gpusonde.wire.ring import IDENTITY_WORDS, PAYLOAD_WORDS, Counters

_QUADS_IN_SLOT = ring.SLOT_WORDS // QUAD_WORDS


class _Grant:
    """The room that a leader is sure of. Any other peer has none of its own."""

    def __init__(self, code: Builder) -> None:
        self.records, self.slots = code.local(0), code.local(0)
        self.records.store(0)
        self.slots.store(0)


class RingWriter:
    """Sites are known here by their numbers in the run."""

    def __init__(
        self,
        emitter: Emitter,
        counters: Region,
        host_counters: Region,
        slots: Region,
        capacity: UInt,
        filters: Filters,
    ) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self.counters = Fields(counters, Counters)
        # Those that the host writes or reads while a submit runs. They take no atomic changes.
        self.host_counters = Fields(host_counters, Counters)
        self._limits = SiteLimits(self._code, counters, self.host_counters, filters)
        self._slots = slots
        self._capacity = capacity
        # The prologue sets these. The stage is shifted to its place in a header.
        self.marker: Variable[UInt] = emitter.variable()
        self.stage: Variable[UInt] = emitter.variable()

    def count(self, site: UInt) -> None:
        self._limits.counters_of(site).over_limit.atomic_add(1)

    def write(self, site: UInt, values: Sequence[UInt], is_trap: bool, votes: bool) -> None:
        """Writes a record whose size is known as the shader is rewritten."""
        code, grant = self._code, _Grant(self._code)
        payload = [*self._emitter.identity(), *values, self.marker.load()]
        count = self._slot_count(payload)
        peers = SubgroupPeers(code, count << ring.SITE_BITS | site) if votes else Peers(code)
        with code.when(peers.is_leader):
            records, is_limited = peers.count, is_trap or self._limits.is_for_prints
            if is_limited:
                records = self._limits.admit(site, records, code.boolean(True)).admitted
            with code.when(records != 0) if is_limited else nullcontext():
                self._claim(grant, peers, site, records, count, are_messages=code.boolean(True))
        with self._placed(grant, peers, count) as first:
            for part in range(ring.slots_for(len(payload))):
                own = payload[part * PAYLOAD_WORDS : (part + 1) * PAYLOAD_WORDS]
                has_only_marker = len(own) == 1
                with code.when(code.word(part) < count) if has_only_marker else nullcontext():
                    padding = [code.word(0)] * (PAYLOAD_WORDS - len(own))
                    self._write_slot(site, first, code.word(part), count, own + padding)

    def write_fired(self, fired: Fired, votes: bool) -> None:
        """Writes a trap's record, or counts it. See `ring.WITHOUT_VALUES` for a site's first."""
        code, grant = self._code, _Grant(self._code)
        # A site's records with values all have one size.
        key = fired.site << 1 | fired.has_values.select(1, 0)
        peers = SubgroupPeers(code, key) if votes else Peers(code)
        full_count = (fired.size + IDENTITY_WORDS) // PAYLOAD_WORDS + 1
        # Only a leader can be one, and then no other peer writes.
        is_bare = code.local(code.boolean(False))
        is_bare.store(False)
        with code.when(peers.is_leader):
            admitted, is_first = self._limits.admit(fired.site, peers.count, fired.has_values)
            has_any = admitted != 0
            with code.when(has_any | is_first & fired.is_finding):
                is_bare.store(~has_any)
                records, count = has_any.select(admitted, 1), has_any.select(full_count, 1)
                self._claim(grant, peers, fired.site, records, count, are_messages=has_any)
        with self._placed(grant, peers, full_count) as first:
            self._write_fired_slots(fired, first, is_bare.load(), full_count)

    def _write_fired_slots(self, fired: Fired, first: UInt, is_bare: Bool, slots: UInt) -> None:
        code, part_number = self._code, self._code.local(0)
        stage = self.stage.load() >> ring.STAGE_SHIFT
        words = [is_bare.select(stage, fired.words[0]) if fired.words else stage, *fired.words[1:]]
        site = is_bare.select(fired.site | ring.WITHOUT_VALUES << ring.STAGE_SHIFT, fired.site)
        end, count = is_bare.select(1, fired.size) + IDENTITY_WORDS, is_bare.select(1, slots)
        payload, marker = [*self._emitter.identity(), *words], self.marker.load()
        part_number.store(0)
        # In a loop, since a store through an address is what costs lavapipe most to compile.
        with code.count_up(part_number, count) as part:
            start, own = part * PAYLOAD_WORDS, []
            for place in range(PAYLOAD_WORDS):
                word = code.choose(part, payload[place::PAYLOAD_WORDS] or [marker])
                own.append((start + place < end).select(word, marker))
            self._write_slot(site, first, part, count, own)

    def _claim(
        self,
        grant: _Grant,
        peers: Peers,
        site: UInt,
        records: UInt,
        slots_each: UInt,
        are_messages: Bool,
    ) -> None:
        """Takes room for as many of the records as fit. Other messages are counted as dropped."""
        code, counters, wanted = self._code, self.counters, records * slots_each
        credit = counters.credit.atomic_add(wanted)
        # Signed, because the reader may pass this credit between the two atomics.
        room = self._capacity - (credit - self.host_counters.tail.atomic_load())
        grant.records.store(records)
        with code.when(room.signed() < wanted):
            fitting = code.word(0)
            if isinstance(peers, SubgroupPeers):
                fitting = (room.signed() > 0).select(room, 0) // slots_each
            grant.records.store(fitting)
            dropped = records - fitting
            refused = dropped * slots_each
            counters.credit.atomic_subtract(refused)
            counters.refused.atomic_add(refused)
            self._limits.counters_of(site).dropped.atomic_add(are_messages.select(dropped, 0))
        grant.slots.store(grant.records.load() * slots_each)

    @contextmanager
    def _placed(self, grant: _Grant, peers: Peers, slots_each: UInt) -> Iterator[UInt]:
        """Runs the block in each peer that has room. Gives the position of its first slot.

        Only a leader that is sure of its room takes positions, so a refusal leaves no hole.
        """
        code, records, slots = self._code, grant.records.load(), grant.slots.load()
        if not isinstance(peers, SubgroupPeers):
            with code.when(records != 0):
                yield self.counters.head.atomic_add(slots)
            return
        taken = code.local(0)
        taken.store(0)
        with code.when(records != 0):
            taken.store(self.counters.head.atomic_add(slots))
        records, position = peers.from_leader([records, taken.load()])
        with code.when(peers.rank < records):
            yield position + peers.rank * slots_each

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
