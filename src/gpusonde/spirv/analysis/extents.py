"""The bytes of a buffer that a value takes up, without its padding."""

from collections.abc import Collection, Iterable, Iterator

from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op

Spans = tuple[tuple[int, int], ...]


def part_of(layouts: Layouts, layout: Layout, index: int) -> tuple[int, Layout]:
    """Returns the offset and the layout of a member, an element or a component."""
    if layouts.module.types[layout.type_id].opcode == Op.TypeStruct:
        return layouts.member(layout.type_id, index)
    stride, element = layouts.element(layout)
    return index * stride, element


def scalars_of(layouts: Layouts, layout: Layout, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yields the offset and the size of each scalar. An array of unknown length has none."""
    module = layouts.module
    kind = module.types[layout.type_id]
    if kind.opcode == Op.TypeStruct:
        count = len(kind.member_types)
    elif kind.opcode == Op.TypeArray:
        count = module.known_constant(kind.length) or 0
    elif kind.opcode in (Op.TypeVector, Op.TypeMatrix):
        count = kind.part_count
    else:
        yield start, layouts.size(layout.type_id)
        return
    for index in range(count):
        offset, own = part_of(layouts, layout, index)
        yield from scalars_of(layouts, own, start + offset)


def has_fixed_size(module: Module, type_id: int) -> bool:
    kind = module.types[type_id]
    if kind.opcode == Op.TypeStruct:
        return all(has_fixed_size(module, each) for each in kind.member_types)
    if kind.opcode == Op.TypeArray:
        is_known = module.known_constant(kind.length) is not None
        return is_known and has_fixed_size(module, kind.part_type)
    return kind.opcode != Op.TypeRuntimeArray


def spans_of(module: Module, layout: Layout, parts: Collection[int] | None = None) -> Spans:
    """Returns the start and the end of each run of bytes, of the whole or of some of its parts."""
    layouts = Layouts.of(module)
    if parts is None:
        return _joined(scalars_of(layouts, layout))
    places = (part_of(layouts, layout, index) for index in parts)
    return _joined(each for offset, own in places for each in scalars_of(layouts, own, offset))


def _joined(scalars: Iterable[tuple[int, int]]) -> Spans:
    spans: list[tuple[int, int]] = []
    for offset, size in sorted(scalars):
        if spans and spans[-1][1] >= offset:
            spans[-1] = spans[-1][0], offset + size
        else:
            spans.append((offset, offset + size))
    return tuple(spans)
