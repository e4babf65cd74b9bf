"""The variables that a place in a function can see, by their source names."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate

from gpusonde.passes.device.phrase import parts_of
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.line import Line, assigned_name, code_of
from gpusonde.passes.watches.parts import root_of
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.analysis.pointers import CHAINS
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import ExecutionModel, Op, StorageClass
from gpusonde.spirv.source.names import UNKNOWN_INDEX, continues
from gpusonde.spirv.source.wgsl_functions import WgslFunctions

LOOP_BOUND = "loop_bound"
# glslang's and naga's own variables, which the source does not have.
TEMPORARIES = ("param", "tempArg", "indexable", "ResType", LOOP_BOUND)
_RESOURCES = (StorageClass.Uniform, StorageClass.PushConstant, StorageClass.StorageBuffer)
# Slang gathers loose uniforms in these.
_GLOBAL_UNIFORMS, _ENTRY_UNIFORMS = "globalParams", "entryPointParams"

# An instruction, the steps to the part that it sets, and the value, which may be undefined or 0.
PartAssignment = tuple[Instruction, str, int]


@dataclass
class SourceVariable:
    name: str
    first_use: int
    last_use: int
    # It lies in memory or is a parameter; or else it is kept in values, each of which sets a part.
    root: int = 0
    path: tuple[int, ...] = ()
    assignments: list[PartAssignment] = field(default_factory=list)
    debug_id: int = 0


class Scope:
    """The variables that a function uses, and the buffers that its entry points use.

    Only those: reading another global could need a descriptor that the program has not bound.
    """

    def __init__(self, shader: Shader, place: Instruction) -> None:
        self._shader = shader
        self._module = shader.module
        self._place = place.index
        self._frame = shader.names.frame_before(place.index)
        self._body = body = shader.blocks.function_of(place)
        variables = self._in_memory_or_values(body)
        variables += self._in_source(body, {each.name for each in variables})
        variables = [each for each in variables if each.name and each.first_use < place.index]
        uses = Counter(each.name for each in variables)

        def preference(each: SourceVariable) -> tuple[int, bool, int]:
            """Sorts last the innermost variable of a name, by the source or else by its uses."""
            is_open = uses[each.name] > 1 and self._is_block_open(each.first_use)
            return (
                each.first_use + 1 if is_open else 0,
                each.last_use >= place.index,
                each.first_use,
            )

        self.variables = {each.name: each for each in sorted(variables, key=preference)}

    def latest(self, variable: SourceVariable, steps: str) -> list[PartAssignment]:
        """Returns the assignments that may have given a part of a variable its value here."""
        touching = {
            instruction: (instruction, part, value)
            for instruction, part, value in variable.assignments + self._undescribed(variable)
            if continues(steps, part) or continues(part, steps)
        }
        covering = {each for each, part, _ in touching.values() if continues(steps, part)}
        place = self._module.instructions[self._place]
        earlier = Flows.of(self._module).around(place).leading_to(place, covering.__contains__)
        return [touching[each] for each in earlier if each in touching]

    def _undescribed(self, variable: SourceVariable) -> list[PartAssignment]:
        """Returns the source's assignments that left no debug info, after which no value holds."""
        shader, body = self._shader, self._body
        if variable.name not in shader.names.tracked:
            return []
        described = {
            each.instruction
            for each in shader.names.assignments
            if root_of(each.name)[0] == variable.name
        }
        owner, found = shader.names.function_of(variable.debug_id), []
        for file, number in shader.lines.lines_between(body[0].index, body[-1].index):
            if root_of(assigned_name(code_of(shader, file, number)))[0] != variable.name:
                continue
            line = Line(shader, file, number)
            if described.isdisjoint(line.instructions):
                own = [e for e in line.code if shader.names.frame_before(e.index).function == owner]
                found += [(each, "", 0) for each in own]
        return found

    def _is_own(self, debug_id: int) -> bool:
        """Whether a variable is of the place's function, and not of one that was inlined."""
        owner = self._shader.names.function_of(debug_id)
        return not owner or not self._frame.function or owner == self._frame.function

    def _in_memory_or_values(self, body: list[Instruction]) -> list[SourceVariable]:
        in_values, in_memory = self._in_values(body), []
        for each in self._in_memory(body):
            if not self._joins_values(each, in_values):
                in_memory.append(each)
        # Slang calls an entry point's uniform undefined, though it is in memory.
        names = self._shader.names
        uniforms = {each.name for each in in_memory if names.name(each.root) == _ENTRY_UNIFORMS}
        in_values = [
            each
            for each in in_values
            if self._is_own(each.debug_id)
            and (each.name not in uniforms or each.last_use > each.first_use)
        ]
        return [each for each in in_memory if self._is_own(names.declared(each.root))] + in_values

    def _joins_values(self, variable: SourceVariable, in_values: list[SourceVariable]) -> bool:
        """Slang carries a value round a loop in memory of the same name, which lags behind it.

        Returns whether this is such memory, whose stores then count as assignments.
        """
        names, body = self._shader.names, self._body
        namesakes = [each for each in in_values if each.name == variable.name]
        if not namesakes or not variable.first_use or names.declared(variable.root):
            return False
        uses = [each for each in body if _pointer_of(each) == variable.root]
        if not uses or any(each.opcode not in (Op.Load, Op.Store) for each in uses):
            return False
        for store in (each for each in uses if each.opcode == Op.Store):
            function = names.frame_before(store.index).function
            owners = [
                each
                for each in namesakes
                if each.first_use < store.index and names.function_of(each.debug_id) == function
            ]
            if len(owners) == 1:
                owners[0].assignments.append((store, "", store.object))
        return True

    def _is_block_open(self, start: int) -> bool:
        """Whether the source's braces around that instruction still stand open at the place."""
        first, last = (
            self._shader.lines.line_of(self._module.instructions[each])
            for each in (start, self._place - 1)
        )
        if not first or not last or first.file != last.file:
            return False
        numbers = range(first.line, last.line + 1)
        own, *later = [code_of(self._shader, first.file, each) for each in numbers] or [""]
        rest = own.rpartition("{")[2] + "".join(later) if later else ""
        steps = (1 if each == "{" else -1 for each in re.findall("[{}]", rest))
        return bool(own) and min(accumulate(steps), default=0) >= 0

    def _in_memory(self, body: list[Instruction]) -> list[SourceVariable]:
        module, names = self._module, self._shader.names
        uses: defaultdict[int, list[int]] = defaultdict(list)
        for each in body:
            if each.opcode == Op.FunctionParameter or (
                each.opcode == Op.Variable and each.initializer
            ):
                uses[each.result].append(each.index)
            elif pointer := _pointer_of(each):
                uses[pointer].append(each.index)
            elif each.opcode == Op.ExtInst and not self._shader.blocks.is_debug(each):
                # modf and frexp store through their last operand.
                uses[each.inputs[-1]].append(each.index)
        for root in self._bound_resources(body):
            uses.setdefault(root, [])
        found = []
        for root, indexes in uses.items():
            definition = module.values.get(root)
            if not definition or not self._is_readable(definition):
                continue
            if definition.opcode == Op.Variable and names.name(root) in TEMPORARIES:
                continue
            is_global = definition.index < body[0].index
            span = (0, 0) if is_global else (indexes[0], indexes[-1])
            name = names.name(root)
            if name == _ENTRY_UNIFORMS and not self._is_in_entry_point():
                continue
            found.append(SourceVariable(name, *span, root))
            if is_global and name in ("", _GLOBAL_UNIFORMS, _ENTRY_UNIFORMS):
                block = module.pointee(definition.result_type)
                members = range(len(parts_of(module, block) or ()))
                found += [
                    SourceVariable(names.member(block, each), *span, root, (each,))
                    for each in members
                ]
        return found

    def _is_in_entry_point(self) -> bool:
        entries = (each.function for each in self._module.entry_points)
        return not self._frame.call and self._body[0].result in entries

    def _bound_resources(self, body: list[Instruction]) -> list[int]:
        """Returns the buffers that are used by every entry point which calls this function."""
        callers = Calls.of(self._module).code_of_callers(body[0].result)
        used = [set(map(_pointer_of, code)) for code in callers]
        common = set.intersection(*used) if used else set()
        return sorted(each for each in common if self._shader.pointers.storage(each) in _RESOURCES)

    def _is_readable(self, definition: Instruction) -> bool:
        if definition.opcode not in (Op.Variable, Op.FunctionParameter):
            return False
        storage = self._shader.pointers.storage(definition.result)
        if storage == StorageClass.Output:
            # A mesh shader may not read its outputs.
            return all(each.model != ExecutionModel.MeshEXT for each in self._module.entry_points)
        # Samplers and images have no value to show.
        return storage != StorageClass.UniformConstant

    def _in_values(self, body: list[Instruction]) -> list[SourceVariable]:
        found: dict[int, SourceVariable] = {}
        for instruction, key, name, value in self._shader.names.assignments:
            if body[0].index <= instruction.index <= body[-1].index:
                root, steps = root_of(name)
                variable = found.setdefault(
                    key, SourceVariable(root, instruction.index, 0, debug_id=key)
                )
                variable.last_use = instruction.index
                # After a store at an index that varies, no element is known.
                steps, varies, _ = steps.partition(UNKNOWN_INDEX)
                variable.assignments.append((instruction, steps, 0 if varies else value))
        return list(found.values())

    def _in_source(self, body: list[Instruction], known: set[str]) -> list[SourceVariable]:
        """Returns WGSL's names that the module lacks. A `let` is its line's last value."""
        found = [
            SourceVariable(name, each.index, each.index, each.result)
            for each, name in WgslFunctions.of(self._module).arguments.items()
            if body[0].index < each.index < body[-1].index
        ]
        for file, number in self._shader.lines.lines_between(body[0].index, self._place):
            text = code_of(self._shader, file, number)
            if not text.startswith("let ") or (name := assigned_name(text)) in known:
                continue
            line = Line(self._shader, file, number)
            for last in line.last_values() if line.is_one_statement else ():
                if body[0].index < last.index < self._place:
                    variable = SourceVariable(name, last.index, last.index)
                    variable.assignments.append((last, "", last.result))
                    found.append(variable)
        return found


def _pointer_of(instruction: Instruction) -> int:
    """Returns the pointer through which an instruction uses memory, or 0."""
    if instruction.opcode in CHAINS:
        return instruction.base
    return instruction.pointer if instruction.opcode in (Op.Load, Op.Store) else 0
