"""Finds and reads the part of a value that a name such as `p.pos.x` or `a[2]` means."""

import re
from typing import NamedTuple

from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Value
from gpusonde.spirv.source.names import COMPONENTS

_COLOURS = str.maketrans("rgba", "xyzw")
# What naga, Slang and glslang call the one member of a struct that the source does not have.
_WRAPPED = ("", "__member0", "@data")
_ARRAY = "_Array_"  # begins the name of the struct that Slang puts around an array
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


class Part(NamedTuple):
    type_id: int
    path: tuple[int, ...]  # its indexes in the whole


def root_of(name: str) -> tuple[str, str]:
    """Splits `p.pos.x` into `p` and the steps `.pos.x`."""
    root = re.split(r"[.\[]", name)[0]
    return root, name[len(root) :]


def with_axis(steps: str) -> str:
    """Writes a last step such as `.g` as `.y`, which is what debug info calls it."""
    return re.sub(r"\.[rgba]$", lambda step: step[0].translate(_COLOURS), steps)


def follow(shader: Shader, type_id: int, steps: str) -> Part | None:
    """Returns the part of a type that the steps lead to, or None if it has none such."""
    path: list[int] = []
    for member, element in _STEP.findall(steps):
        wrapped = unwrapped(shader, type_id)
        type_id = wrapped.type_id
        path += wrapped.path
        declaration = shader.module.declarations.get(type_id)
        if member:
            index = _member_index(shader, type_id, member)
        else:
            index = int(element) if int(element) < _length(shader, type_id) else None
        if declaration is None or index is None:
            return None
        path.append(index)
        is_struct = declaration.opcode == Op.TypeStruct
        type_id = declaration.member_types[index] if is_struct else declaration.part_type
    return Part(type_id, tuple(path))


def unwrapped(shader: Shader, type_id: int) -> Part:
    """Looks through the structs that compilers put around a uniform, a buffer or an array."""
    names, path = shader.names, []
    while (struct := shader.module.types.get(type_id)) and struct.opcode == Op.TypeStruct:
        members = struct.member_types
        inner = shader.module.types.get(members[0]) if len(members) == 1 else None
        is_wrapper = names.member(type_id, 0) in _WRAPPED or names.name(type_id).startswith(_ARRAY)
        if not inner or inner.index >= struct.index or not is_wrapper:
            break
        type_id = members[0]
        path.append(0)
    return Part(type_id, tuple(path))


def extract(whole: Value, path: tuple[int, ...], type_id: int) -> Value:
    """Returns the part of a value that has these indexes and this type."""
    return whole.code.op(Op.CompositeExtract, type_id, whole, *path) if path else whole


def load(pointer: Value, path: tuple[int, ...], type_id: int) -> Value:
    """Like `extract`, for what one of the module's pointers points to."""
    code = pointer.code
    if path:
        part_pointer = code.editor.pointer(code.module.types[pointer.type].storage_class, type_id)
        pointer = code.op(Op.AccessChain, part_pointer, pointer, *map(code.word, path))
    return code.op(Op.Load, type_id, pointer)


def _member_index(shader: Shader, type_id: int, member: str) -> int | None:
    declaration, known = shader.module.declarations.get(type_id), []
    if declaration and declaration.opcode == Op.TypeStruct:
        known = [shader.names.member(type_id, n) for n in range(len(declaration.member_types))]
    elif declaration and declaration.opcode == Op.TypeVector:
        known, member = list(COMPONENTS[: declaration.part_count]), member.translate(_COLOURS)
    return known.index(member) if member in known else None


def _length(shader: Shader, type_id: int) -> int:
    """Returns how many elements an index may choose from: none where the size is not fixed."""
    declaration = shader.module.declarations.get(type_id)
    if declaration and declaration.opcode == Op.TypeArray:
        return shader.module.known_constant(declaration.length) or 0
    if declaration and declaration.opcode in (Op.TypeVector, Op.TypeMatrix):
        return declaration.part_count
    return 0
