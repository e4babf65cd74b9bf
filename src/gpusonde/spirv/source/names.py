"""What the source called variables and members, from `OpName` and from debug info."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import DebugInfo, Op, SourceLanguage
from gpusonde.spirv.source.lines import DEBUG_INFO_SET

COMPONENTS = "xyzw"
UNKNOWN_INDEX = "[...]"
_MOST_ELEMENTS = 64
# Where each kind of debug entity names the scope that it lies in.
_PARENT = {
    DebugInfo.LocalVariable: 6,
    DebugInfo.LexicalBlock: 4,
    DebugInfo.LexicalBlockDiscriminator: 3,
}


class Assignment(NamedTuple):
    """A place where debug info says that a value is now a variable's, as in optimised code."""

    instruction: Instruction
    variable: int
    name: str  # with the part that is assigned, as in `p.mass`
    value: int


class Frame(NamedTuple):
    """The source function that code belongs to, which after inlining is not the module's."""

    function: int = 0
    call: int = 0  # tells the inlined copies apart; 0 where it was not inlined


class Names(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._names = {each.operands[0]: each.string(1) for each in module.all(Op.Name)}
        self._members = {
            (each.operands[0], each.operands[1]): each.string(2)
            for each in module.all(Op.MemberName)
        }
        debug = module.extended(DEBUG_INFO_SET)
        self._debug = {each.operands[1]: each.operands[3:] for each in debug}
        self.assignments: list[Assignment] = []
        self._declared: dict[int, int] = {}
        self._scopes = [each for each in debug if each.operands[3] == DebugInfo.Scope]
        self._scope_starts = [each.index for each in self._scopes]
        for each in debug:
            kind, *operands = each.operands[3:]
            if kind == DebugInfo.Declare and len(operands) == 3:
                self._names[operands[1]] = self._debug_name(operands[0])
                self._declared[operands[1]] = operands[0]
            elif kind == DebugInfo.GlobalVariable:
                self._names.setdefault(operands[7], module.string(operands[0]) or "")
            elif kind == DebugInfo.Value:
                name = self._debug_name(operands[0]) + self._debug_path(operands[0], operands[3:])
                self.assignments.append(Assignment(each, operands[0], name, operands[1]))
        self._recover_constructed()

    def name(self, target: int) -> str:
        return self._names.get(target, "")

    def member(self, struct: int, index: int) -> str:
        return self._members.get((struct, index), "")

    @cached_property
    def tracked(self) -> set[str]:
        """The variables whose every surviving assignment is in `assignments`, as Slang's are."""
        languages = [each.operands[0] for each in self.module.all(Op.Source)]
        if SourceLanguage.Slang not in languages:
            return set()
        return {self._debug_name(each.variable) for each in self.assignments}

    def declared(self, pointer: int) -> int:
        """Returns the debug variable that a pointer is declared to hold, or 0."""
        return self._declared.get(pointer, 0)

    def frame_before(self, index: int) -> Frame:
        position = bisect_left(self._scope_starts, index)
        if not position:
            return Frame()
        scope, *call = self._scopes[position - 1].operands[4:6]
        return Frame(self.function_of(scope), *call)

    def function_of(self, entity: int) -> int:
        """Returns the debug function that has a debug variable or block, or 0."""
        # Bounded, since a damaged module's scopes may form a cycle.
        for _ in self._debug:
            operands = self._debug.get(entity, [DebugInfo.InfoNone])
            if operands[0] not in _PARENT:
                return entity if operands[0] == DebugInfo.Function else 0
            entity = operands[_PARENT[operands[0]]]
        return 0

    def is_inlined_by(self, frame: Frame, caller: Frame) -> bool:
        """Whether a frame is that of a call which the other makes itself."""
        call = self._debug.get(frame.call)
        if not call or self.function_of(call[2]) != caller.function:
            return False
        return call[3:] == ([caller.call] if caller.call else [])

    def steps_within(self, variable: int, steps: str) -> list[str]:
        """Returns the steps to each piece of a debug variable's part, as `.pos.x` for `.pos`."""
        kind, reached = self._debug[variable][2], ""
        while reached != steps:
            pieces = self._pieces(kind).items()
            found = [each for each in pieces if continues(steps, reached + each[0])]
            if not found:
                return []
            reached, kind = reached + found[0][0], found[0][1]
        return [steps + each for each in self._pieces(kind)]

    def _pieces(self, debug_type: int) -> dict[str, int]:
        """Returns the step to each member, component or element of a type, with its type."""
        kind = self._debug.get(debug_type, [DebugInfo.InfoNone])
        if kind[0] == DebugInfo.TypeComposite:
            members = [e for e in kind[10:] if self._debug[e][0] == DebugInfo.TypeMember]
            return {f".{self._debug_name(each)}": self._debug[each][2] for each in members}
        if kind[0] not in (DebugInfo.TypeVector, DebugInfo.TypeArray, DebugInfo.TypeMatrix):
            return {}
        size = self.module.known_constant(kind[2]) or 0
        if kind[0] == DebugInfo.TypeVector:
            return {f".{each}": kind[1] for each in COMPONENTS[:size]}
        return {f"[{each}]": kind[1] for each in range(size)} if size <= _MOST_ELEMENTS else {}

    def _recover_constructed(self) -> None:
        """Gives a struct's members the arguments of the constructor that Slang made for it.

        After inlining that, Slang calls each member undefined, though it has kept the arguments.
        """
        module, previous = self.module, None
        arguments: dict[tuple[str, str], int] = {}
        for position, each in enumerate(self.assignments):
            function = self.function_of(each.variable)
            if not previous or self._is_apart(previous, each):
                arguments = {}
            if self._is_made_constructor(function):
                arguments[self._debug_name(function), each.name] = each.value
            elif arguments:
                kind = self._debug.get(self._debug[each.variable][2], [DebugInfo.InfoNone])
                struct = module.string(kind[1]) if kind[0] == DebugInfo.TypeComposite else ""
                value = arguments.get((f"{struct}.$init", each.name.partition(".")[2]))
                if value and module.values[each.value].opcode == Op.Undef:
                    self.assignments[position] = each._replace(value=value)
            previous = each

    def _is_apart(self, earlier: Assignment, later: Assignment) -> bool:
        """Whether a constructor's arguments are not known to go on to the later assignment."""
        in_constructor = self._is_made_constructor(self.function_of(earlier.variable))
        if not in_constructor and earlier.variable != later.variable:
            return True
        between = self.module.instructions[earlier.instruction.index : later.instruction.index]
        if not in_constructor:
            return len(between) > 1
        return any(each.opcode == Op.Label for each in between)

    def _is_made_constructor(self, function: int) -> bool:
        """One that the source does not have stands at the line and column of its struct."""
        if not function or not self._debug_name(function).endswith(".$init"):
            return False
        operands = self._debug[function]
        struct = self._debug.get(self._debug[operands[2]][2], [DebugInfo.InfoNone])
        return struct[0] == DebugInfo.TypeComposite and struct[3:6] == operands[3:6]

    def _debug_name(self, entity: int) -> str:
        return self.module.string(self._debug[entity][1]) or ""

    def _debug_path(self, variable: int, indexes: Sequence[int]) -> str:
        path, kind = "", self._debug.get(self._debug[variable][2], [0])
        for index in map(self.module.known_constant, indexes):
            if index is not None and kind[0] == DebugInfo.TypeComposite and index < len(kind[10:]):
                member = kind[10 + index]
                path, kind = (
                    f"{path}.{self._debug_name(member)}",
                    self._debug.get(self._debug[member][2], [0]),
                )
            elif index is not None and kind[0] == DebugInfo.TypeVector and index < len(COMPONENTS):
                path, kind = f"{path}.{COMPONENTS[index]}", [0]
            else:
                path += UNKNOWN_INDEX if index is None else f"[{index}]"
                kind = self._debug.get(kind[1], [0]) if kind[0] == DebugInfo.TypeArray else [0]
        return path


def continues(steps: str, start: str) -> bool:
    """Whether `steps`, such as `.pos.x`, names the part `start` or a piece of it."""
    return steps.startswith(start) and steps[len(start) : len(start) + 1] in ("", ".", "[")
