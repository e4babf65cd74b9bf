"""Finds, without running the shader, which origins of undefined values may reach each value.

The graph has a node for each value, variable and parameter, and one for each function's result. It
ignores the order of instructions and the parts of a variable, so it errs only toward "may". Only
what an origin may reach gets a mark on the device.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cached_property

from gpusonde.passes.device.marks.choices import Choice, choices_in
from gpusonde.passes.device.marks.copies import is_filling, is_move
from gpusonde.passes.device.marks.marks import FIRST_ORIGIN
from gpusonde.passes.device.unset_origins import OWN_STORAGE, is_data, sources_of
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import Flow, Flows, closure
from gpusonde.spirv.analysis.pointers import CHAINS, Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

# Their results are not made of their operands, or else other code follows them.
_NO_FLOW = (
    *(Op.Function, Op.FunctionParameter, Op.Variable, Op.FunctionCall, Op.Load, Op.Undef),
    *(*CHAINS, Op.ImageTexelPointer, Op.SampledImage, Op.Image),
)
_COMPOSITES = (Op.ConstantComposite, Op.SpecConstantComposite)


class Taint:
    def __init__(
        self,
        shader: Shader,
        origins: Mapping[int, int],
        followed: Mapping[Instruction, list[Access]],
        given: Container[int] = (),
        find_choices: Callable[[Shader, Flow], list[Choice]] = choices_in,
    ) -> None:
        """Each origin has a number. `followed` are the accesses to memory that keeps marks.

        The values in `given` get their marks from elsewhere than their operands.
        """
        self.origins = origins
        self.followed = followed
        self._given = given
        self._module = shader.module
        self._shader = shader
        flows = map(Flows.of(shader.module).around, shader.module.all(Op.Function))
        self.choices = [choice for flow in flows for choice in find_choices(shader, flow)]
        self._edges: defaultdict[int, list[int]] = defaultdict(list)
        # For each node that an origin may reach, a bit for each such origin.
        self._bits = {origin: 1 << number for origin, number in self.origins.items()}
        if self.origins:
            self._add_edges()
            self._propagate(self._bits)

    def reaches(self, value: int) -> bool:
        return value in self._bits

    def origins_in(self, value: int) -> list[int]:
        bits = self._bits.get(value, 0)
        return [each for each, number in self.origins.items() if bits >> number & 1] if bits else []

    def may_be_changed(self, origin: int, value: int) -> bool:
        """Whether the value may be more than a copy of what came from that origin."""
        return bool(self._changed.get(value, 0) >> self.origins[origin] & 1)

    @cached_property
    def _changed(self) -> dict[int, int]:
        """For each node, a bit for each origin that may have been computed with on its way."""
        module, bits = self._module, self._bits
        changed: defaultdict[int, int] = defaultdict(int)
        for node in bits:
            each = module.values[node]
            if each.opcode == Op.Select:
                changed[node] = bits.get(each.condition, 0)
            elif self.computes(each) and each not in self.followed and not is_move(module, each):
                changed[node] = bits[node]
        for choice in self.choices:
            for node in _chosen(choice):
                changed[node] |= bits.get(choice.condition, 0)
        self._propagate(changed)
        return changed

    def mark_bit(self, value: int) -> int:
        """Returns an origin's bit in a mark, which others may share. 0 for what is no origin."""
        if value not in self.origins:
            return 0
        return 1 << FIRST_ORIGIN + self.origins[value] % (32 - FIRST_ORIGIN)

    @cached_property
    def partial(self) -> set[int]:
        """The values and variables in which a scalar may be only partly unset."""
        module = self._module
        makers = [*module.all(Op.BitFieldInsert), *filter(self._regroups, module.all(Op.Bitcast))]
        makers += [each for each in module.all(Op.BitwiseOr) if is_filling(module, each)]
        made = (each.result for each in makers)
        return closure(filter(self.reaches, made), self._edges.__getitem__)

    def may_be_unsure(self, value: int) -> bool:
        return value in self.partial or bool(self._module.all(Op.TypeCooperativeMatrixKHR))

    def _regroups(self, cast: Instruction) -> bool:
        return self._module.declaration_of(cast.operand).opcode == Op.TypeVector

    def computes(self, instruction: Instruction) -> bool:
        """Whether its result is made of its operands."""
        module = self._module
        if not module.has_result(instruction) or instruction.opcode in _NO_FLOW:
            return False
        if instruction.result in self._given:
            return False
        kind = module.types[instruction.result_type]
        if kind.opcode == Op.TypePointer:
            return kind.storage_class == StorageClass.PhysicalStorageBuffer
        return kind.opcode != Op.TypeVoid

    def passed(self, call: Instruction) -> Iterator[tuple[int | Path, int]]:
        """Yields each argument that is data or an own variable's pointer, with its parameter."""
        pointers = self._shader.pointers
        parameters = Calls.of(self._module).parameters(call.function)
        for argument, parameter in zip(call.arguments, parameters, strict=False):
            if pointers.storage(argument) in OWN_STORAGE:
                yield pointers.path(argument), parameter
            elif is_data(self._module, argument):
                yield argument, parameter

    def _add_edges(self) -> None:
        module, function = self._module, 0
        for each in module.instructions:
            if each.opcode == Op.Function:
                function = each.result
            elif each in self.followed:
                self._add_access(each, self.followed[each])
            elif each.opcode == Op.FunctionCall:
                self._add_call(each)
            elif each.opcode == Op.ReturnValue:
                self._edges[each.value].append(function)
            elif (function or each.opcode in _COMPOSITES) and self.computes(each):
                for source in sources_of(module, each):
                    self._edges[source].append(each.result)
        for choice in self.choices:
            self._edges[choice.condition] += _chosen(choice)

    def _add_access(self, instruction: Instruction, accesses: list[Access]) -> None:
        variable, *copied_to = (each.path.variable for each in accesses)
        self._edges[variable] += copied_to
        if self._module.has_result(instruction):
            self._edges[variable].append(instruction.result)
        if value := written_value(accesses[0]):
            self._edges[value].append(variable)

    def _add_call(self, call: Instruction) -> None:
        self._edges[call.function].append(call.result)
        for argument, parameter in self.passed(call):
            if isinstance(argument, Path):
                self._edges[argument.variable].append(parameter)
                self._edges[parameter].append(argument.variable)
            else:
                self._edges[argument].append(parameter)

    def _propagate(self, bits: dict[int, int]) -> None:
        pending = list(bits)
        while pending:
            source = pending.pop()
            for target in self._edges.get(source, ()):
                if bits[source] & ~(earlier := bits.get(target, 0)):
                    bits[target] = earlier | bits[source]
                    pending.append(target)


def _chosen(choice: Choice) -> list[int]:
    variables = (path.variable for path in choice.stored)
    result = [choice.function] if choice.function else []
    return [*(each.result for each in choice.phis), *variables, *result]


def written_value(access: Access) -> int:
    """Returns the operand that it writes, or 0 if it has none."""
    instruction = access.instruction
    has_none = instruction.opcode in (Op.CopyMemory, Op.AtomicIIncrement, Op.AtomicIDecrement)
    if has_none or not access.mode.writes:
        return 0
    is_store = instruction.opcode in (Op.Store, Op.CooperativeMatrixStoreKHR)
    return instruction.object if is_store else instruction.value
