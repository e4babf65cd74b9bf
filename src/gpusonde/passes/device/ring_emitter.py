"""Writes records to a ring that the shader reaches by address, so no binding changes.

A fragment shader's helper invocations need no test: their stores and atomics have no effect, and
no loop here depends on what their atomics return.
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from math import ceil

from gpusonde.events.sites import Site, SiteTable
from gpusonde.passes.device.deferred import ENDINGS, DeferredReports, Fired, Remembered
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.entry import (
    PRE_RASTERIZATION_STAGES,
    TESSELLATION_SCALE,
    WORKGROUP_STAGES,
    Prologue,
)
from gpusonde.passes.filters import ANY, Box, Filters
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.spec import AddressingModel, BuiltIn, Capability, Op, StorageClass
from gpusonde.wire import ring
from gpusonde.wire.ring import Counters, SiteCounters, Stage

# So that a frame full of NaNs is a short report.
KEPT_PER_TRAP = 5
# A record has x, y and z, then its values, then its launch's marker.
IDENTITY_WORDS = 3

_PHYSICAL = StorageClass.PhysicalStorageBuffer
_QUAD_BYTES = 16


@dataclass(frozen=True)
class RingTarget:
    counters_address: int
    slots_address: int
    slots: int
    # That of the device's first ring, if this is a later one. It alone has the launch words.
    first_counters_address: int = 0

    @property
    def launch_counters_address(self) -> int:
        return self.first_counters_address or self.counters_address


class RingEmitter(Emitter):
    def __init__(
        self, editor: Editor, target: RingTarget, filters: Filters, sites: SiteTable
    ) -> None:
        super().__init__(editor)
        self._target = target
        self._filters = filters
        self._sites = sites
        self._writers: dict[tuple[int, bool], int] = {}
        self._identity = [self.variable(editor.uint) for _ in range(IDENTITY_WORDS)]
        self._marker = self.variable(editor.uint)
        self._stage = self.variable(editor.uint)
        # Whether the filters keep this invocation's messages, and its traps' reports.
        self._kept = self.variable(editor.bool)
        self._traps_kept = self.variable(editor.bool)
        self._counters = self.array_block(editor.uint, ring.WORD_BYTES)
        self._slots = self.array_block(editor.uvec(4), _QUAD_BYTES)
        self._deferred = DeferredReports(
            editor, partial(self.variable, editor.uint), self.expansions
        )
        self._use_physical_addresses()

    def defer(self, code: Code, reports: Sequence[Report]) -> None:
        remembered = []
        for condition, site, words in reports:
            self._admit_site(site, words)
            remembered.append(Remembered(condition, site, self._sites.number(site), words))
        self._deferred.remember(code, remembered)

    def number(self, site: Site) -> int:
        self._admit_site(site, ())
        return self._sites.number(site)

    def _add_epilogue(self) -> int:
        if not self._deferred and not self.at_end:
            return 0
        with Function(self.editor) as epilogue:
            if self._deferred:
                writers = (self._write_sized, self.count)
                epilogue.call(self._deferred.add_flush(self._traps_kept, *writers))
            for add_code in self.at_end:
                add_code(epilogue)
        for opcode in ENDINGS:
            for ending in self.editor.module.all(opcode):
                call = Code(self.editor)
                call.call(epilogue.id)
                self.editor.insert_before(ending, call.words)
        return epilogue.id

    def _call_writer(self, code: Code, site: Site, words: Sequence[int]) -> None:
        key = (len(words), site.kind.is_trap)
        if key not in self._writers:
            self._writers[key] = self._add_writer(*key)
        code.call(self._writers[key], self.editor.u32(self._sites.number(site)), *words)

    def _use_physical_addresses(self) -> None:
        editor = self.editor
        memory_model = editor.module.all(Op.MemoryModel)[0]
        addressing, model = memory_model.operands
        if addressing not in (AddressingModel.Logical, AddressingModel.PhysicalStorageBuffer64):
            raise memory_model.error(f"has addressing model {addressing}, not one of Vulkan's")
        editor.replace(
            memory_model, encode(Op.MemoryModel, AddressingModel.PhysicalStorageBuffer64, model)
        )
        editor.require_capability(Capability.PhysicalStorageBufferAddresses)
        if editor.module.version < (1, 5):
            editor.require_extension("SPV_KHR_physical_storage_buffer")

    def _write_prologue(self, prologue: Prologue) -> None:
        code, editor = prologue.code, self.editor
        identity = prologue.identity(partial(self._whole_coordinate, prologue))
        words = self._load_launch_words(code)
        marker, is_wanted = self._read_launch(code, words)
        in_group = code.all([is_wanted, self._is_in_group(prologue)])
        kept = code.all([in_group, *self._inside(code, identity, self._filters.only)])
        code.do(Op.Store, self._kept, kept)
        # What is wrong with a pixel may have been made in any stage before it.
        feeds_pixels = self._filters.names_pixels and prologue.stage in PRE_RASTERIZATION_STAGES
        code.do(Op.Store, self._traps_kept, in_group if feeds_pixels else kept)
        code.do(Op.Store, self._stage, editor.u32(prologue.stage << ring.STAGE_SHIFT))
        for variable, value in zip(self._identity, identity, strict=True):
            code.do(Op.Store, variable, value)
        code.do(Op.Store, self._marker, marker)
        self._deferred.clear(code)
        if prologue.stage is Stage.COMPUTE:
            self._say_running(code, identity, marker)
        workspace = words[(Counters.workspace.offset - Counters.launch.offset) // ring.WORD_BYTES :]
        sheet = words[ring.LaunchWords.sheet_start.offset // ring.WORD_BYTES :]
        start = Start(
            prologue, self._filters, is_wanted, self._traps_kept, workspace[:2], marker, sheet[:2]
        )
        for add_code in self.at_start:
            add_code(start)

    def _load_launch_words(self, code: Code) -> list[int]:
        """Those of `LaunchWords`, and then the workspace's address."""
        u32, quad = self.editor.u32, self.editor.uvec(4)
        address, words = self._target.launch_counters_address, []
        for index in range(
            ceil((Counters.launch_line.offset - Counters.launch.offset) / _QUAD_BYTES)
        ):
            at = u32(Counters.launch.offset // _QUAD_BYTES + index)
            pointer = self._element(code, self._slots, address, quad, at)
            words += code.components(self._load(code, pointer, quad, _QUAD_BYTES), 4)
        return words

    def _read_launch(self, code: Code, words: list[int]) -> tuple[int, int]:
        """Returns the launch's marker, and whether its reports are wanted. See `LaunchWords`.

        The code is the same whatever the options are, so that a driver's cache serves them all.
        """
        u32 = self.editor.u32
        base, offset, ordinal, mask, first_kept, not_span, *_ = words
        total = code.uint(Op.IAdd, code.uint(Op.IAdd, base, offset), ordinal)
        marker = code.uint(Op.BitwiseAnd, total, mask)
        number = code.uint(Op.BitwiseAnd, marker, u32(ring.LAST_NUMBER))
        past_first = code.uint(Op.ISub, number, first_kept)
        is_in_span = code.test(Op.ULessThanEqual, past_first, code.uint(Op.Not, not_span))
        may_be_in_span = code.test(Op.INotEqual, first_kept, u32(ring.NONE_KEPT))
        return marker, code.test(Op.Select, code.is_set(number), is_in_span, may_be_in_span)

    def _say_running(self, code: Function, identity: Sequence[int], marker: int) -> None:
        """This is what tells a shader that hangs from a driver that is still compiling it."""
        zero = self.editor.u32(0)
        is_first = [code.test(Op.IEqual, axis, zero) for axis in identity]
        with code.when(code.all([*is_first, code.test(Op.INotEqual, marker, zero)])):
            word = self.editor.u32(Counters.running.offset // ring.WORD_BYTES)
            self._store(code, self._counter(code, word), marker)

    def _is_in_group(self, prologue: Prologue) -> int:
        code, group = prologue.code, self._filters.group
        if not group:
            return self.editor.boolean(True)
        if prologue.stage not in WORKGROUP_STAGES:
            return self.editor.boolean(False)
        return code.all(self._inside(code, prologue.load(BuiltIn.WorkgroupId), group))

    def _whole_coordinate(self, prologue: Prologue, value: int) -> int:
        code, editor = prologue.code, self.editor
        if prologue.stage is Stage.TESSELLATION_EVALUATION:
            scaled = code.value(Op.FMul, editor.float32(), value, editor.f32(TESSELLATION_SCALE))
            value = code.value(Op.FAdd, editor.float32(), scaled, editor.f32(0.5))
        return code.uint(Op.ConvertFToU, value)

    def _inside(self, code: Code, values: Sequence[int], box: Box) -> list[int]:
        u32 = self.editor.u32
        return [
            code.test(Op.ULessThanEqual, code.uint(Op.ISub, value, u32(low)), u32(high - low))
            for value, (low, high) in zip(values, box, strict=False)
            if (low, high) != ANY
        ]

    def _add_writer(self, value_words: int, is_trap: bool) -> int:
        editor = self.editor
        kept = self._traps_kept if is_trap else self._kept
        with Function(editor, [editor.uint] * (1 + value_words)) as code:
            site, *values = code.parameters
            with code.when(code.test(Op.Load, kept)), self._within_limit(code, site, is_trap):
                payload = [*self.identity(code), *values, code.uint(Op.Load, self._marker)]
                count = self._slot_count(code, payload)
                with self._claimed(code, site, count, editor.u32(1)) as first:
                    self._write_slots(code, site, first, count, payload)
        return code.id

    def _write_sized(self, code: Function, fired: Fired) -> None:
        """Writes a trap's record, or counts it. See `ring.WITHOUT_VALUES` for a site's first."""
        u32, part_number = self.editor.u32, self.variable(self.editor.uint)
        is_admitted, is_first = self._admit_fired(code, fired)
        stage = code.by(Op.ShiftRightLogical, code.uint(Op.Load, self._stage), ring.STAGE_SHIFT)
        first_word = (
            code.uint(Op.Select, is_admitted, fired.words[0], stage) if fired.words else stage
        )
        words = [first_word, *fired.words[1:]]
        size = code.uint(Op.Select, is_admitted, fired.size, u32(1))
        without_values = code.by(Op.BitwiseOr, fired.site, ring.WITHOUT_VALUES << ring.STAGE_SHIFT)
        site = code.uint(Op.Select, is_admitted, fired.site, without_values)
        end = code.uint(Op.IAdd, size, u32(IDENTITY_WORDS))
        count = code.uint(Op.IAdd, code.uint(Op.UDiv, end, u32(ring.PAYLOAD_WORDS)), u32(1))
        # One without values has been counted already.
        if_dropped = code.uint(Op.Select, is_admitted, u32(1), u32(0))
        with (
            code.when(code.any([is_admitted, is_first])),
            self._claimed(code, fired.site, count, if_dropped) as first,
        ):
            payload, marker = [*self.identity(code), *words], code.uint(Op.Load, self._marker)
            code.do(Op.Store, part_number, u32(0))
            # In a loop, since a store through an address is what costs lavapipe most to compile.
            with code.count_up(part_number, count) as part:
                start, own = code.uint(Op.IMul, part, u32(ring.PAYLOAD_WORDS)), []
                for place in range(ring.PAYLOAD_WORDS):
                    word = code.choose(part, payload[place :: ring.PAYLOAD_WORDS] or [marker])
                    is_value = code.test(Op.ULessThan, code.uint(Op.IAdd, start, u32(place)), end)
                    own.append(code.uint(Op.Select, is_value, word, marker))
                self._write_slot(code, site, first, part, count, own)

    def count(self, code: Function, site: int) -> None:
        over_limit = self._site_counter(code, site, SiteCounters.over_limit.offset)
        self.atomic(code, Op.AtomicIAdd, over_limit, self.editor.u32(1))

    def identity(self, code: Code) -> list[int]:
        return [code.uint(Op.Load, variable) for variable in self._identity]

    def _within_limit(
        self, code: Function, site: int, is_trap: bool
    ) -> AbstractContextManager[None]:
        if self._filters.limit is not None:
            return code.when(self._admit(code, site, self.editor.u32(self._filters.limit)))
        if is_trap:
            limit, _ = self._renew(code, site)
            return code.when(self._admit(code, site, limit))
        return nullcontext()

    @contextmanager
    def _claimed(self, code: Function, site: int, count: int, if_dropped: int) -> Iterator[int]:
        """Runs the block if there is room for so many slots. Gives the first one's position.

        Otherwise `if_dropped` is added to the site's count of dropped messages.
        """
        with code.when(self._claim(code, site, count, if_dropped)):
            # Only a writer that is sure of its room takes a position, so a refusal leaves no hole.
            yield self._count(code, Op.AtomicIAdd, Counters.head.offset, count)

    def _slot_count(self, code: Code, payload: Sequence[int]) -> int:
        """A marker of 0 gets no slot of its own, so that a plain run's ring holds no less."""
        u32 = self.editor.u32
        with_marker, without = ring.slots_for(len(payload)), ring.slots_for(len(payload) - 1)
        if with_marker == without:
            return u32(without)
        has_marker = code.test(Op.INotEqual, payload[-1], u32(0))
        return code.uint(Op.Select, has_marker, u32(with_marker), u32(without))

    def _renew(self, code: Function, site: int) -> tuple[int, int]:
        """Moves a trap's count on to the start of this round.

        Returns the round's limit, and whether the site had not fired in this round. That shows
        because each round starts above the limit of the last, and the first above 0.
        """
        trap_round = self._count(code, Op.AtomicLoad, Counters.trap_round.offset)
        start = code.by(Op.IMul, code.by(Op.IAdd, trap_round, 1), KEPT_PER_TRAP + 1)
        admitted = self._site_counter(code, site, SiteCounters.admitted.offset)
        earlier = self.atomic(code, Op.AtomicUMax, admitted, start)
        return code.by(Op.IAdd, start, KEPT_PER_TRAP), code.test(Op.ULessThan, earlier, start)

    def _admit(self, code: Function, site: int, limit: int) -> int:
        u32 = self.editor.u32
        admitted = self._site_counter(code, site, SiteCounters.admitted.offset)
        earlier = self.atomic(code, Op.AtomicIAdd, admitted, u32(1))
        within = code.test(Op.ULessThan, earlier, limit)
        with code.when(code.test(Op.LogicalNot, within)):
            # Taken back, or the count would wrap at 2^32 and let messages through again.
            self.atomic(code, Op.AtomicISub, admitted, u32(1))
            self.count(code, site)
        return within

    def _admit_fired(self, code: Function, fired: Fired) -> tuple[int, int]:
        """Returns whether its values are to be written, and whether it is the site's first.

        One that has no values takes nothing from the limit.
        """
        u32, site = self.editor.u32, fired.site
        if self._filters.limit is None:
            limit, is_first = self._renew(code, site)
        else:
            limit, is_first = u32(self._filters.limit), 0
        admitted = self._site_counter(code, site, SiteCounters.admitted.offset)
        taken = code.uint(Op.Select, fired.has_values, u32(1), u32(0))
        earlier = self.atomic(code, Op.AtomicIAdd, admitted, taken)
        is_admitted = code.all([fired.has_values, code.test(Op.ULessThan, earlier, limit)])
        counted = self.variable(self.editor.uint)
        code.do(Op.Store, counted, u32(0))
        with code.when(code.negated(is_admitted)):
            self.atomic(code, Op.AtomicISub, admitted, taken)
            over_limit = self._site_counter(code, site, SiteCounters.over_limit.offset)
            code.do(Op.Store, counted, self.atomic(code, Op.AtomicIAdd, over_limit, u32(1)))
        # Under --limit there are no rounds.
        is_first_counted = code.negated(code.is_set(code.uint(Op.Load, counted)))
        return is_admitted, is_first or is_first_counted

    def _claim(self, code: Function, site: int, count: int, if_dropped: int) -> int:
        u32 = self.editor.u32
        credit = self._count(code, Op.AtomicIAdd, Counters.credit.offset, count)
        tail = self._count(code, Op.AtomicLoad, Counters.tail.offset)
        needed = code.uint(Op.ISub, code.uint(Op.IAdd, credit, count), tail)
        # Signed, because the reader may pass this credit between the two atomics above.
        fits = code.test(Op.SLessThanEqual, needed, u32(self._target.slots))
        with code.when(code.test(Op.LogicalNot, fits)):
            self._count(code, Op.AtomicISub, Counters.credit.offset, count)
            self._count(code, Op.AtomicIAdd, Counters.refused.offset, count)
            dropped = self._site_counter(code, site, SiteCounters.dropped.offset)
            self.atomic(code, Op.AtomicIAdd, dropped, if_dropped)
        return fits

    def _write_slots(
        self, code: Function, site: int, first: int, count: int, payload: list[int]
    ) -> None:
        u32 = self.editor.u32
        for part in range(ring.slots_for(len(payload))):
            own = payload[part * ring.PAYLOAD_WORDS : (part + 1) * ring.PAYLOAD_WORDS]
            block: AbstractContextManager[None] = nullcontext()
            if len(own) == 1:
                block = code.when(code.test(Op.ULessThan, u32(part), count))
            with block:
                own += [u32(0)] * (ring.PAYLOAD_WORDS - len(own))
                self._write_slot(code, site, first, u32(part), count, own)

    def _write_slot(
        self, code: Code, site: int, first: int, part: int, count: int, payload: list[int]
    ) -> None:
        u32, quad = self.editor.u32, self.editor.uvec(4)
        remaining = code.uint(Op.ISub, code.uint(Op.ISub, count, part), u32(1))
        header = code.uint(Op.ShiftLeftLogical, remaining, u32(ring.REMAINING_SHIFT))
        is_first = code.test(Op.IEqual, part, u32(0))
        starts = code.uint(Op.Select, is_first, u32(ring.FIRST_SLOT), u32(0))
        for bits in (starts, site, code.uint(Op.Load, self._stage)):
            header = code.uint(Op.BitwiseOr, header, bits)
        position = code.uint(Op.IAdd, first, part)
        words = [self._tag(code, position, [header, *payload]), header, *payload]
        slot = code.uint(Op.BitwiseAnd, position, u32(self._target.slots - 1))
        start = code.uint(Op.IMul, slot, u32(ring.SLOT_BYTES // _QUAD_BYTES))
        for index in reversed(range(ring.SLOT_BYTES // _QUAD_BYTES)):
            at = code.uint(Op.IAdd, start, u32(index))
            pointer = self._element(code, self._slots, self._target.slots_address, quad, at)
            value = code.value(Op.CompositeConstruct, quad, *words[index * 4 : index * 4 + 4])
            self._store(code, pointer, value, _QUAD_BYTES)

    def _tag(self, code: Code, position: int, words: Sequence[int]) -> int:
        u32 = self.editor.u32
        total = code.uint(Op.IMul, position, u32(ring.TAG_FACTORS[0]))
        for word, factor in zip(words, ring.TAG_FACTORS[1:], strict=False):
            high = code.uint(Op.ShiftRightLogical, word, u32(ring.TAG_FOLD))
            folded = code.uint(Op.BitwiseXor, word, high)
            total = code.uint(Op.IAdd, total, code.uint(Op.IMul, folded, u32(factor)))
        return code.uint(Op.BitwiseOr, total, u32(1))

    def _count(self, code: Code, opcode: int, offset: int, *value: int) -> int:
        pointer = self._counter(code, self.editor.u32(offset // ring.WORD_BYTES))
        return self.atomic(code, opcode, pointer, *value)

    def _site_counter(self, code: Code, site: int, offset: int) -> int:
        u32 = self.editor.u32
        row = code.uint(Op.IMul, site, u32(ctypes.sizeof(SiteCounters) // ring.WORD_BYTES))
        column = u32((Counters.sites.offset + offset) // ring.WORD_BYTES)
        return self._counter(code, code.uint(Op.IAdd, row, column))

    def _counter(self, code: Code, index: int) -> int:
        address = self._target.counters_address
        return self._element(code, self._counters, address, self.editor.uint, index)

    def _element(self, code: Code, block: int, address: int, element: int, index: int) -> int:
        editor = self.editor
        # A pair of words, because a 64-bit constant would need the shaderInt64 feature.
        halves = editor.u32_vector(address & 0xFFFFFFFF, address >> 32)
        base = code.value(Op.Bitcast, editor.pointer(_PHYSICAL, block), halves)
        pointer = editor.pointer(_PHYSICAL, element)
        return code.value(Op.AccessChain, pointer, base, editor.u32(0), index)
