"""Finds, without running the shader, where unset values may come from.

Such an origin is a variable that may be read before it is written, or the `OpUndef` that an
optimiser has put in its place.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.flow import Flow, Flows
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.analysis.tensors import may_be_clipped, tensor_access
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, StorageClass

OWN_STORAGE = (StorageClass.Function, StorageClass.Private)


class UnsetOrigins:
    def __init__(self, shader: Shader, shared: Sequence[Access]) -> None:
        """`shared` are those accesses to shared memory that can be followed."""
        module = self._module = shader.module
        own = [each for each in shader.accesses.all if each.path.storage in OWN_STORAGE]
        self.followed: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in (*own, *shared):
            self.followed[access.instruction].append(access)
        passed = [
            (instruction, path)
            for instruction, path in shader.accesses.escapes
            if instruction.opcode == Op.FunctionCall and path.storage in OWN_STORAGE
        ]
        variables = {each.path.variable: each.path for each in (*own, *shared)}
        variables |= {path.variable: path for _, path in passed}
        early = self._read_early(passed)
        found = []
        for variable, path in sorted(variables.items()):
            has_no_initialiser = path.root.opcode == Op.Variable and not path.root.initializer
            if has_no_initialiser and (variable in early or path.storage != StorageClass.Function):
                found.append(variable)
        found += [each.result for each in module.all(Op.Undef)]
        self.origins = {origin: number for number, origin in enumerate(found)}

    def _read_early(self, passed: list[tuple[Instruction, Path]]) -> set[int]:
        """Returns the local variables that some path reads before it has written all of them."""
        reads: defaultdict[Instruction, set[int]] = defaultdict(set)
        fills: dict[Instruction, int] = {}
        for instruction, accesses in self.followed.items():
            for _, mode, path in accesses:
                if mode is not Mode.WRITE:
                    reads[instruction].add(path.variable)
                elif not path.steps:
                    fills[instruction] = path.variable
        for instruction, path in passed:
            reads[instruction].add(path.variable)
        early: set[int] = set()
        for flow in map(Flows.of(self._module).around, self._module.all(Op.Function)):
            for block, filled in _filled_on_entry(flow, fills):
                for each in block:
                    if each in reads:
                        early |= reads[each] - filled
                    if each in fills:
                        filled.add(fills[each])
        return early


def sources_of(module: Module, instruction: Instruction) -> list[int]:
    """Returns the operands whose being unset can make the result so."""
    if instruction.opcode == Op.CompositeInsert:
        return _surviving_parts(module, instruction)
    if instruction.opcode == Op.CooperativeMatrixLoadTensorNV:
        # Compilers pass the unset matrix that is loaded into, though only a clip keeps any of it.
        load = tensor_access(instruction)
        return [load.object] if may_be_clipped(module, load) else []
    return [each for each in used_values(module, instruction) if is_data(module, each)]


def is_data(module: Module, value: int) -> bool:
    """Whether it is no pointer, or else a device address, with which a shader may compute."""
    return Pointers.of(module).storage(value) in (None, StorageClass.PhysicalStorageBuffer)


def _surviving_parts(module: Module, insert: Instruction) -> list[int]:
    """Optimisers build a vector by inserting each component into an undefined one."""
    kind, both = module.types[insert.result_type], [insert.object, insert.composite]
    if kind.opcode != Op.TypeVector:
        return both
    parts: dict[int, int] = {}
    for _ in range(kind.part_count):
        parts.setdefault(insert.indexes[0], insert.object)
        insert = module.values[insert.composite]
        if insert.opcode != Op.CompositeInsert:
            break
    return [*parts.values()] if len(parts) == kind.part_count else both


def _filled_on_entry(
    flow: Flow, fills: dict[Instruction, int]
) -> Iterator[tuple[list[Instruction], set[int]]]:
    """Yields each block, with the variables that every path to it has written whole."""
    blocks = {block[0].result: block for block in flow.reachable}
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
