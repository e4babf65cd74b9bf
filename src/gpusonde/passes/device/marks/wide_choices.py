"""Finds each branch that has no effect outside its invocation, and what it chooses.

Reductions choose in more ways than `choices.py` takes: a struct, an element at a varying index, or
a function's result. A lane that is thrown away takes such branches on whatever it has read.
"""

from collections.abc import Iterable, Iterator

from gpusonde.passes.device.marks.choices import Choice, is_without_effect, selections_in
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import Flow
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_RETURNS = (Op.Return, Op.ReturnValue)
_STRUCTURE = (
    *(*_RETURNS, Op.LoopMerge, Op.Switch, Op.Unreachable, Op.Variable),
    *(Op.Function, Op.FunctionParameter, Op.FunctionEnd, Op.FunctionCall),
)
# Each scalar of what is chosen takes code.
_MOST_SCALARS = 32


def wide_choices_in(shader: Shader, flow: Flow) -> list[Choice]:
    choices = []
    switches = [e for e in flow.reachable if any(own.opcode == Op.Switch for own in e)]
    for header, branch, joined in selections_in(flow):
        meeting = _meeting(flow, header, [joined[0].result, *_switch_ends(flow, switches, branch)])
        # Where a side returns, the branch decides whether the rest of the function runs.
        labels = flow.reached_from(header, [meeting]) - {header}
        sides = [each for label in sorted(labels) for each in flow.block(label)]
        called = _called_by(shader, sides)
        if not all(_stays_inside(shader, each) for each in (*sides, *called)):
            continue
        choice = Choice(branch, joined[0], [], [], is_whole=not _outlives(shader, called))
        if meeting:
            block = flow.block(meeting)
            choice = choice._replace(merge=block[0], breaks=block is not joined)
            choices.append(_of_values(shader, choice, sides, block))
        else:
            choices.append(_of_result(shader, choice, sides))
    return choices


def _switch_ends(
    flow: Flow, switches: list[list[Instruction]], branch: Instruction
) -> Iterator[int]:
    """Of those around it, innermost first. Inlining turns an early return into a break from one."""
    for block in reversed(switches):
        if block[0].index < branch.index:
            (end,) = (each.merge_block for each in block if each.opcode == Op.SelectionMerge)
            if flow.block(end)[0].index > branch.index:
                yield end


def _meeting(flow: Flow, header: int, candidates: list[int]) -> int:
    """Returns the first label that no side gets past, or 0."""
    for each in candidates:
        blocks = map(flow.block, flow.reached_from(header, [each]))
        if not any(own.opcode in _RETURNS for block in blocks for own in block):
            return each
    return 0


def _of_result(shader: Shader, choice: Choice, sides: list[Instruction]) -> Choice:
    function = shader.blocks.start_of_function(choice.branch)
    is_void = shader.module.types[function.result_type].opcode == Op.TypeVoid
    is_followed = not is_void and _is_small(shader, function.result_type)
    is_whole = choice.is_whole and (is_void or is_followed) and not _outlives(shader, sides)
    return choice._replace(function=function.result if is_followed else 0, is_whole=is_whole)


def _of_values(
    shader: Shader, choice: Choice, sides: list[Instruction], joined: list[Instruction]
) -> Choice:
    phis = [each for each in joined if each.opcode == Op.Phi]
    pointers = [each.pointer for each in sides if each.opcode == Op.Store]
    paths = list(map(shader.pointers.path, pointers))
    passed = [own for each in sides if each.opcode == Op.FunctionCall for own in each.arguments]
    changed, inside = {*pointers, *passed}, set(sides)
    indexes = (shader.module.values[step.index] for path in paths for step in path.steps)
    # The end of a switch may be reached with no index computed, since it may skip the branch.
    inner = {
        each.result: each
        for each in indexes
        if each in inside or (choice.breaks and each.opcode != Op.Constant)
    }
    # Unoptimised code loads a loop's counter anew wherever it needs it.
    reloaded = {
        index: each
        for index, each in inner.items()
        if each in inside
        and each.opcode == Op.Load
        and each.pointer not in changed
        and _is_local(shader.pointers.path(each.pointer))
        and shader.module.values[each.pointer].opcode == Op.Variable
    }
    stored = [
        path
        for path in paths
        if _is_small(shader, path.pointee)
        and all(step.index not in inner or step.index in reloaded for step in path.steps)
    ]
    small = [each for each in phis if _is_small(shader, each.result_type)]
    return choice._replace(
        phis=small,
        stored=stored,
        reloaded=tuple(reloaded.values()),
        is_whole=choice.is_whole and small == phis and stored == paths,
    )


def _called_by(shader: Shader, code: list[Instruction]) -> list[Instruction]:
    """Returns the code of all the functions that it calls, directly or not."""
    module, calls = shader.module, Calls.of(shader.module)
    direct = {each.function for each in code if each.opcode == Op.FunctionCall}
    functions = direct.union(*map(calls.reached_from, direct))
    return [own for each in functions for own in shader.blocks.function_of(module.values[each])]


def _stays_inside(shader: Shader, instruction: Instruction) -> bool:
    if instruction.opcode == Op.Store:
        return shader.pointers.storage(instruction.pointer) in OWN_STORAGE
    return instruction.opcode in _STRUCTURE or is_without_effect(shader, instruction)


def _outlives(shader: Shader, code: Iterable[Instruction]) -> bool:
    """Whether it writes anything that is still there when its function has returned."""
    stores = (each for each in code if each.opcode == Op.Store)
    return not all(_is_local(shader.pointers.path(each.pointer)) for each in stores)


def _is_local(path: Path) -> bool:
    return path.storage == StorageClass.Function and path.root.opcode == Op.Variable


def _is_small(shader: Shader, type_id: int) -> bool:
    return _scalars_in(shader, type_id) <= _MOST_SCALARS


def _scalars_in(shader: Shader, type_id: int) -> int:
    kind = shader.module.types[type_id]
    if kind.opcode == Op.TypeStruct:
        return sum(_scalars_in(shader, each) for each in kind.member_types)
    if kind.opcode == Op.TypeArray:
        length = shader.module.known_constant(kind.length) or _MOST_SCALARS + 1
        return length * _scalars_in(shader, kind.part_type)
    if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
        return kind.part_count * _scalars_in(shader, kind.part_type)
    return 1
