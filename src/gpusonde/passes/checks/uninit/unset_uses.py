"""The uses at which an unset value is a bug, and the code that reports them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.bindings import Bindings
from gpusonde.passes.checks.uninit.mark_flow import MarkFlow
from gpusonde.passes.checks.uninit.stored_components import (
    Attachments,
    Counted,
    coordinate_size,
    first_components,
    texel_components,
)
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.marks import ORIGINS, UNSURE, joined, when_set
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.device.unset_origins import UnsetOrigins, written_value
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PhysicalStorageBuffer)


class Use(NamedTuple):
    value: int
    text: str  # a format, which says what the value does
    through: int = 0  # the pointer or the image that it goes to
    # If only some components count, this adds the code that says which.
    counted: Callable[[Code], Counted] | None = None


class UnsetUses:
    def __init__(
        self, shader: Shader, emitter: Emitter, origins: UnsetOrigins, flow: MarkFlow
    ) -> None:
        module = shader.module
        self._shader = shader
        self._emitter = emitter
        self._origins = origins
        self._flow = flow
        self._bindings = Bindings(module)
        self._attachments = Attachments(emitter.editor)
        self.by_instruction: defaultdict[Instruction, list[Use]] = defaultdict(list)
        choosing = {choice.branch for choice in origins.choices}
        for each in module.all(Op.BranchConditional) + module.all(Op.Switch):
            if each not in choosing:
                self.by_instruction[each].append(Use(each.operands[0], "decides a branch"))
        for each in module.all(Op.ImageWrite):
            self._add_image_write(each)
        for access in shader.accesses.all:
            self._add_access(access)

    @property
    def may_be_unset(self) -> bool:
        return any(
            self._origins.bits[e.value] for uses in self.by_instruction.values() for e in uses
        )

    def _add_image_write(self, write: Instruction) -> None:
        image, coordinate, texel = write.operands[:3]
        axes = coordinate_size(self._shader.module, write, image)
        self.by_instruction[write] += [
            Use(
                coordinate,
                "chooses a texel",
                image,
                lambda code: first_components(code.editor, axes),
            ),
            Use(
                texel,
                "is stored to an image",
                image,
                lambda code: texel_components(code.editor, image),
            ),
        ]

    def _add_access(self, access: Access) -> None:
        instruction, mode, path = access
        module, uses = self._shader.module, []
        name = self._shader.accesses.text(path)
        for step in path.steps:
            if module.known_constant(step.index) is None:
                uses.append(Use(step.index, f"is an index of {name}", path.pointer))
        if path.storage == StorageClass.PhysicalStorageBuffer:
            uses.append(Use(path.variable, "is used as a device address"))
        is_output = path.storage in (StorageClass.Output, StorageClass.Image)
        leaves = mode.writes and (is_output or path.storage in _BUFFERS)
        if leaves and (value := written_value(instruction)):
            counted = None
            if path.storage == StorageClass.Output and self._attachments.has(path):
                counted = partial(self._attachments.components, path=path)
            uses.append(Use(value, f"is stored to {name}", path.pointer, counted))
        if uses:
            self.by_instruction[instruction] += uses

    def test(self, instruction: Instruction) -> None:
        """Call it once the marks of all earlier values are known."""
        uses = [e for e in self.by_instruction.get(instruction, ()) if self._origins.bits[e.value]]
        if not uses:
            return
        editor = self._emitter.editor
        code = Code(editor)
        for use in uses:
            with Function(editor, [editor.uint] * 2) as report:
                words = report.parameters
                with report.when(report.is_set(joined(report, words))):
                    self._emitter.defer(report, self._reports(report, instruction, use, *words))
            code.call(report.id, *self._words(code, use))
        end = self._shader.blocks.exit_of(instruction)
        code.editor.insert_before(end if end.index < instruction.index else instruction, code.words)

    def _words(self, code: Code, use: Use) -> tuple[int, int]:
        """Returns the mark of the components that count, and that of those that may."""
        if not use.counted:
            return self._flow.any(code, use.value), code.editor.u32(0)
        used, unused = use.counted(code)
        undecided = code.uint(Op.Not, joined(code, [used, unused]))
        words = self._flow.words(code, use.value)

        def among(mask: int) -> int:
            bits = (code.by(Op.BitwiseAnd, mask, 1 << at) for at in range(len(words)))
            return joined(code, list(map(partial(when_set, code), bits, words)))

        return among(used), among(undecided)

    def _reports(
        self, code: Code, at: Instruction, use: Use, origins: int, undecided: int
    ) -> list[Report]:
        binding, reports = self._bindings.behind(use.through) if use.through else None, []
        for name, bits in self._named_bits(use.value).items():
            text = f"unset value from {name.replace('%', '%%')} {use.text}"
            site = replace(self._shader.site(UNINIT, at, text, ()), binding=binding)
            reports.append(Report(code.is_set(code.by(Op.BitwiseAnd, origins, bits)), site, []))
        gaps = {}
        if self._origins.may_be_unsure(use.value):
            gaps[f"a value {use.text}, which comes from something partly unset"] = code.by(
                Op.BitwiseAnd, origins, UNSURE
            )
        if use.counted:
            gaps[f"an unset component {use.text}, which is not known to have that component"] = (
                undecided
            )
        is_found = code.is_set(code.by(Op.BitwiseAnd, origins, ORIGINS))
        for reason, word in gaps.items():
            is_gap = code.all([code.is_set(word), code.negated(is_found)])
            reports.append(Report(is_gap, gap_at(self._shader, UNINIT, at, reason), []))
        return reports

    def _named_bits(self, value: int) -> dict[str, int]:
        names_by_bit: defaultdict[int, dict[str, None]] = defaultdict(dict)
        for origin in self._origins.within(value):
            names_by_bit[self._origins.own_bit(origin)][self._name(origin)] = None
        bits: defaultdict[str, int] = defaultdict(int)
        for bit, names in names_by_bit.items():
            bits[" or ".join(names)] |= bit
        return bits

    def _name(self, origin: int) -> str:
        definition = self._shader.module.values[origin]
        if name := self._shader.names.name(origin) or self._optimised_names.get(origin):
            return f"`{name}`"
        if definition.opcode == Op.Undef:
            return "a variable that was optimised away"
        sorts = {StorageClass.Workgroup: "shared", StorageClass.Private: "private"}
        # The decompiler's name for it.
        return f"the {sorts.get(definition.operands[2], 'local')} variable `_{origin}`"

    @cached_property
    def _optimised_names(self) -> dict[int, str]:
        """Variables of one type share an undefined value, so each that it reaches is named."""
        module = self._shader.module
        names: defaultdict[int, dict[str, None]] = defaultdict(dict)
        for assignment in self._shader.names.assignments:
            definition = module.values[assignment.value]
            for value in (
                definition.operands[2::2] if definition.opcode == Op.Phi else [assignment.value]
            ):
                if module.values[value].opcode == Op.Undef:
                    names[value][assignment.name] = None
        return {value: "` or `".join(each) for value, each in names.items()}
