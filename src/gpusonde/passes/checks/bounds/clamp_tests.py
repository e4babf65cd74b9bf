"""Tests each index as it was before a WebGPU compiler clamped it.

The access is left as it is, since WebGPU defines it. So a read counts only if its value is used.
"""

from collections.abc import Sequence

from gpusonde.passes.checks.bounds.clamps import COMPONENT_ACCESSES, Clamp, Clamps
from gpusonde.passes.checks.bounds.limits import Limit, index_limit, number_limit, size_limit
from gpusonde.passes.checks.bounds.reports import BoundsReports
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.texels import TEXEL_ACCESSES
from gpusonde.passes.device.words import all_words, index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import ImageOperands, Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value

_NOUNS = {ImageOperands.Lod: "level", ImageOperands.Sample: "sample"}


class ClampTests:
    def __init__(self, shader: Shader, emitter: Emitter, clamps: Clamps) -> None:
        self._shader = shader
        self._code = emitter.code
        self._clamps = clamps
        self._reports = BoundsReports(shader, emitter)

    def test(self, instruction: Instruction, accesses: Sequence[Access]) -> None:
        """Call it with the code before the instruction."""
        if not self._clamps:
            return
        if instruction.opcode in TEXEL_ACCESSES:
            self._test_texel(instruction)
        elif instruction.opcode in COMPONENT_ACCESSES:
            self._test_component(instruction)
        elif instruction.opcode == Op.FunctionCall and self._clamps.chooses_column(instruction):
            self._test_column(instruction)
        for access in accesses:
            self._test_path(access)

    def _test_path(self, access: Access) -> None:
        instruction, mode, path = access
        limits = []
        for place, clamp in self._clamps.of_path(path).items():
            text = self._shader.place_format(path._replace(steps=path.steps[: place + 1]), [place])
            limits.append(self._index_limit(clamp, f"{mode.verb} {text}"))
        is_read = instruction.opcode == Op.Load and path.storage != StorageClass.UniformConstant
        name = self._shader.place_format(path) if is_read and limits else ""
        self._report(instruction, limits, path.pointer, name)

    def _test_component(self, access: Instruction) -> None:
        if not (clamp := self._clamps.of_component(access)):
            return
        is_read = access.opcode == Op.VectorExtractDynamic
        text = f"{'read' if is_read else 'wrote'} component %_ of a vector"
        limits = [self._index_limit(clamp, text)]
        self._report(access, limits, access.inputs[0], "a vector" if is_read else "")

    def _test_column(self, call: Instruction) -> None:
        matrix, index = call.arguments
        columns = self._code.word(self._shader.module.declaration_of(matrix).part_count)
        limit = index_limit(self._code.value(index), columns, "read column %_ of a matrix")
        self._report(call, [limit], matrix, "a matrix")

    def _test_texel(self, access: Instruction) -> None:
        code, shader, limits = self._code, self._shader, []
        name = shader.names.name(shader.pointers.origin(access.image)).replace("%", "%%")
        name = name or "an image"
        for operand, noun in _NOUNS.items():
            if clamp := self._clamps.of_operand(access, operand):
                wanted, text = index_word(code.value(clamp.wanted)), f"read {noun} %_ of {name}"
                limit = number_limit(wanted, self._length(clamp), text)
                limits.append(self._as_changed(limit, [clamp]))
        if clamps := self._clamps.of_coordinates(access):
            place = all_words(code.value(each.wanted) for each in clamps)
            sizes = [last + 1 for last in all_words(code.value(each.last) for each in clamps)]
            limits.append(self._as_changed(size_limit(place, sizes, "read", name), clamps))
        self._report(access, limits, access.image, name, is_texel=True)

    def _index_limit(self, clamp: Clamp, text: str) -> Limit:
        return self._as_changed(index_limit(self._shown(clamp), self._length(clamp), text), [clamp])

    def _shown(self, clamp: Clamp) -> Value:
        """Tint makes an index unsigned, and -1 says more than 4294967295."""
        module = self._shader.module
        made = module.values[clamp.wanted]
        if made.opcode == Op.Bitcast and module.declaration_of(made.inputs[0]).opcode == Op.TypeInt:
            return self._code.value(made.inputs[0])
        return self._code.value(clamp.wanted)

    def _length(self, clamp: Clamp) -> UInt:
        return index_word(self._code.value(clamp.last)) + 1

    def _as_changed(self, limit: Limit, clamps: Sequence[Clamp]) -> Limit:
        """Makes it fail just where a clamp changes its index.

        With a length of 0, as of a bad descriptor, none does, and the other tests report that.
        """
        code = self._code
        before = all_words(code.value(each.wanted) for each in clamps)
        after = all_words(code.value(each.result) for each in clamps)
        holds = code.all(own == other for own, other in zip(before, after, strict=True))
        return limit._replace(holds=holds)

    def _report(
        self, at: Instruction, limits: list[Limit], through: int, read: str, is_texel: bool = False
    ) -> None:
        """`read` names what a read takes its value from. It is empty for any other access."""
        compiler = self._clamps.compiler
        limits = [e._replace(format=f"{e.format}, so {compiler} clamped it") for e in limits]
        if read:
            note = f"{read} was read with an index that {compiler} clamped"
            self._reports.add_where_needed(at, limits, through, note, is_texel)
        else:
            self._reports.add(at, limits, through)
