"""What the source called variables and members, from `OpName` and from debug info."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import DebugInfo, Op, SourceLanguage
from gpusonde.spirv.source.lines import DEBUG_INFO_SET
from gpusonde.spirv.source.sources import is_written_in

COMPONENTS = "xyzw"
UNKNOWN_INDEX = "[...]"
_MOST_ELEMENTS = 64
# Which argument of each kind of debug entity is the scope that it lies in.
_PARENT = {
    DebugInfo.LocalVariable: 5,
    DebugInfo.LexicalBlock: 3,
    DebugInfo.LexicalBlockDiscriminator: 2,
}
# Which argument of a global variable is the module's variable.
_GLOBAL_POINTER = 7


class _Entity(NamedTuple):
    """A variable, a function, a type or a scope of debug info."""

    kind: int = DebugInfo.InfoNone
    arguments: Sequence[int] = ()

    @property
    def type(self) -> int:
        """That of a variable, a member or a function, or what a function's type returns."""
        return self.arguments[1]

    @property
    def position(self) -> Sequence[int]:
        """The source, the line and the column of a function or a struct."""
        return self.arguments[2:5]

    @property
    def members(self) -> Sequence[int]:
        return self.arguments[9:] if self.kind == DebugInfo.TypeComposite else ()


_NO_ENTITY = _Entity()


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
        self._names = {each.target: each.string(1) for each in module.all(Op.Name)}
        self._members: dict[tuple[int, int], str] = {}
        for each in module.all(Op.MemberName):
            struct, index, *_ = each.operands
            self._members[struct, index] = each.string(2)
        debug = [e for e in module.extended(DEBUG_INFO_SET) if e.extended_opcode != DebugInfo.Line]
        self._debug = {each.result: _Entity(each.extended_opcode, each.arguments) for each in debug}
        self.assignments: list[Assignment] = []
        self._declared: dict[int, int] = {}
        self._scopes = [each for each in debug if each.extended_opcode == DebugInfo.Scope]
        self._scope_starts = [each.index for each in self._scopes]
        for each in debug:
            kind, arguments = self._debug[each.result]
            if kind == DebugInfo.Declare and len(arguments) == 3:
                variable, pointer, _expression = arguments
                self._names[pointer] = self._debug_name(variable)
                self._declared[pointer] = variable
            elif kind == DebugInfo.GlobalVariable:
                self._names.setdefault(arguments[_GLOBAL_POINTER], self._debug_name(each.result))
            elif kind == DebugInfo.Value:
                variable, value, _expression, *indexes = arguments
                name = self._debug_name(variable) + self._debug_path(variable, indexes)
                self.assignments.append(Assignment(each, variable, name, value))
        self._recover_constructed()

    def name(self, target: int) -> str:
        return self._names.get(target, "")

    def member(self, struct: int, index: int) -> str:
        return self._members.get((struct, index), "")

    @cached_property
    def tracked(self) -> set[str]:
        """The variables whose every surviving assignment is in `assignments`, as Slang's are."""
        if not is_written_in(self.module, SourceLanguage.Slang):
            return set()
        return {self._debug_name(each.variable) for each in self.assignments}

    def declared(self, pointer: int) -> int:
        """Returns the debug variable that a pointer is declared to hold, or 0."""
        return self._declared.get(pointer, 0)

    def frame_before(self, index: int) -> Frame:
        position = bisect_left(self._scope_starts, index)
        if not position:
            return Frame()
        scope, *call = self._scopes[position - 1].arguments[:2]
        return Frame(self.function_of(scope), *call)

    def function_of(self, entity: int) -> int:
        """Returns the debug function that has a debug variable or block, or 0."""
        # Bounded, since a damaged module's scopes may form a cycle.
        for _ in self._debug:
            kind, arguments = self._debug.get(entity, _NO_ENTITY)
            if kind not in _PARENT:
                return entity if kind == DebugInfo.Function else 0
            entity = arguments[_PARENT[kind]]
        return 0

    def is_inlined_by(self, frame: Frame, caller: Frame) -> bool:
        """Whether a frame is that of a call which the other makes itself."""
        if frame.call not in self._debug:
            return False
        _line, scope, *outer_call = self._debug[frame.call].arguments
        return Frame(self.function_of(scope), *outer_call[:1]) == caller

    def steps_within(self, variable: int, steps: str) -> list[str]:
        """Returns the steps to each piece of a debug variable's part, as `.pos.x` for `.pos`."""
        kind, reached = self._debug[variable].type, ""
        while reached != steps:
            pieces = self._pieces(kind).items()
            found = [each for each in pieces if continues(steps, reached + each[0])]
            if not found:
                return []
            reached, kind = reached + found[0][0], found[0][1]
        return [steps + each for each in self._pieces(kind)]

    def _pieces(self, debug_type: int) -> dict[str, int]:
        """Returns the step to each member, component or element of a type, with its type."""
        whole = self._debug.get(debug_type, _NO_ENTITY)
        if whole.kind not in (DebugInfo.TypeVector, DebugInfo.TypeArray, DebugInfo.TypeMatrix):
            members = [e for e in whole.members if self._debug[e].kind == DebugInfo.TypeMember]
            return {f".{self._debug_name(each)}": self._debug[each].type for each in members}
        part_type, count, *_ = whole.arguments
        size = self.module.known_constant(count) or 0
        if whole.kind == DebugInfo.TypeVector:
            return {f".{each}": part_type for each in COMPONENTS[:size]}
        return {f"[{each}]": part_type for each in range(size)} if size <= _MOST_ELEMENTS else {}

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
                is_struct = self._type_of(each.variable).kind == DebugInfo.TypeComposite
                struct = self._debug_name(self._debug[each.variable].type) if is_struct else ""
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
        own = self._debug[function]
        struct = self._type_of(own.type)
        return struct.kind == DebugInfo.TypeComposite and struct.position == own.position

    def _type_of(self, entity: int) -> _Entity:
        return self._debug.get(self._debug[entity].type, _NO_ENTITY)

    def _debug_name(self, entity: int) -> str:
        name, *_ = self._debug[entity].arguments
        return self.module.string(name) or ""

    def _debug_path(self, variable: int, indexes: Sequence[int]) -> str:
        path, whole = "", self._type_of(variable)
        for index in map(self.module.known_constant, indexes):
            part = _NO_ENTITY
            if index is not None and index < len(whole.members):
                path += f".{self._debug_name(whole.members[index])}"
                part = self._type_of(whole.members[index])
            elif (
                index is not None and whole.kind == DebugInfo.TypeVector and index < len(COMPONENTS)
            ):
                path += f".{COMPONENTS[index]}"
            else:
                path += UNKNOWN_INDEX if index is None else f"[{index}]"
                if whole.kind == DebugInfo.TypeArray:
                    element_type, *_ = whole.arguments
                    part = self._debug.get(element_type, _NO_ENTITY)
            whole = part
        return path


def continues(steps: str, start: str) -> bool:
    """Whether `steps`, such as `.pos.x`, names the part `start` or a piece of it."""
    return steps.startswith(start) and steps[len(start) : len(start) + 1] in ("", ".", "[")
