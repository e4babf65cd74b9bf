"""The barriers of a module's workgroups."""

from typing import NamedTuple

from gpusonde.passes.device.entry import STAGES, WORKGROUP_STAGES
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.generators import omits_barrier_semantics
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import MemorySemantics, Op, Scope

_BOTH = MemorySemantics.AcquireRelease | MemorySemantics.SequentiallyConsistent
ACQUIRES = MemorySemantics.Acquire | _BOTH
RELEASES = MemorySemantics.Release | _BOTH
ORDERINGS = ACQUIRES | RELEASES


class Barrier(NamedTuple):
    instruction: Instruction
    scope: int  # who waits at it: Workgroup or Subgroup
    memory_scope: int
    semantics: int

    def order_buffers(self, editor: Editor) -> None:
        """Makes it order the shadow too, which lies in a buffer."""
        execution, memory, _ = self.instruction.operands
        if not covers(self.memory_scope, self.scope):
            memory = execution
        semantics = self.semantics & ~ORDERINGS
        semantics |= MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory
        wider = encode(Op.ControlBarrier, execution, memory, editor.u32(semantics))
        editor.replace(self.instruction, wider)


def covers(scope: int | None, wanted: int) -> bool:
    """Whether a scope is at least as wide as `wanted`, which is Workgroup or Subgroup."""
    if scope == Scope.Subgroup:
        return wanted == Scope.Subgroup
    return scope != Scope.Invocation


def workgroup_barriers(module: Module) -> list[Barrier]:
    """A tessellation control shader has barriers too, but no workgroup."""
    calls = Calls.of(module)
    functions: set[int] = set()
    for entry in module.entry_points if module.all(Op.ControlBarrier) else ():
        if STAGES.get(entry.model) in WORKGROUP_STAGES:
            functions |= calls.reached_from(entry.function)
    barriers = (
        _barrier(module, each)
        for each in module.all(Op.ControlBarrier)
        if calls.function_of(each) in functions
    )
    return [each for each in barriers if each.scope in (Scope.Workgroup, Scope.Subgroup)]


def _barrier(module: Module, instruction: Instruction) -> Barrier:
    scope, memory_scope, semantics = (
        module.known_constant(each) or 0 for each in instruction.operands
    )
    if not semantics and omits_barrier_semantics(module):
        # Drivers know this form of GLSL's `barrier()`, and give it GLSL's meaning.
        semantics = MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory
        scope = memory_scope = Scope.Workgroup
    return Barrier(instruction, scope, memory_scope, semantics)
