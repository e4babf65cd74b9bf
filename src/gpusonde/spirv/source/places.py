"""What a pointer points to, as the source would write it: `particles[3].mass`."""

from collections.abc import Sequence

from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.names import COMPONENTS, UNKNOWN_INDEX, Names

# What to call a variable that has no name.
_UNNAMED = {
    StorageClass.Function: "local",
    StorageClass.Private: "private",
    StorageClass.Workgroup: "shared",
    StorageClass.PushConstant: "push_constants",
    StorageClass.Input: "input",
    StorageClass.Output: "output",
    StorageClass.UniformConstant: "descriptors",
}


def place_texts(module: Module, path: Path, shown: Sequence[int], unnamed: str = "") -> list[str]:
    """Returns the texts around the indexes of the steps in `shown`, which the caller fills in."""
    names, unnamed = Names.of(module), unnamed or _UNNAMED.get(path.storage, "buffer")
    texts, text = [], names.name(path.variable)
    for place, (container, index) in enumerate(path.steps):
        constant = module.known_constant(index)
        if container.opcode == Op.TypeStruct:
            member = names.member(container.result, module.constant(index))
            # The members of a GLSL block with no instance name stand alone. Compilers also wrap a
            # buffer's array in a struct that the source does not have.
            if member and member[0] not in "_@":
                text += f".{member}" if text else member
            elif len(container.member_types) > 1:
                text = f"{text or unnamed}.{member or f'_{constant}'}"
            continue
        text = text or unnamed
        if place in shown:
            texts.append(f"{text}[")
            text = "]"
        elif constant is None:
            text += UNKNOWN_INDEX
        elif is_component(module, container.opcode, index):
            text += f".{COMPONENTS[constant]}"
        else:
            text += f"[{constant}]"
    return [*texts, text or unnamed]


def is_component(module: Module, container_opcode: int, index: int) -> bool:
    """Whether the source can write this index as `.x`, `.y`, `.z` or `.w`."""
    constant = module.known_constant(index)
    return container_opcode == Op.TypeVector and constant in range(len(COMPONENTS))


def variable_name(module: Module, variable: int) -> str:
    """A block without a name of its own goes by its one member, or else by its type."""
    names = Names.of(module)
    if name := names.name(variable):
        return name
    definition = module.values[variable]
    block = module.pointee(definition.result_type) if definition.opcode == Op.Variable else 0
    if not block or module.types[block].opcode != Op.TypeStruct:
        return ""
    has_one_member = len(module.types[block].member_types) == 1
    return names.member(block, 0) if has_one_member else names.name(block)
