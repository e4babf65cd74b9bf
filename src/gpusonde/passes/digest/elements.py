"""Takes a value apart into the elements that it has in memory, each as its bits."""

from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.events.targets import ELEMENTS, Element
from gpusonde.passes.device.offsets import Layout, Layouts
from gpusonde.passes.device.words import to_words
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.small_types import is_limited, matrix_columns
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Glsl, Op

# Each costs some thirty instructions.
_MOST_RUNS = 256
_PACKED = {
    Glsl.PackHalf2x16: "float16",
    Glsl.PackSnorm2x16: "int16",
    Glsl.PackUnorm2x16: "uint16",
    Glsl.PackSnorm4x8: "int8",
    Glsl.PackUnorm4x8: "uint8",
}
# One element's words, low first. A small one fills the low bits.
Bits = list[int]


class Run(NamedTuple):
    """Elements of one type that lie side by side."""

    element: Element
    values: list[Bits]
    offset: int = 0  # in bytes, from the start of the value


def element_of(module: Module, type_id: int) -> Element | None:
    """Of a scalar or a vector of numbers."""
    declaration = module.types[type_id]
    if declaration.opcode == Op.TypeVector:
        return element_of(module, declaration.operands[1])
    if declaration.opcode == Op.TypeInt:
        _, width, is_signed = declaration.operands
        return ELEMENTS[f"int{width}" if is_signed else f"uint{width}"]
    if declaration.opcode != Op.TypeFloat:
        return None
    _, width, *encoding = declaration.operands
    return ELEMENTS["bfloat16" if encoding and width == 16 else f"float{width}"]


def declared_run(code: Code, value: int, type_id: int) -> Run:
    """A scalar or a vector, in the type that the module gives it."""
    element = element_of(code.editor.module, type_id)
    if element is None:
        raise UncoveredError("their values are of a type that gpusonde does not know")
    if element.name == "float16":
        return Run(element, [[each] for each in _half_bits(code, value, type_id)])
    words, size = to_words(code, value, type_id), element.words
    return Run(element, [words[start : start + size] for start in range(0, len(words), size)])


def _half_bits(code: Code, value: int, type_id: int) -> list[int]:
    """A driver may cancel the widening of a half against the narrowing that made it."""
    editor, declaration = code.editor, code.editor.module.types[type_id]
    if Capability.Float16 not in editor.module.capabilities:
        floats = [
            code.value(Op.Bitcast, editor.float32(), e) for e in to_words(code, value, type_id)
        ]
        pairs = [code.splat(each, editor.float32(), 2) for each in floats]
        words = [code.uint(Op.ExtInst, editor.glsl, Glsl.PackHalf2x16, each) for each in pairs]
    else:
        half, halves = type_id, [value]
        if declaration.opcode == Op.TypeVector:
            _, half, size = declaration.operands
            halves = [code.value(Op.CompositeExtract, half, value, at) for at in range(size)]
        words = [code.uint(Op.Bitcast, code.splat(each, half, 2)) for each in halves]
    return [code.by(Op.BitwiseAnd, each, 0xFFFF) for each in words]


class Elements:
    def __init__(self, module: Module, layouts: Layouts) -> None:
        self._module = module
        self._layouts = layouts

    def runs(self, code: Code, value: int, layout: Layout) -> list[Run]:
        runs = []
        for run in self._runs(code, value, layout, 0):
            runs.append(run)
            if len(runs) > _MOST_RUNS:
                raise UncoveredError(f"each moves a value of over {_MOST_RUNS} parts at once")
        return runs

    def _runs(self, code: Code, value: int, layout: Layout, offset: int) -> Iterator[Run]:
        declaration = self._module.types[layout.type_id]
        if declaration.opcode == Op.TypePointer:
            # An address differs from run to run.
            return
        if declaration.opcode == Op.TypeMatrix and is_limited(self._module, layout.type_id):
            columns = matrix_columns(code, value)
            for column, (distance, part) in zip(columns, self._parts(layout), strict=True):
                yield from self._runs(code, column, part, offset + distance)
            return
        if declaration.opcode in (Op.TypeStruct, Op.TypeArray, Op.TypeMatrix):
            for index, (distance, part) in enumerate(self._parts(layout)):
                piece = code.value(Op.CompositeExtract, part.type_id, value, index)
                yield from self._runs(code, piece, part, offset + distance)
            return
        run = declared_run(code, value, layout.type_id)
        packed = self._packed_elements(value, run)
        if not layout.component_stride and len(set(packed)) == 1:
            yield _unpacked(code, run, packed[0])._replace(offset=offset)
            return
        stride = layout.component_stride or run.element.size
        for index, (bits, element) in enumerate(zip(run.values, packed, strict=True)):
            own = _unpacked(code, run._replace(values=[bits]), element)
            yield own._replace(offset=offset + index * stride)

    def _parts(self, layout: Layout) -> Iterator[tuple[int, Layout]]:
        declaration = self._module.types[layout.type_id]
        if declaration.opcode == Op.TypeStruct:
            for index in range(len(declaration.operands) - 1):
                yield self._layouts.member(layout.type_id, index)
            return
        length: int | None = declaration.operands[2]
        if declaration.opcode == Op.TypeArray:
            length = self._module.known_constant(declaration.operands[2])
        if length is None:
            raise UncoveredError("each moves a whole array whose length is specialised")
        stride, part = self._layouts.element(layout)
        yield from ((index * stride, part) for index in range(length))

    def _packed_elements(self, value: int, run: Run) -> list[Element]:
        """What each component really holds. Compilers store floats and small values as words."""
        definition = self._module.values.get(value)
        if definition and definition.opcode == Op.CompositeConstruct:
            parts = definition.operands[2:]
            if len(parts) == len(run.values):
                return [self._packed_element(each, run.element) for each in parts]
        return [self._packed_element(value, run.element)] * len(run.values)

    def _packed_element(self, value: int, declared: Element) -> Element:
        module, definition = self._module, self._module.values.get(value)
        if definition is None or declared.is_float:
            return declared
        operands = definition.operands
        if definition.opcode == Op.ExtInst and module.is_glsl(definition):
            return ELEMENTS[_PACKED.get(operands[3], declared.name)]
        if definition.opcode != Op.Bitcast:
            return declared
        source = element_of(module, module.type_of(operands[2]))
        # The words of a bfloat16 or a float8 are those of a float, and not the ones in memory.
        if not source or source.name != source.dtype:
            return declared
        is_float_in_word = source.is_float and source.size == declared.size
        return source if is_float_in_word or source.size < min(declared.size, 4) else declared


def _unpacked(code: Code, run: Run, element: Element) -> Run:
    if element.size == run.element.size:
        return run._replace(element=element)
    u32, width = code.editor.u32, 8 * element.size
    values = [
        [code.uint(Op.BitFieldUExtract, word, u32(start), u32(width))]
        for bits in run.values
        for word in bits
        for start in range(0, min(8 * run.element.size, 32), width)
    ]
    return Run(element, values)
