"""What is surely the same for all the invocations of a subgroup. In doubt, nothing is."""

from functools import cached_property

from gpusonde.spirv.analysis.accesses import Accesses
from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.analysis.uses import is_pure, used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, Op, OpClass, StorageClass

_SHARED_BUILT_INS = (
    *(BuiltIn.WorkgroupId, BuiltIn.NumWorkgroups, BuiltIn.SubgroupId, BuiltIn.NumSubgroups),
    BuiltIn.SubgroupSize,
)
_ENDS = (Op.Kill, Op.TerminateInvocation)
_MOST_DEPTH = 24


class Uniformity(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._values: dict[int, bool] = {}
        self._blocks: dict[Instruction, bool] = {}

    def is_uniform(self, value: int, depth: int = 0) -> bool:
        if value not in self._values:
            self._values[value] = False
            self._values[value] = depth < _MOST_DEPTH and self._is_uniform(value, depth + 1)
        return self._values[value]

    def _is_uniform(self, value: int, depth: int) -> bool:
        module, definition = self.module, self.module.values[value]
        if definition.index < module.all(Op.Function)[0].index:
            return True
        if definition.opcode == Op.GroupNonUniformBroadcastFirst:
            # The invocations that ran it together may since have met others.
            return self.is_reached_by_all(definition)
        if definition.opcode == Op.Load:
            path = Pointers.of(module).path(definition.pointer)
            indexes = (self.is_uniform(step.index, depth) for step in path.steps)
            return self._holds_uniform(path, depth) and all(indexes)
        is_computed = is_pure(module, definition) and definition.opcode not in OpClass.Derivative
        return is_computed and all(
            self.is_uniform(e, depth) for e in used_values(module, definition)
        )

    def _holds_uniform(self, path: Path, depth: int) -> bool:
        if path.root.opcode != Op.Variable:
            return False
        if path.storage == StorageClass.Function:
            store = Accesses.of(self.module).only_store(path.variable)
            return bool(
                store and self.is_reached_by_all(store) and self.is_uniform(store.object, depth)
            )
        decorations = Decorations.of(self.module)
        if path.storage == StorageClass.Input:
            return decorations.on(path.variable).get(Decoration.BuiltIn) in _SHARED_BUILT_INS
        is_storage = Decoration.BufferBlock in decorations.on(
            self.module.pointee(path.root.result_type)
        )
        return path.storage == StorageClass.PushConstant or (
            path.storage == StorageClass.Uniform and not is_storage
        )

    def is_reached_by_all(self, instruction: Instruction) -> bool:
        """Whether every invocation comes to it, and no loop can make some come more often."""
        label = Blocks.of(self.module).label_of(instruction)
        if label not in self._blocks:
            self._blocks[label] = False
            self._blocks[label] = not self._may_end_in_call and self._is_on_every_path(label)
        return self._blocks[label]

    def _is_on_every_path(self, label: Instruction) -> bool:
        flow, calls, own = Flows.of(self.module).around(label), Calls.of(self.module), label.result
        if own not in flow.successors or any(
            own in flow.reached_from(e, []) for e in flow.successors[own]
        ):
            return False
        first = flow.reachable[0][0].result
        around = flow.reached_from(first, [own]) if first != own else set()
        if any(not flow.successors[each] for each in around):
            return False
        return all(map(self.is_reached_by_all, calls.to(calls.function_of(label))))

    @cached_property
    def _may_end_in_call(self) -> bool:
        entries, calls = {each.function for each in self.module.entry_points}, Calls.of(self.module)
        return any(calls.function_of(each) not in entries for each in self.module.all(*_ENDS))
