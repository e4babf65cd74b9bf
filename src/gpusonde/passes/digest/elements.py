"""Takes a value apart into the elements that it has in memory, each as its bits."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gpusonde.events.targets import ELEMENTS, Element
from gpusonde.passes.device.small_types import is_only_stored
from gpusonde.passes.device.words import is_ieee, to_words
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Decoration, Glsl, MemoryAccess, Op
from gpusonde.spirv.ir.values import UInt, Value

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
Bits = list[UInt]


class Run(NamedTuple):
    """Elements of one type that lie side by side."""

    element: Element
    values: list[Bits]
    offset: int = 0  # in bytes, from the start of the value


def element_of(module: Module, type_id: int) -> Element | None:
    """Returns the element of a scalar or a vector of numbers, and None for another type."""
    kind = module.types[type_id]
    if kind.opcode == Op.TypeVector:
        return element_of(module, kind.part_type)
    if kind.opcode == Op.TypeInt:
        return ELEMENTS[f"int{kind.width}" if kind.is_signed else f"uint{kind.width}"]
    if kind.opcode != Op.TypeFloat:
        return None
    return ELEMENTS["bfloat16" if kind.width == 16 and not is_ieee(kind) else f"float{kind.width}"]


def declared_run(value: Value) -> Run:
    """Returns a scalar or a vector, in the type that the module gives it."""
    element = element_of(value.code.module, value.type)
    if element is None:
        raise UncoveredError("their values are of a type that gpusonde does not know")
    words = _half_bits(value) if element.name == "float16" else to_words(value)
    return run_of_words(element, words)


def run_of_words(element: Element, words: list[UInt]) -> Run:
    size = element.words
    return Run(element, [words[start : start + size] for start in range(0, len(words), size)])


def _half_bits(value: Value) -> list[UInt]:
    """A driver may cancel the widening of a half against the narrowing that made it."""
    code, editor, kind = value.code, value.code.editor, value.code.module.types[value.type]
    if Capability.Float16 not in code.module.capabilities:
        floats = [code.op(Op.Bitcast, editor.float32(), each) for each in to_words(value)]
        pairs = [code.vector([each, each]) for each in floats]
        return [code.uint(Op.ExtInst, editor.glsl, Glsl.PackHalf2x16, e) & 0xFFFF for e in pairs]
    halves = [value]
    if kind.opcode == Op.TypeVector:
        halves = [value.part(index, kind.part_type) for index in range(kind.part_count)]
    return [code.uint(Op.Bitcast, code.vector([each, each])) & 0xFFFF for each in halves]


def runs_of(value: Value, layout: Layout) -> list[Run]:
    """Returns all the elements of a value of any type."""
    runs = list(islice(_runs(value, layout, 0), _MOST_RUNS + 1))
    if len(runs) > _MOST_RUNS:
        raise UncoveredError(f"each moves a value of over {_MOST_RUNS} parts at once")
    return runs


def _runs(value: Value, layout: Layout, offset: int) -> Iterator[Run]:
    module = value.code.module
    opcode = module.types[layout.type_id].opcode
    if opcode == Op.TypePointer:
        # An address differs from run to run.
        return
    if opcode in (Op.TypeStruct, Op.TypeArray, Op.TypeMatrix):
        is_small_matrix = opcode == Op.TypeMatrix and is_only_stored(module, layout.type_id)
        columns = _reloaded_columns(value) if is_small_matrix else []
        for index, (distance, part) in enumerate(_parts(module, layout)):
            piece = columns[index] if columns else value.part(index, part.type_id)
            yield from _runs(piece, part, offset + distance)
        return
    run = declared_run(value)
    packed = _packed_elements(module, value.id, run)
    if not layout.component_stride and len(set(packed)) == 1:
        yield _unpacked(run, packed[0])._replace(offset=offset)
        return
    stride = layout.component_stride or run.element.size
    for index, (bits, element) in enumerate(zip(run.values, packed, strict=True)):
        own = _unpacked(run._replace(values=[bits]), element)
        yield own._replace(offset=offset + index * stride)


def _parts(module: Module, layout: Layout) -> Iterator[tuple[int, Layout]]:
    """Yields the offset and the layout of each part of a struct, an array or a matrix."""
    kind, layouts = module.types[layout.type_id], Layouts.of(module)
    if kind.opcode == Op.TypeStruct:
        yield from (layouts.member(kind.result, index) for index in range(len(kind.member_types)))
        return
    length = module.known_constant(kind.length) if kind.opcode == Op.TypeArray else kind.part_count
    if length is None:
        raise UncoveredError("each moves a whole array whose length is specialised")
    stride, part = layouts.element(layout)
    yield from ((index * stride, part) for index in range(length))


def _reloaded_columns(matrix: Value) -> list[Value]:
    """Returns the columns of a matrix that may not be taken apart, loaded again beside it."""
    code, module = matrix.code, matrix.code.module
    load = module.values[matrix.id]
    while load.opcode == Op.CopyObject:
        load = module.values[load.operand]
    if load.opcode != Op.Load:
        raise UncoveredError("gpusonde cannot take their matrix of 16-bit floats apart")
    pointer, *access = load.inputs
    if not module.pointee(module.type_of(pointer)):
        raise UncoveredError("their matrix of 16-bit floats comes through an untyped pointer")
    if access and access[0] & MemoryAccess.Aligned:
        # A column is only sure to be aligned as its components are.
        access[1] = 2
    kind, columns = module.types[load.result_type], []
    pointer_type = code.editor.pointer(module.declaration_of(pointer).storage_class, kind.part_type)
    with code.before(load):
        for index in range(kind.part_count):
            chain = code.op(Op.AccessChain, pointer_type, pointer, code.word(index))
            if Decoration.NonUniform in Decorations.of(module).on(pointer):
                code.editor.decorate(chain.id, Decoration.NonUniform)
            columns.append(code.op(Op.Load, kind.part_type, chain, *access))
    return columns


def _packed_elements(module: Module, value: int, run: Run) -> list[Element]:
    """Returns what each component really holds, since compilers store other types as words."""
    definition = module.values.get(value)
    if definition and definition.opcode == Op.CompositeConstruct:
        parts = definition.constituents
        if len(parts) == len(run.values):
            return [_packed_element(module, each, run.element) for each in parts]
    return [_packed_element(module, value, run.element)] * len(run.values)


def _packed_element(module: Module, value: int, declared: Element) -> Element:
    definition = module.values.get(value)
    if definition is None or declared.is_float:
        return declared
    if definition.opcode == Op.ExtInst and module.is_glsl(definition):
        return ELEMENTS[_PACKED.get(definition.extended_opcode, declared.name)]
    if definition.opcode != Op.Bitcast:
        return declared
    source = element_of(module, module.type_of(definition.operand))
    # The words of a bfloat16 or a float8 are those of a float, and not the ones in memory.
    if not source or source.name != source.dtype:
        return declared
    is_float_in_word = source.is_float and source.size == declared.size
    return source if is_float_in_word or source.size < min(declared.size, 4) else declared


def _unpacked(run: Run, element: Element) -> Run:
    if element.size == run.element.size:
        return run._replace(element=element)
    code, width = run.values[0][0].code, 8 * element.size
    values = [
        [code.uint(Op.BitFieldUExtract, word, code.word(start), code.word(width))]
        for bits in run.values
        for word in bits
        for start in range(0, min(8 * run.element.size, 32), width)
    ]
    return Run(element, values)
