"""Finds the select that a value must pass before anything else can use it.

The test of such a value waits for the select. Then a kernel that discards a hundred NaNs, as
padding does, still shows the operands of the one that it keeps.
"""

from gpusonde.passes.checks.floats.sinks import COMPONENTWISE
from gpusonde.passes.checks.floats.suspect import Gate
from gpusonde.passes.device.needs import Condition
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.uses import Uses
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_MOST_STEPS = 6


def gate_of(shader: Shader, origin: Instruction) -> Gate | None:
    users, label_of, carrier = Uses.of(shader.module).users, shader.blocks.label_of, origin
    for _ in range(_MOST_STEPS):
        own = users(carrier.result)
        user = _past_variable(shader, own[0]) if len(own) == 1 else None
        if user is None or user.index < carrier.index or label_of(user) is not label_of(origin):
            return None
        if user.opcode == Op.Select:
            condition, if_true, if_false = user.inputs
            is_true = if_true == carrier.result
            return None if if_true == if_false else Gate(user, Condition(condition, is_true, None))
        if user.opcode not in COMPONENTWISE and user is own[0]:
            return None
        carrier = user
    return None


def _past_variable(shader: Shader, user: Instruction) -> Instruction | None:
    """For the only store to a local variable, returns its only load, if that comes later."""
    if user.opcode != Op.Store:
        return user
    accesses = shader.accesses
    if accesses.only_store(user.pointer) is not user:
        return None
    first, *others = accesses.by_variable[user.pointer]
    if first.instruction is not user or first.path.storage != StorageClass.Function:
        return None
    is_one_load = len(others) == 1 and others[0].instruction.opcode == Op.Load
    return others[0].instruction if is_one_load else None
