"""The uses at which an unset value is a bug, and the code that reports them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.checks.uninit.buffer_marks import BufferMarks
from gpusonde.passes.checks.uninit.padding import PaddedReads
from gpusonde.passes.checks.uninit.unset_taint import UnsetTaint
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.marks.mark_flow import MarkFlow
from gpusonde.passes.device.marks.marks import ALL_BITS, ORIGINS, UNSURE, if_nonzero, joined
from gpusonde.passes.device.marks.stored_components import (
    Attachments,
    ComponentMasks,
    coordinate_size,
    first_components,
    texel_components,
)
from gpusonde.passes.device.marks.taint import written_value
from gpusonde.passes.device.marks.tile_marks import TileMark
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import BUFFERS, Access, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.tensors import tensor_accesses
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Word

# What is stored there leaves the shader.
_OUTSIDE = (*BUFFERS, StorageClass.Output, StorageClass.Image)
# These set a word, or some bits of it, whatever it held.
_WITHOUT_OLD_VALUE = (Op.AtomicStore, Op.AtomicExchange, Op.AtomicAnd, Op.AtomicOr)


class Use(NamedTuple):
    value: int
    text: str  # a format, which says what the value does
    through: int = 0  # the pointer or the image that it goes to
    # If only some components count, this adds the code that says which.
    components: Callable[[], ComponentMasks] | None = None
    # Whether it goes where marks are not followed. If it is unset there, that is a gap.
    is_lost: bool = False
    buffer_store: Access | None = None  # if it goes to a buffer, other than by an atomic
    padded: PaddedReads = PaddedReads()


class UnsetUses:
    def __init__(
        self,
        shader: Shader,
        emitter: Emitter,
        taint: UnsetTaint,
        flow: MarkFlow,
        buffers: BufferMarks,
    ) -> None:
        module = shader.module
        self._shader = shader
        self._emitter = emitter
        self._code = emitter.code
        self._taint = taint
        self._flow = flow
        self._buffers = buffers
        self._attachments = Attachments(emitter.code)
        self.count = 0
        # The others are known to be set, and need no code.
        self.tainted: dict[Instruction, list[Use]] = {}
        choosing = {choice.branch for choice in taint.choices}
        for each in module.all(Op.BranchConditional, Op.Switch):
            if each not in choosing:
                decider = each.selector if each.opcode == Op.Switch else each.condition
                self._add(each, Use(decider, "decides a branch"))
        for each in module.all(Op.ImageWrite):
            self._add_image_write(each)
        for access in shader.accesses.all:
            self._add_access(access)
        self._add_tensor_accesses()
        self._add_callbacks()

    def _add(self, instruction: Instruction, use: Use) -> None:
        self.count += 1
        origins = self._origins(use)
        if not origins:
            return
        if use.buffer_store:
            use = use._replace(padded=self._buffers.padding.watch(use.buffer_store, origins))
        self.tainted.setdefault(instruction, []).append(use)

    def _origins(self, use: Use) -> list[int]:
        """Returns those that are a finding, if they reach the use. A buffer's copy is none."""
        taint, judged = self._taint, self._taint.reads.judged
        origins = taint.origins_in(use.value)
        if not use.buffer_store:
            return origins
        return [e for e in origins if e not in judged or taint.may_be_changed(e, use.value)]

    def _add_image_write(self, write: Instruction) -> None:
        code, image = self._code, write.image
        axes = partial(first_components, code, coordinate_size(code.module, write, image))
        channels = partial(texel_components, code, image)
        self._add(write, Use(write.coordinate, "chooses a texel", image, axes))
        self._add(write, Use(write.texel, "is stored to an image", image, channels))

    def _add_access(self, access: Access) -> None:
        instruction, _, path = access
        name = partial(self._shader.place_format, path)  # most accesses need none
        for step in path.steps:
            if self._shader.module.known_constant(step.index) is None:
                self._add(instruction, Use(step.index, f"is an index of {name()}", path.pointer))
        if path.storage == StorageClass.PhysicalStorageBuffer:
            self._add(instruction, Use(path.variable, "is used as a device address"))
        if path.storage in _OUTSIDE and (value := written_value(access)):
            components = None
            if path.storage == StorageClass.Output and self._attachments.has(path):
                components = partial(self._attachments.components, path)
            use = Use(value, f"is stored to {name()}", path.pointer, components)
            is_plain = access.mode is Mode.WRITE and path.storage in BUFFERS
            self._add(instruction, use._replace(buffer_store=access if is_plain else None))
        is_update = access.mode is Mode.ATOMIC and instruction.opcode not in _WITHOUT_OLD_VALUE
        if is_update and instruction.result in self._taint.reads.judged:
            self._add(instruction, Use(instruction.result, "is updated by an atomic", path.pointer))

    def _add_tensor_accesses(self) -> None:
        for access in tensor_accesses(self._shader.module):
            path, at = self._shader.pointers.path(access.pointer), access.instruction
            name = self._shader.place_format(path)
            self._add_access(Access(at, Mode.READ, path))
            for value in filter(None, (access.layout, access.view)):
                self._add(at, Use(value, f"addresses a tensor in {name}", path.pointer))
            if access.is_store and path.storage in _OUTSIDE:
                self._add(at, Use(access.object, f"is stored to {name}", path.pointer))

    def _add_callbacks(self) -> None:
        """Marks follow neither the elements into a callback, nor its result out of it."""
        module, calls = self._shader.module, Calls.of(self._shader.module)
        for each in module.all(Op.ReturnValue) if calls.callbacks else ():
            if calls.function_of(each) in calls.callbacks:
                text = "is returned as an element of a cooperative matrix"
                self._add(each, Use(each.value, text, is_lost=True))
        for each in module.all(Op.CooperativeMatrixPerElementOpNV, Op.CooperativeMatrixReduceNV):
            for value in used_values(module, each):
                self._add(each, Use(value, "goes to a cooperative matrix's callback", is_lost=True))

    def test(self, instruction: Instruction) -> None:
        """Call it once the marks of all earlier values are known."""
        if instruction not in self.tainted:
            return
        code, end = self._code, self._shader.blocks.exit_of(instruction)
        start = end if end.index < instruction.index else instruction
        for use in self.tainted[instruction]:
            is_own_result = self._shader.module.values[use.value] is instruction
            with code.after(instruction) if is_own_result else code.before(start):
                if use.padded.by_component:
                    self._buffers.padding.note_store(self._flow.words(use.value))
                with code.function() as report:
                    mark, undecided = report.words(2)
                    with code.when((mark | undecided) != 0):
                        self._emitter.defer(*self._reports(instruction, use, mark, undecided))
                report(*self._words(instruction, use))

    def _words(self, at: Instruction, use: Use) -> tuple[UInt, Word]:
        """Returns the mark of the components that count, and that of those that may."""
        module = self._shader.module
        is_tile = module.declaration_of(use.value).opcode == Op.TypeCooperativeMatrixKHR
        if is_tile and at.opcode == Op.CooperativeMatrixStoreTensorNV:
            # The layout may discard just those rows or columns that are unset.
            tile = TileMark.of(self._flow.of(use.value)).settled()
            return tile.word_of(tile.rows == ALL_BITS, tile.word != 0), 0
        if not use.components:
            return self._flow.any(use.value), 0
        used, unused = use.components()
        words = self._flow.words(use.value)

        def among(mask: UInt) -> UInt:
            return joined(if_nonzero(mask & 1 << at, word) for at, word in enumerate(words))

        return among(used), among(~(used | unused))

    def _reports(self, at: Instruction, use: Use, mark: UInt, undecided: UInt) -> list[Report]:
        shader, reports = self._shader, []
        if use.is_lost:
            return [Report(mark != 0, gap_at(shader, UNINIT, at, f"an unset value {use.text}"))]
        binding = shader.pointers.binding(use.through) if use.through else None
        origins, group_of = self._origins(use), self._taint.reads.group_of
        padding = self._buffers.padding
        for name, bits in self._named_bits(origins).items():
            text = f"unset value from {name.replace('%', '%%')} {use.text}"
            site = replace(shader.site(UNINIT, at, text, ()), binding=binding)
            named = [each for each in origins if self._taint.mark_bit(each) & bits]
            if all(shader.pointers.storage(each) == StorageClass.Workgroup for each in named):
                site = replace(site, memory="shared")
            group, *others = {group_of.get(each) for each in named}
            words: list[UInt] = []
            if group is not None and not others:
                site, words = self._buffers.located(site, group)
            is_unset = (mark & bits) != 0
            if use.padded.all.issuperset(named):
                is_unset &= ~padding.is_in_place(use.padded, named)
            reports.append(Report(is_unset, site, words))
        gaps = {}
        if not group_of.keys().isdisjoint(origins):
            source = "something partly unset, or from one word of a buffer that may be unwritten"
            unsure = mark & UNSURE
            if use.padded.all:
                unsure = padding.is_in_place(use.padded, use.padded.all).select(0, unsure)
            gaps[f"a value {use.text}, which comes from {source}"] = unsure
        elif self._taint.may_be_unsure(use.value):
            gaps[f"a value {use.text}, which comes from something partly unset"] = mark & UNSURE
        if use.components:
            reason = f"an unset component {use.text}, which is not known to have that component"
            gaps[reason] = undecided
        is_found = (mark & ORIGINS) != 0
        for reason, word in gaps.items():
            reports.append(Report((word != 0) & ~is_found, gap_at(shader, UNINIT, at, reason)))
        return reports

    def _named_bits(self, origins: list[int]) -> dict[str, int]:
        names_by_bit: defaultdict[int, dict[str, None]] = defaultdict(dict)
        for origin in origins:
            names_by_bit[self._taint.mark_bit(origin)][self._name(origin)] = None
        bits: defaultdict[str, int] = defaultdict(int)
        for bit, names in names_by_bit.items():
            bits[" or ".join(names)] |= bit
        return bits

    def _name(self, origin: int) -> str:
        if origin in self._taint.reads.group_of:
            return self._taint.reads.names[self._taint.reads.group_of[origin]]
        definition = self._shader.module.values[origin]
        if name := self._shader.names.name(origin) or self._optimised_names.get(origin):
            return f"`{name}`"
        if definition.opcode == Op.Undef:
            return "a variable that was optimised away"
        sorts = {StorageClass.Workgroup: "shared", StorageClass.Private: "private"}
        # The decompiler's name for it.
        return f"the {sorts.get(definition.storage_class, 'local')} variable `_{origin}`"

    @cached_property
    def _optimised_names(self) -> dict[int, str]:
        """Variables of one type share an undefined value, so each that it reaches is named."""
        module = self._shader.module
        names: defaultdict[int, dict[str, None]] = defaultdict(dict)
        for assignment in self._shader.names.assignments:
            definition = module.values[assignment.value]
            is_phi = definition.opcode == Op.Phi
            for value in used_values(module, definition) if is_phi else [assignment.value]:
                if module.values[value].opcode == Op.Undef:
                    names[value][assignment.name] = None
        return {value: "` or `".join(each) for value, each in names.items()}
