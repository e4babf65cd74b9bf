"""The members of an entry point's push constants."""

from collections.abc import Iterator

from gpusonde.spirv.analysis.accesses import Accesses
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.names import Names
from gpusonde.spirv.source.push_member import ADDRESS, PushMember

__all__ = ["ADDRESS", "PushMember", "push_members"]

# No device has this many bytes of push constants.
_MOST_BYTES = 1 << 12


def push_members(interface: Interface) -> list[PushMember]:
    module, found = interface.module, []
    for variable in interface.used_variables:
        if variable.storage_class == StorageClass.PushConstant:
            read = _bytes_read(module, variable)
            block = Layout(interface.type_in(variable).result)
            for name, offset, layout in _leaves(interface, block, "", 0):
                kind = module.types[layout.type_id]
                count = kind.part_count if kind.opcode == Op.TypeVector else 1
                scalar = module.types[kind.part_type] if count > 1 else kind
                size = Layouts.of(module).size(kind.result)
                is_used = any(e.start < offset + size and offset < e.stop for e in read)
                found.append(PushMember(name, offset, _type_name(scalar), count, size, is_used))
    return found


def _type_name(scalar: Instruction) -> str:
    if scalar.opcode == Op.TypeInt:
        return f"{'int' if scalar.is_signed else 'uint'}{scalar.width}"
    return f"float{scalar.width}" if scalar.opcode == Op.TypeFloat else ADDRESS


def _leaves(
    interface: Interface, layout: Layout, name: str | None, offset: int
) -> Iterator[tuple[str, int, Layout]]:
    """`name` is None within a member that has none."""
    module = interface.module
    kind, layouts = module.types[layout.type_id], Layouts.of(module)
    if kind.opcode == Op.TypeStruct:
        for index in range(len(kind.member_types)):
            start, member = layouts.member(kind.result, index)
            own = Names.of(module).member(kind.result, index)
            whole = f"{name}.{own}".removeprefix(".") if own and name is not None else None
            yield from _leaves(interface, member, whole, offset + start)
    elif kind.opcode in (Op.TypeArray, Op.TypeMatrix) or layout.component_stride:
        stride, part = layouts.element(layout)
        count = interface.length(kind) if kind.opcode == Op.TypeArray else kind.part_count
        for index in range(min(count, (_MOST_BYTES - offset) // max(stride, 1))):
            whole = None if name is None else f"{name}[{index}]"
            yield from _leaves(interface, part, whole, offset + index * stride)
    elif kind.opcode != Op.TypeRuntimeArray:
        yield name or "", offset, layout


def _bytes_read(module: Module, variable: Instruction) -> set[range]:
    accesses = Accesses.of(module).by_variable.get(variable.result)
    if accesses is None:
        return {range(_MOST_BYTES)}
    return {_span(module, each.path) for each in accesses}


def _span(module: Module, path: Path) -> range:
    """The bytes that the path may lead to."""
    layouts = Layouts.of(module)
    offset, layout = 0, Layout(module.pointee(path.root.result_type))
    if not layout.type_id:
        return range(_MOST_BYTES)
    for container, index_id in path.steps:
        index = module.known_constant(index_id)
        if index is None or container.opcode == Op.TypeMatrix:
            break
        if container.opcode == Op.TypeStruct:
            start, layout = layouts.member(container.result, index)
        else:
            stride, layout = layouts.element(layout)
            start = index * stride
        offset += start
    size = layouts.size_in(layout, lambda length: module.known_constant(length) or _MOST_BYTES)
    return range(offset, offset + size)
