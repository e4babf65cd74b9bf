"""Whether a shader may order its invocations through memory, as a single-pass scan does."""

from gpusonde.passes.device.control_barriers import ORDERINGS
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.spirv.analysis.uses import Uses
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, MemoryAccess, MemorySemantics, Op, Scope

_DEVICE_MEMORY = MemorySemantics.UniformMemory | MemorySemantics.ImageMemory
_WIDE_SCOPES = (Scope.Device, Scope.QueueFamily)


def may_signal(shader: Shader) -> bool:
    """It takes a fence for buffers or images, and a flag whose value some invocation reads."""
    module = shader.module
    atomics = [
        each.instruction
        for each in shader.accesses.all
        if each.mode in (Mode.ATOMIC, Mode.ATOMIC_READ)
    ]
    barriers = module.all(Op.ControlBarrier)
    wide = (e for e in barriers if module.known_constant(e.memory_scope) in _WIDE_SCOPES)
    fences = (*atomics, *module.all(Op.MemoryBarrier), *wide)
    if not any(_orders_device_memory(module, each) for each in fences):
        return False
    users = Uses.of(module).users
    return any(module.has_result(e) and users(e.result) for e in atomics) or _has_volatile(module)


def _orders_device_memory(module: Module, instruction: Instruction) -> bool:
    semantics = module.known_constant(instruction.semantics)
    return semantics is None or bool(semantics & ORDERINGS and semantics & _DEVICE_MEMORY)


def _has_volatile(module: Module) -> bool:
    """Older code polls a volatile word, where newer code has an atomic load."""
    decorations = [each.operands[1] for each in module.all(Op.Decorate)]
    decorations += [each.operands[2] for each in module.all(Op.MemberDecorate)]
    masks = [each.inputs[1] for each in module.all(Op.Load) if len(each.inputs) > 1]
    return Decoration.Volatile in decorations or any(e & MemoryAccess.Volatile for e in masks)
