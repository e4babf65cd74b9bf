"""What a source line assigns, returns or branches on."""

from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.passes.device.phrase import is_showable
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.line import Line, assigned_name
from gpusonde.passes.watches.parts import root_of
from gpusonde.passes.watches.scope import LOOP_BOUND, TEMPORARIES
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_EXITS = {Op.ReturnValue: "return ", Op.BranchConditional: "condition = ", Op.Switch: "selector = "}


class Effect(NamedTuple):
    instruction: Instruction
    label: str  # what a message says before the value
    value: int  # 0 if it was optimised away
    pointer: int = 0  # of a store, whose place comes before the label


def effects_of(shader: Shader, line: Line) -> list[Effect]:
    assigned, exits = list(_assignments(shader, line)), []
    for each in line.code:
        if value := line.returns.get(each):
            exits.append(Effect(each, "return ", value))
        elif each.opcode in _EXITS:
            value, *_ = each.operands
            if is_showable(shader.module, value) and not _bounds_loop(shader, each):
                exits.append(Effect(each, _EXITS[each.opcode], value))
    if not assigned and (not exits or assigned_name(line.text)):
        assigned = [_computed(shader, line, each) for each in line.last_values()]
    return [*assigned, *exits]


def _computed(shader: Shader, line: Line, last: Instruction) -> Effect:
    """The last value of a line that stores nothing may be only a part of what it assigns."""
    is_lost = root_of(assigned_name(line.text))[0] in shader.names.tracked
    is_whole = not is_lost and line.may_be_whole(last.result)
    return Effect(last, f"{line.declared_name} = ", last.result if is_whole else 0)


def _assignments(shader: Shader, line: Line) -> Iterator[Effect]:
    stores = _stores(shader, line)
    for each in line.code:
        if each.opcode == Op.ImageWrite:
            yield Effect(each, f"{assigned_name(line.text) or 'texel'} = ", each.texel)
        elif each in stores:
            yield Effect(each, " = ", each.object, each.pointer)
    yield from _unstored(shader, line, stores)


def _stores(shader: Shader, line: Line) -> dict[Instruction, str]:
    """Returns the stores that the line's source has, each with the name of its variable."""
    names, stores, undeclared = shader.names, {}, set()
    for each in line.code:
        if each.opcode != Op.Store or each in line.outputs:
            continue
        storage = shader.pointers.storage(each.pointer)
        if storage is None or not is_showable(shader.module, each.object):
            continue
        variable = shader.pointers.path(each.pointer).variable
        name = names.name(variable)
        if storage == StorageClass.Function and (not name or name in TEMPORARIES):
            # Compilers add stores to variables of their own.
            continue
        if not names.declared(variable):
            undeclared.add(name)
        elif name in undeclared:
            # Slang stores again, to a copy that it keeps for a debugger.
            continue
        stores[each] = name
    return stores


def _unstored(shader: Shader, line: Line, stores: dict[Instruction, str]) -> Iterator[Effect]:
    """Yields the assignments that only debug info tells of."""
    module, names, on_line = shader.module, shader.names, set(line.instructions)
    described = [each for each in names.assignments if each.instruction in on_line]
    known = {each.name for each in described if is_showable(module, each.value)}
    stored, seen = {each.object for each in stores}, set()
    for instruction, _, name, value in described:
        if value in stored or root_of(name)[0] in stores.values():
            continue
        if not is_showable(module, value):
            value = 0
        key = (name, value, names.frame_before(instruction.index))
        if key not in seen and (value or name not in known):
            seen.add(key)
            yield Effect(instruction, f"{name} = ", value)


def _bounds_loop(shader: Shader, branch: Instruction) -> bool:
    """Whether this is the branch that naga adds to every loop, which the source does not have."""
    block = shader.module.instructions[shader.blocks.label_of(branch).index : branch.index]
    return any(e.opcode == Op.Load and shader.names.name(e.pointer) == LOOP_BOUND for e in block)
