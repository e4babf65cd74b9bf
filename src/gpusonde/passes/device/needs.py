"""Where, and under which conditions, each component of an operation's result is needed.

Compilers compute both sides of `b != 0 ? a / b : 0`, lift operations out of the branch that guards
them, and compute whole vectors of which a shader uses a part. A result that is thrown away is no
bug. So each component is followed through pure operations, and through a local variable that
nothing else writes, to the places where it has an effect.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.analysis.uses import Uses, is_pure, used_values
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Glsl, Op, StorageClass
from gpusonde.spirv.ir.values import Bool

# Though the result has the shape of an operand, each of its components depends on all of that.
_MIXING = (Op.MatrixTimesVector, Op.VectorTimesMatrix)
_MIXING_GLSL = (Glsl.Cross, Glsl.Normalize, Glsl.FaceForward, Glsl.Reflect, Glsl.Refract)
# Past these, a component counts as needed where it is made.
_MOST_STEPS = 64
_MOST_PLACES = 4
_MOST_WAYS = 16


class Condition(NamedTuple):
    condition: int
    is_true: bool  # the result is needed where the condition is so
    component: int | None  # of a vector of conditions; None for any

    def holds(self, code: Builder) -> Bool:
        test = code.value(self.condition)
        if isinstance(test, Bool):
            scalar = test
        elif self.component is None:
            scalar = code.test(Op.Any if self.is_true else Op.All, test)
        else:
            scalar = code.test(Op.CompositeExtract, test, self.component)
        return scalar if self.is_true else ~scalar


class _Way(NamedTuple):
    component: int  # of the operation's result
    conditions: tuple[Condition, ...]


class Need(NamedTuple):
    place: Instruction  # code that goes before it may use the operands and the conditions
    ways: Sequence[_Way]

    def narrow(self, code: Builder, faults: Sequence[Bool]) -> Bool:
        """Returns whether a fault is needed. There is one for each component, or one for all."""
        return code.any(
            code.all([faults[component % len(faults)], *(each.holds(code) for each in conditions)])
            for component, conditions in self.ways
        )


class _Carrier(NamedTuple):
    """A value that the component has gone into."""

    value: int
    component: int | None  # None for all of it
    conditions: tuple[Condition, ...] = ()


class Needs:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._module = shader.module
        self._blocks = shader.blocks
        self._users = Uses.of(shader.module).users

    def of(self, operation: Instruction) -> list[Need]:
        ways, has_lost_track = self._ways(operation, stops_at_guard=False)
        if has_lost_track or len(ways) > _MOST_PLACES:
            # Whatever its uses are, the first guard holds for all.
            guarded, _ = self._ways(operation, stops_at_guard=True)
            if operation not in guarded and len(guarded) <= _MOST_PLACES:
                ways = guarded
        if len(ways) > _MOST_PLACES:
            needed = sorted({way.component for each in ways.values() for way in each})
            return [Need(operation, [_Way(each, ()) for each in needed])]
        return [Need(place, each) for place, each in ways.items()]

    def _ways(
        self, operation: Instruction, stops_at_guard: bool
    ) -> tuple[dict[Instruction, list[_Way]], bool]:
        """Returns the ways at each place, and whether some component could not be followed."""
        ways: defaultdict[Instruction, list[_Way]] = defaultdict(list)
        has_lost_track = False
        for component in range(self._size(operation.result)):
            uses = self._uses(operation, component, stops_at_guard)
            if uses is None:
                uses, has_lost_track = [(operation, ())], True
            for place, conditions in uses:
                ways[place].append(_Way(component, conditions))
        return ways, has_lost_track

    def _uses(
        self, operation: Instruction, component: int, stops_at_guard: bool
    ) -> list[tuple[Instruction, tuple[Condition, ...]]] | None:
        """Returns None if the uses are too many, or one is of an unknown sort."""
        label = self._blocks.label_of(operation)
        uses: dict[tuple[Instruction, tuple[Condition, ...]], None] = {}
        type_id, result = operation.result_type, operation.result
        pending = [_Carrier(result, component if self._shader.leaf_type(type_id) else None)]
        for _ in range(_MOST_STEPS):
            if not pending:
                return list(uses)
            carrier = pending.pop()
            for user in self._users(carrier.value):
                if stops_at_guard and (guard := _condition(user, carrier)):
                    uses[user, guard] = None
                elif is_pure(self._module, user):
                    pending += self._through(user, carrier)
                elif carrier.value not in used_values(self._module, user):
                    return None
                elif (loads := self._through_variable(user, carrier, label)) is not None:
                    pending += loads
                else:
                    places = self._places(user, carrier.value)
                    uses |= dict.fromkeys((place, carrier.conditions) for place in places)
            is_certain = any(
                not conditions and self._blocks.label_of(place) is label
                for place, conditions in uses
            )
            if is_certain:
                return [(operation, ())]
            if len(uses) > _MOST_WAYS:
                break
        return None

    def _through(self, user: Instruction, carrier: _Carrier) -> Iterator[_Carrier]:
        conditions = carrier.conditions + _condition(user, carrier)
        for component in self._components_in(user, carrier.value, carrier.component):
            yield _Carrier(user.result, component, conditions)

    def _components_in(
        self, user: Instruction, value: int, component: int | None
    ) -> Sequence[int | None]:
        """Returns the components of a pure operation's result that depend on one of a value's."""
        opcode, (type_id, result, *operands) = user.opcode, user.operands
        is_vector = self._module.types[type_id].opcode == Op.TypeVector
        if component is None:
            return [None]
        if opcode == Op.CompositeExtract:
            return [0] if operands[1] == component else []
        if opcode == Op.VectorShuffle:
            places = self._places_among(operands[:2], value, component)
            return [at for at, chosen in enumerate(operands[2:]) if chosen in places]
        if opcode == Op.CompositeConstruct and is_vector:
            return self._places_among(operands, value, component)
        if opcode == Op.CompositeInsert and is_vector:
            if value == operands[0]:
                return [operands[2]]
            return [] if component == operands[2] else [component]
        is_mixing = opcode in _MIXING or (opcode == Op.ExtInst and operands[1] in _MIXING_GLSL)
        is_alike = self._shader.leaf_type(type_id) and self._size(result) == self._size(value)
        return [component if is_alike and not is_mixing else None]

    def _places_among(self, parts: list[int], value: int, component: int) -> list[int]:
        """Returns where the value's component lies, when the parts are put end to end."""
        places, start = [], 0
        for part in parts:
            if part == value:
                places.append(start + component)
            start += self._size(part)
        return places

    def _through_variable(
        self, store: Instruction, carrier: _Carrier, label: Instruction
    ) -> list[_Carrier] | None:
        """Returns the loads that give what a store has written. None if the store is the use."""
        variable, loads = store.pointer if store.opcode == Op.Store else 0, []
        accesses = self._shader.accesses.by_variable.get(variable)
        if not accesses or accesses[0].path.storage != StorageClass.Function:
            return None
        if any(each.instruction.opcode == Op.CopyMemory for each in accesses):
            return None
        for instruction, mode, path in accesses:
            index = self._module.known_constant(path.steps[0].index) if path.steps else None
            is_of_component = index is not None and carrier.component is not None
            if mode is Mode.READ and (not is_of_component or index == carrier.component):
                component = None if path.steps else carrier.component
                loads.append(_Carrier(instruction.result, component, carrier.conditions))
        is_only_store = self._shader.accesses.only_store(variable) is store
        # Then no load comes between the operation and the store, in any turn of a loop.
        is_at_once = self._blocks.label_of(store) is label
        if is_only_store and is_at_once and all(self._follows(e.value, store) for e in loads):
            return loads
        return None if any(map(self._is_read, loads)) else []

    def _is_read(self, load: _Carrier) -> bool:
        """Whether anything takes that component of what was loaded."""
        return any(
            not is_pure(self._module, user) or self._components_in(user, load.value, load.component)
            for user in self._users(load.value)
        )

    def _follows(self, value: int, store: Instruction) -> bool:
        """Whether every path to a value's instruction passes the store."""
        load, label_of = self._module.values[value], self._blocks.label_of
        if label_of(load) is label_of(store):
            return load.index > store.index
        flow, barred = Flows.of(self._module).around(store), label_of(store).result
        first, own = flow.reachable[0][0].result, label_of(load).result
        if own not in flow.reached_from(barred, []):
            return False
        return first == barred or own not in flow.reached_from(first, [barred])

    def _size(self, value: int) -> int:
        declaration = self._module.declaration_of(value)
        return declaration.part_count if declaration.opcode == Op.TypeVector else 1

    def _places(self, user: Instruction, value: int) -> list[Instruction]:
        if user.opcode == Op.Phi:
            pairs = zip(user.inputs[::2], user.inputs[1::2], strict=True)
            blocks = {block for each, block in pairs if each == value}
            labels = (e for e in self._module.all(Op.Label) if e.result in blocks)
            return [self._blocks.exit_of(each) for each in labels]
        end = self._blocks.exit_of(user)
        return [end if end.index < user.index else user]


def _condition(user: Instruction, carrier: _Carrier) -> tuple[Condition, ...]:
    inputs, value = user.inputs, carrier.value
    if inputs.count(value) > 1:
        return ()
    if user.opcode == Op.Select and value != inputs[0]:
        return (Condition(inputs[0], value == inputs[1], carrier.component),)
    if user.opcode in (Op.LogicalAnd, Op.LogicalOr):
        other = inputs[1] if value == inputs[0] else inputs[0]
        return (Condition(other, user.opcode == Op.LogicalAnd, carrier.component),)
    return ()
