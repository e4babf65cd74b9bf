"""Finds, without running the shader, each value and variable that may hold something unset.

An origin is where such a thing comes from: a variable that may be read before it is written, or
the `OpUndef` that an optimiser has put in its place.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from gpusonde.passes.device.choices import choices_in
from gpusonde.passes.device.marks import FIRST_ORIGIN
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.flow import Flow
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, StorageClass

OWN_STORAGE = (StorageClass.Function, StorageClass.Private)
# Their results are not made of their operands, or else other code follows them.
_NO_FLOW = (
    *(Op.Function, Op.FunctionParameter, Op.Variable, Op.FunctionCall, Op.Load, Op.Undef),
    *(Op.AccessChain, Op.InBoundsAccessChain, Op.ImageTexelPointer, Op.SampledImage, Op.Image),
)
_COMPOSITES = (Op.ConstantComposite, Op.SpecConstantComposite)


class UnsetOrigins:
    def __init__(self, shader: Shader, shared: Sequence[Access]) -> None:
        """`shared` are those accesses to shared memory that can be followed."""
        module = self._module = shader.module
        self._shader = shader
        self.origins: dict[int, int] = {}  # the number of each variable and undefined value
        # For each value, variable, pointer parameter and function, a bit for each origin in it.
        self.bits: defaultdict[int, int] = defaultdict(int)
        self._flows: defaultdict[int, list[int]] = defaultdict(list)
        self._accesses = shader.accesses
        own = [each for each in self._accesses.all if each.path.storage in OWN_STORAGE]
        self.followed: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in (*own, *shared):
            self.followed[access.instruction].append(access)
        variables = {each.path.variable: each.path for each in (*own, *shared)}
        variables |= {path.variable: path for _, path in self._passed_pointers()}
        flows = [Flow(module, shader.blocks.function_of(e)) for e in module.all(Op.Function)]
        self.choices = [choice for flow in flows for choice in choices_in(shader, flow)]
        early = self._read_early(flows)
        for variable, path in sorted(variables.items()):
            has_no_initialiser = path.root.opcode == Op.Variable and len(path.root.operands) == 3
            if has_no_initialiser and (variable in early or path.storage != StorageClass.Function):
                self._add_origin(variable)
        for each in module.all(Op.Undef):
            self._add_origin(each.operands[1])
        if self.origins:
            self._find_flows()
            self._spread()

    def _add_origin(self, value: int) -> None:
        self.bits[value] = 1 << len(self.origins)
        self.origins[value] = len(self.origins)

    def own_bit(self, value: int) -> int:
        """The bit that stands for it on the device, which others may share. 0 for no origin."""
        if value not in self.origins:
            return 0
        return 1 << FIRST_ORIGIN + self.origins[value] % (32 - FIRST_ORIGIN)

    def within(self, value: int) -> list[int]:
        """The origins that may reach it."""
        return [each for each, number in self.origins.items() if self.bits[value] >> number & 1]

    @property
    def local_variables(self) -> list[int]:
        """Those that are origins."""
        return [
            e for e in self.origins if Pointers.of(self._module).storage(e) == StorageClass.Function
        ]

    @cached_property
    def partial(self) -> set[int]:
        """The values and variables in which a scalar may be only partly unset."""
        module, found = self._module, set()
        makers = [*module.all(Op.BitFieldInsert), *filter(self._regroups, module.all(Op.Bitcast))]
        makers += [each for each in module.all(Op.BitwiseOr) if is_filling(module, each)]
        pending = [each.operands[1] for each in makers if self.bits[each.operands[1]]]
        while pending:
            if (value := pending.pop()) not in found:
                found.add(value)
                pending += self._flows.get(value, ())
        return found

    def may_be_unsure(self, value: int) -> bool:
        return value in self.partial or bool(self._module.all(Op.TypeCooperativeMatrixKHR))

    def _regroups(self, cast: Instruction) -> bool:
        return self._module.types[self._module.type_of(cast.operands[2])].opcode == Op.TypeVector

    def _passed_pointers(self) -> Iterator[tuple[Instruction, Path]]:
        for instruction, path in self._accesses.escapes:
            if instruction.opcode == Op.FunctionCall and path.storage in OWN_STORAGE:
                yield instruction, path

    def _read_early(self, flows: list[Flow]) -> set[int]:
        """Returns the local variables that some path reads before it has written all of them."""
        reads: defaultdict[Instruction, list[int]] = defaultdict(list)
        fills: dict[Instruction, int] = {}
        for instruction, accesses in self.followed.items():
            for _, mode, path in accesses:
                if mode is not Mode.WRITE:
                    reads[instruction].append(path.variable)
                elif not path.steps:
                    fills[instruction] = path.variable
        for instruction, path in self._passed_pointers():
            reads[instruction].append(path.variable)
        early: set[int] = set()
        for flow in flows:
            for block, filled in _filled_on_entry(flow, fills):
                for each in block:
                    early.update(
                        variable for variable in reads.get(each, ()) if variable not in filled
                    )
                    if each in fills:
                        filled.add(fills[each])
        return early

    def _find_flows(self) -> None:
        module, function = self._module, 0
        for each in module.instructions:
            if each.opcode == Op.Function:
                function = each.operands[1]
            elif each in self.followed:
                self._flow_through_memory(each, self.followed[each])
            elif each.opcode == Op.FunctionCall:
                self._flow_through_call(each)
            elif each.opcode == Op.ReturnValue:
                self._flows[each.operands[0]].append(function)
            elif (function or each.opcode in _COMPOSITES) and self.computes(each):
                for source in sources_of(module, each):
                    self._flows[source].append(each.operands[1])
        for choice in self.choices:
            self._flows[choice.condition] += [each.operands[1] for each in choice.phis]
            self._flows[choice.condition] += [path.variable for path in choice.stored]

    def computes(self, instruction: Instruction) -> bool:
        """Whether its result is made of its operands."""
        module = self._module
        if not module.has_result(instruction) or instruction.opcode in _NO_FLOW:
            return False
        result_type = module.types[instruction.operands[0]]
        if result_type.opcode == Op.TypePointer:
            return result_type.operands[1] == StorageClass.PhysicalStorageBuffer
        return result_type.opcode != Op.TypeVoid

    def _flow_through_memory(self, instruction: Instruction, accesses: list[Access]) -> None:
        variables = [each.path.variable for each in accesses]
        if len(variables) == 2:
            self._flows[variables[0]].append(variables[1])
        elif self._module.has_result(instruction):
            self._flows[variables[0]].append(instruction.operands[1])
        if accesses[0].mode.writes and (value := written_value(instruction)):
            self._flows[value].append(variables[0])

    def _flow_through_call(self, call: Instruction) -> None:
        self._flows[call.operands[2]].append(call.operands[1])
        for argument, parameter in self.passed(call):
            if isinstance(argument, Path):
                self._flows[argument.variable].append(parameter)
                self._flows[parameter].append(argument.variable)
            else:
                self._flows[argument].append(parameter)

    def passed(self, call: Instruction) -> Iterator[tuple[int | Path, int]]:
        """Each argument that is a value or points to the invocation's own, with its parameter."""
        module = self._module
        body = self._shader.blocks.function_of(module.values[call.operands[2]])
        parameters = (each for each in body if each.opcode == Op.FunctionParameter)
        for argument, parameter in zip(call.operands[3:], parameters, strict=False):
            if Pointers.of(module).storage(argument) in OWN_STORAGE:
                yield self._shader.pointers.path(argument), parameter.operands[1]
            elif _is_data(module, argument):
                yield argument, parameter.operands[1]

    def _spread(self) -> None:
        pending = list(self.origins)
        while pending:
            source = pending.pop()
            for target in self._flows.get(source, ()):
                if self.bits[source] & ~self.bits[target]:
                    self.bits[target] |= self.bits[source]
                    pending.append(target)


