"""Sends records to a ring that the shader reaches by address, so no binding changes."""

from collections.abc import Mapping, Sequence
from functools import partial

from gpusonde.events.sites import Site
from gpusonde.passes.device.deferred import ENDINGS, DeferredReports
from gpusonde.passes.device.emitter import Emitter, Report, SlotKey, Start
from gpusonde.passes.device.entry import (
    PRE_RASTERIZATION_STAGES,
    TESSELLATION_SCALE,
    WORKGROUP_STAGES,
    Prologue,
)
from gpusonde.passes.device.memory import QUAD_BYTES, Region
from gpusonde.passes.device.peers import Voting
from gpusonde.passes.device.ring_writer import RingWriter
from gpusonde.passes.filters import ANY, Box, Filters
from gpusonde.passes.linking import Patch
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.spec import AddressingModel, BuiltIn, Capability, MemorySemantics, Op
from gpusonde.spirv.ir.values import Bool, UInt, Value, Word
from gpusonde.wire import ring
from gpusonde.wire.ring import Counters, Stage

# After any of these a driver may let the invocation run on, as a helper.
_MAKE_HELPERS = (Op.Kill, Op.TerminateInvocation, Op.DemoteToHelperInvocation)


class RingEmitter(Emitter):
    def __init__(
        self, editor: Editor, filters: Filters, numbers: Mapping[Site, int], voting: Voting
    ) -> None:
        super().__init__(editor)
        self._voting = voting
        self.sites = dict(numbers)  # each with its number within the shader
        self.placeholders: dict[Patch, list[int]] = {}  # the ids of each one's constants
        self._filters = filters
        self._writers: dict[tuple[int, bool], Function] = {}
        self._identity = [self.variable() for _ in range(ring.IDENTITY_WORDS)]
        # Whether the filters keep this invocation's messages, and its traps' reports.
        self._kept, self._traps_kept = self.flag(), self.flag()
        self._first_site = self._patched_word(Patch.FIRST_SITE)
        self._launch_counters = self._patched_region(Patch.LAUNCH_COUNTERS_ADDRESS)
        counters, slots = map(self._patched_region, (Patch.COUNTERS_ADDRESS, Patch.SLOTS_ADDRESS))
        host_counters = self._patched_region(Patch.HOST_COUNTERS_ADDRESS)
        capacity = self._patched_word(Patch.SLOTS)
        self._ring = RingWriter(self, counters, host_counters, slots, capacity, filters)
        self._deferred = DeferredReports(self)
        self._use_physical_addresses()

    def defer(self, *reports: Report) -> None:
        for report in reports:
            self._admit_site(report.site, report.words)
        self._deferred.remember(reports)

    def defer_bits(self, word: int, bits: UInt, possible: int) -> None:
        self._deferred.remember_bits(word, bits, possible)

    def defer_values(self, key: SlotKey, condition: Bool, head: UInt, words: list[UInt]) -> None:
        self._deferred.replace_slot(key, condition, head, words)

    def number(self, site: Site) -> int:
        self.has_records = True
        return self.sites.setdefault(site, len(self.sites))

    def number_in_run(self, site: Word) -> UInt:
        return self._first_site + site

    def count(self, site: Word) -> None:
        self._ring.count(self.number_in_run(site))

    def capture_round(self) -> UInt:
        if not self._filters.has_rounds:
            return self.code.word(0)
        return self._ring.host_counters.trap_round.atomic_load()

    def identity(self) -> list[UInt]:
        return [each.load() for each in self._identity]

    def _patched_word(self, patch: Patch) -> UInt:
        self.placeholders[patch] = [self.editor.placeholder()]
        return UInt(self.code, self.placeholders[patch][0], self.editor.uint)

    def _patched_region(self, patch: Patch) -> Region:
        editor, pair = self.editor, self.editor.uvec(2)
        halves = self.placeholders[patch] = [editor.placeholder(), editor.placeholder()]
        address = self.code.value(editor.constant(Op.ConstantComposite, pair, *halves), pair)
        return Region(self.memory, lambda: address)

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

    def _call_writer(self, site: Site, words: Sequence[UInt]) -> None:
        key = (len(words), site.kind.is_trap)
        if key not in self._writers:
            self._writers[key] = self._add_writer(*key)
        self._writers[key](self.number(site), *words)

    def _add_writer(self, value_words: int, is_trap: bool) -> Function:
        with self.code.function() as writer:
            site, *values = writer.words(1 + value_words)
            with self.code.when((self._traps_kept if is_trap else self._kept).load()):
                self._ring.write(self.number_in_run(site), values, is_trap, self._voting.at_sites)
        return writer

    def _add_epilogue(self) -> Function | None:
        code, module = self.code, self.editor.module
        epilogue = self._add_final_reports()
        for ending in module.all(*ENDINGS):
            with code.before(ending):
                if epilogue:
                    epilogue()
                if ending.opcode == Op.AbortKHR:
                    # The device is lost at once, and with it any store that is still on its way.
                    release = MemorySemantics.Release | MemorySemantics.UniformMemory
                    code.do(Op.MemoryBarrier, self.memory.scope, code.word(release))
                elif any(self._voting) and ending.opcode in _MAKE_HELPERS:
                    self._kept.store(False)
                    self._traps_kept.store(False)
        return epilogue

    def _add_final_reports(self) -> Function | None:
        if not (self._deferred or self.before_reports or self.at_end):
            return None
        with self.code.function() as epilogue:
            for add_code in self.before_reports:
                add_code()
            if self._deferred:
                write = partial(self._ring.write_fired, votes=self._voting.at_the_end)
                self._deferred.add_flush(self._traps_kept, write)()
            for add_code in self.at_end:
                add_code()
        return epilogue

    def _write_prologue(self, prologue: Prologue) -> None:
        code = self.code
        identity = prologue.identity(lambda value: self._whole_coordinate(prologue, value))
        *launch, sheet_start, sheet_slots, table_start, directory, low, high = (
            self._load_launch_words()
        )
        marker, is_wanted = _read_launch(*launch)
        in_group = is_wanted & self._is_in_group(prologue)
        if any(self._voting) and prologue.stage is Stage.FRAGMENT:
            in_group &= ~prologue.is_helper()
        kept = code.all([in_group, *_inside(identity, self._filters.only)])
        self._kept.store(kept)
        # What is wrong with a pixel may have been made in any stage before it.
        feeds_pixels = self._filters.names_pixels and prologue.stage in PRE_RASTERIZATION_STAGES
        self._traps_kept.store(in_group if feeds_pixels else kept)
        self._ring.stage.store(prologue.stage << ring.STAGE_SHIFT)
        for variable, value in zip(self._identity, identity, strict=True):
            variable.store(value)
        self._ring.marker.store(marker)
        self._deferred.clear()
        if prologue.stage is Stage.COMPUTE:
            # This is what tells a shader that hangs from a driver that is still compiling it.
            with code.when(code.all(axis == 0 for axis in identity) & (marker != 0)):
                self._ring.host_counters.running.store(marker)
        sheet, table = [sheet_start, sheet_slots], [table_start, directory]
        start = Start(
            prologue,
            self._filters,
            is_wanted,
            self._traps_kept,
            [low, high],
            identity,
            marker,
            sheet,
            table,
        )
        for add_code in self.at_start:
            add_code(start)

    def _load_launch_words(self) -> list[UInt]:
        """Returns those of `LaunchWords`, and then the two of the workspace's address."""
        start, end = Counters.banks.offset, Counters.banks.offset + ring.LaunchBank.spare.offset
        quads = (
            self._launch_counters.load_quad(e // QUAD_BYTES) for e in range(start, end, QUAD_BYTES)
        )
        return [word for quad in quads for word in quad][: (end - start) // ring.WORD_BYTES]

    def _is_in_group(self, prologue: Prologue) -> Bool:
        group = self._filters.group
        if group and prologue.stage in WORKGROUP_STAGES:
            return self.code.all(_inside(prologue.load(BuiltIn.WorkgroupId), group))
        return self.code.boolean(not group)

    def _whole_coordinate(self, prologue: Prologue, value: Value) -> UInt:
        code, editor = self.code, self.editor
        if prologue.stage is Stage.TESSELLATION_EVALUATION:
            scaled = code.op(Op.FMul, value.type, value, editor.f32(TESSELLATION_SCALE))
            value = code.op(Op.FAdd, value.type, scaled, editor.f32(0.5))
        return code.uint(Op.ConvertFToU, value)


def _read_launch(
    base: UInt, offset: UInt, ordinal: UInt, mask: UInt, first_kept: UInt, not_span: UInt
) -> tuple[UInt, Bool]:
    """Returns the launch's marker, and whether its reports are wanted. See `LaunchWords`.

    The code is the same whatever the options are, so that a driver's cache serves them all.
    """
    marker = (base + offset + ordinal) & mask
    number = marker & ring.LAST_NUMBER
    is_in_span = number - first_kept <= ~not_span
    return marker, (number != 0).select(is_in_span, first_kept != ring.NONE_KEPT)


def _inside(values: Sequence[UInt], box: Box) -> list[Bool]:
    return [
        value - low <= high - low
        for value, (low, high) in zip(values, box, strict=False)
        if (low, high) != ANY
    ]
