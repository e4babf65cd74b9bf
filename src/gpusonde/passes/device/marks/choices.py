"""Finds each branch that only chooses between values, as `x == 0 ? 0 : 1 / x` does.

Kernels compute such things for the padding of a tile too, and then throw the result away.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.flow import Flow
from gpusonde.spirv.analysis.pointers import CHAINS, Path
from gpusonde.spirv.analysis.uses import is_pure
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_WITHOUT_EFFECT = (
    *(Op.Label, Op.Branch, Op.BranchConditional, Op.SelectionMerge, Op.Phi, Op.Undef, Op.Load),
    *CHAINS,
)
_AGGREGATES = (Op.TypeStruct, Op.TypeArray, Op.TypeMatrix)


class Choice(NamedTuple):
    branch: Instruction
    merge: Instruction  # the label where its sides meet
    # What it chooses.
    phis: list[Instruction]
    stored: list[Path]
    # These come only from `wide_choices.py`.
    function: int = 0  # whose result it chooses
    reloaded: tuple[Instruction, ...] = ()  # the sides' loads of indexes that `stored` needs
    breaks: bool = False  # whether its sides meet only at the end of a switch around it
    is_whole: bool = True  # whether it chooses nothing but what is listed

    @property
    def condition(self) -> int:
        return self.branch.condition


def choices_in(shader: Shader, flow: Flow) -> list[Choice]:
    blocks = {block[0].result: block for block in flow.reachable}
    choices = []
    for header, branch, joined in selections_in(flow):
        stored = _stored_before(shader, flow, blocks, header, joined[0].result)
        if stored is None:
            continue
        phis = [each for each in joined if each.opcode == Op.Phi]
        types = [*(each.result_type for each in phis), *(each.pointee for each in stored)]
        # The condition's mark can be added only to that of a scalar or a vector.
        if all(shader.module.types[each].opcode not in _AGGREGATES for each in types):
            choices.append(Choice(branch, joined[0], phis, stored))
    return choices


def selections_in(flow: Flow) -> Iterator[tuple[int, Instruction, list[Instruction]]]:
    """Yields the label and the branch of each `if`, and the block where its sides meet."""
    for block in flow.reachable:
        merge, branch = (_last(block, each) for each in (Op.SelectionMerge, Op.BranchConditional))
        if merge and branch:
            yield block[0].result, branch, flow.block(merge.merge_block)


def _last(block: list[Instruction], opcode: int) -> Instruction | None:
    return next((each for each in reversed(block) if each.opcode == opcode), None)


def _stored_before(
    shader: Shader, flow: Flow, blocks: dict[int, list[Instruction]], header: int, merge: int
) -> list[Path] | None:
    """Returns the local places that the sides write, or None if they do more than that."""
    stored, seen, pending = [], {merge}, list(flow.successors[header])
    while pending:
        label = pending.pop()
        if label in seen:
            continue
        seen.add(label)
        pending += flow.successors[label]
        for each in blocks[label]:
            if each.opcode == Op.Store and (path := _fixed_local(shader, each.pointer)):
                stored.append(path)
            elif not is_without_effect(shader, each):
                return None
    return stored


def _fixed_local(shader: Shader, pointer: int) -> Path | None:
    path = shader.pointers.path(pointer)
    is_fixed = all(shader.module.known_constant(step.index) is not None for step in path.steps)
    return path if is_fixed and path.storage == StorageClass.Function else None


def is_without_effect(shader: Shader, instruction: Instruction) -> bool:
    if instruction.opcode in _WITHOUT_EFFECT or shader.blocks.is_debug(instruction):
        return True
    return is_pure(shader.module, instruction)