def sources_of(module: Module, instruction: Instruction) -> list[int]:
    """Returns the operands whose being unset can make the result so."""
    if instruction.opcode == Op.CompositeInsert:
        return _surviving_parts(module, instruction)
    return [each for each in used_values(module, instruction) if _is_data(module, each)]


def is_filling(module: Module, instruction: Instruction) -> bool:
    """Whether it is `word & mask | part`, by which shaders fill a word piece by piece."""
    return instruction.opcode == Op.BitwiseOr and any(
        module.values[each].opcode == Op.BitwiseAnd for each in instruction.operands[2:]
    )


def written_value(instruction: Instruction) -> int:
    """Of an access that writes. 0 if it has none."""
    if instruction.opcode in (Op.Store, Op.CooperativeMatrixStoreKHR):
        return instruction.operands[1]
    if instruction.opcode in (Op.CopyMemory, Op.AtomicIIncrement, Op.AtomicIDecrement):
        return 0
    return instruction.operands[-2 if instruction.opcode == Op.AtomicCompareExchange else -1]


def _is_data(module: Module, value: int) -> bool:
    return Pointers.of(module).storage(value) in (None, StorageClass.PhysicalStorageBuffer)


def _surviving_parts(module: Module, insert: Instruction) -> list[int]:
    """Optimisers build a vector by inserting each component into an undefined one."""
    declaration = module.types[insert.operands[0]]
    if declaration.opcode != Op.TypeVector:
        return insert.operands[2:4]
    parts: dict[int, int] = {}
    first = insert
    for _ in range(declaration.operands[2]):
        parts.setdefault(insert.operands[4], insert.operands[2])
        insert = module.values[insert.operands[3]]
        if insert.opcode != Op.CompositeInsert:
            break
    return [*parts.values()] if len(parts) == declaration.operands[2] else first.operands[2:4]


def _filled_on_entry(
    flow: Flow, fills: dict[Instruction, int]
) -> Iterator[tuple[list[Instruction], set[int]]]:
    """Yields each block, with the variables that every path to it has written whole."""
    blocks = {block[0].operands[0]: block for block in flow.reachable}
    on_entry: dict[int, set[int]] = {label: set() for label in list(blocks)[:1]}
    pending = list(on_entry)
    while pending:
        label = pending.pop()
        on_exit = on_entry[label] | {fills[each] for each in blocks[label] if each in fills}
        for target in flow.successors[label]:
            if target not in on_entry or not on_entry[target] <= on_exit:
                on_entry[target] = on_entry.get(target, on_exit) & on_exit
                pending.append(target)
    for label, block in blocks.items():
        yield block, on_entry[label]
