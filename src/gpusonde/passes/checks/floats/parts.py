"""Splits the load of a struct or an array, so that each member is judged and named on its own."""

from collections.abc import Iterator

from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.suspect import Role, Suspect
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import Op

# Each part has sites of its own, so an array with more stays whole.
_MOST_PARTS_OF_ARRAY = 16


def parts_of(shader: Shader, types: FloatTypes, suspect: Suspect) -> Iterator[Suspect]:
    kind = shader.module.types[suspect.type_id]
    is_array = kind.opcode == Op.TypeArray
    is_loaded = suspect.role is Role.LOADED and suspect.pointer
    if not is_loaded or not (is_array or kind.opcode == Op.TypeStruct):
        yield suspect
        return
    found: list[Suspect] = []
    members = types.parts(suspect.type_id)
    for index, member in enumerate(members):
        if not types.holds_floats(member):
            continue
        name = f"[{index}]"
        if not is_array:
            own = shader.names.member(suspect.type_id, index)
            name = f".{own or f'_{index}'}" if own or len(members) > 1 else ""
        part = suspect._replace(
            type_id=member,
            whole_type=suspect.whole_type or suspect.type_id,
            part=(*suspect.part, index),
            part_name=suspect.part_name + name,
        )
        found += parts_of(shader, types, part)
        if is_array and len(found) > _MOST_PARTS_OF_ARRAY:
            found = [suspect]
            break
    yield from found
