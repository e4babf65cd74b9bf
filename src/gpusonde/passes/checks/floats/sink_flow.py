"""Finds, without running the shader, which sinks each float may reach.

The graph has a node for each cell of a value, of a function's result, and of a variable that only
its invocation can read. It ignores the order of stores and which branch is taken: the device
settles those, since a NaN that was overwritten or not selected never arrives at the sink.
A set of sinks is an integer with a bit for each.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gpusonde.passes.checks.floats import sinks as tables
from gpusonde.passes.checks.floats.cells import Cells
from gpusonde.passes.checks.floats.copied_bits import CopiedBits
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.intermediates import intermediate_of
from gpusonde.passes.checks.floats.overflows import is_logistic, quotient_of
from gpusonde.passes.checks.floats.sinks import Sink, Use
from gpusonde.passes.device.small_types import is_only_stored
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.mixing import MIXING_GLSL
from gpusonde.spirv.analysis.uses import used_values, values_known_after
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import OPCODES, Op, OpClass

# Stands for every use at which the value cannot be tested. What may reach one counts as used.
UNTESTED = 1
_Node = tuple[int, int]  # an id and a cell
_ROOTS = (Op.Variable, Op.FunctionParameter)
_HAVE_NO_USE = (Op.Variable, Op.Function, Op.FunctionParameter, Op.Label)


class SinkFlow:
    def __init__(self, shader: Shader, types: FloatTypes) -> None:
        self._shader = shader
        self._module = module = shader.module
        self._types = types
        self._cells = Cells(module, types)
        self._copies = CopiedBits(shader, types)
        self.sinks: dict[Sink, int] = {}  # each with its bit
        self._sources: defaultdict[_Node, list[_Node]] = defaultdict(list)
        self._reached: defaultdict[_Node, int] = defaultdict(int)
        self._escapes = {each for each, _ in shader.accesses.escapes}
        for each in module.code:
            if each.opcode not in _HAVE_NO_USE and not shader.blocks.is_debug(each):
                self._add(each)
        # What a callback returns goes into a cooperative matrix.
        self._lose_values(Calls.of(module).callbacks)
        self._spread()

    def of_value(self, value: int, path: Sequence[int], type_id: int) -> list[int]:
        """Returns the sinks of each cell of a value's part, which has that type."""
        (start,) = self._cells.starts(self._module.type_of(value), path)
        return [self._reached[value, start + cell] for cell in range(self._cells.count(type_id))]

    def of_copy(self, copy: Instruction, path: Sequence[int], type_id: int) -> list[int]:
        """The same for what an OpCopyMemory has written."""
        places, count = self._places(copy.target), self._cells.count(type_id)
        if places is None or len(places) > 1:
            return [UNTESTED] * count
        (start,) = self._cells.starts(self._shader.pointers.path(copy.target).pointee, path)
        return [self._reached[node] for node in places[0][start : start + count]]

    def _nodes(self, value: int) -> list[_Node]:
        definition = self._module.values.get(value)
        count = self._cells.count(definition.result_type) if definition else 0
        return [(value, cell) for cell in range(count)]

    def _places(self, pointer: int) -> list[list[_Node]] | None:
        """Returns each run of cells that it may point to, or None if they are not followed."""
        if self._shader.pointers.storage(pointer) not in OWN_STORAGE:
            return None
        module, path = self._module, self._shader.pointers.path(pointer)
        if path.root.opcode not in _ROOTS or not path.pointee:
            return None
        indexes = (module.known_constant(step.index) for step in path.steps)
        starts = self._cells.starts(module.pointee(path.root.result_type), indexes)
        cells = range(self._cells.count(path.pointee))
        return [[(path.variable, start + cell) for cell in cells] for start in starts]

    def _join(self, sources: Iterable[_Node], targets: Iterable[_Node]) -> None:
        for source, target in zip(sources, targets, strict=False):
            self._sources[target].append(source)

    def _add(self, each: Instruction) -> None:
        opcode, inputs = each.opcode, each.inputs
        if opcode == Op.Load:
            self._add_load(each.pointer, self._nodes(each.result))
        elif opcode == Op.Store:
            self._add_store(each)
        elif opcode == Op.CopyMemory:
            self._add_copy(each)
        elif opcode == Op.FunctionCall:
            self._add_call(each)
        elif opcode == Op.ReturnValue:
            function = Calls.of(self._module).function_of(each)
            self._join(self._nodes(each.value), self._nodes(function))
        elif opcode in (Op.Phi, Op.Select) and each not in self._escapes:
            for value in inputs[::2] if opcode == Op.Phi else inputs[1:]:
                self._join(self._nodes(value), self._nodes(each.result))
        elif opcode in (Op.CompositeExtract, Op.CompositeInsert):
            self._add_part(each)
        elif opcode == Op.VectorShuffle:
            both = self._nodes(inputs[0]) + self._nodes(inputs[1])
            for chosen, target in zip(inputs[2:], self._nodes(each.result), strict=False):
                self._join(both[chosen : chosen + 1], [target])
        elif original := self._copies.undone_by(each):
            self._join(self._nodes(original), self._nodes(each.result))
        elif opcode == Op.CompositeConstruct:
            targets = self._nodes(each.result)
            # The elements of an array wrap around to the same cells.
            for place, source in enumerate(node for e in inputs for node in self._nodes(e)):
                self._sources[targets[place % len(targets)]].append(source)
        else:
            self._add_operation(each)

    def _add_load(self, pointer: int, targets: list[_Node]) -> None:
        for place in (targets and self._places(pointer)) or ():
            self._join(place, targets)

    def _add_store(self, store: Instruction) -> None:
        if sources := self._nodes(store.object):
            places = self._places(store.pointer)
            if places is None:
                self._add_sink(Sink(store, store.object, Use.LEAVES))
            for place in places or ():
                self._join(sources, place)

    def _add_copy(self, copy: Instruction) -> None:
        targets = self._places(copy.target)
        if targets is None:
            self._lose(copy.source)
        for target in targets or ():
            self._add_load(copy.source, target)

    def _add_call(self, call: Instruction) -> None:
        self._join(self._nodes(call.function), self._nodes(call.result))
        parameters = Calls.of(self._module).parameters(call.function)
        for argument, parameter in zip(call.arguments, parameters, strict=False):
            self._join(self._nodes(argument), self._nodes(parameter))
            for outer in self._places(argument) or ():
                for inner in self._places(parameter) or ():
                    self._join(outer, inner)
                    self._join(inner, outer)

    def _add_part(self, each: Instruction) -> None:
        whole, result = self._nodes(each.composite), self._nodes(each.result)
        if not whole:
            return
        whole_type = self._module.type_of(each.composite)
        (start,) = self._cells.starts(whole_type, each.indexes)
        if each.opcode == Op.CompositeExtract:
            self._join(whole[start:], result)
            return
        self._join(self._nodes(each.object), result[start:])
        is_replaced = self._module.types[whole_type].opcode == Op.TypeVector
        for cell in range(len(whole)):
            if not (is_replaced and cell == start):
                self._sources[result[cell]].append(whole[cell])

    def _add_operation(self, each: Instruction) -> None:
        module = self._module
        operands = used_values(module, each)
        if each.opcode in OpClass.Image:
            # These follow a mask. A level or a gradient that is infinite is clamped.
            for value in filter(self._nodes, each.inputs[len(operands) + 1 :]):
                self._add_sink(Sink(each, value, Use.HIDES_NAN))
        elif each.opcode not in OPCODES:
            self._lose_values(each.operands)
        if intermediate_of(self._shader, self._types, each):
            self._number(Sink(each, each.result, Use.INSIDE))
        if each.opcode in tables.PRODUCTS:
            self._add_reciprocal(each)
        for value in dict.fromkeys(operands):
            if each in self._escapes or each.opcode in OpClass.Atomic:
                self._lose(value)
            if not (sources := self._nodes(value)):
                continue
            if each.opcode == Op.Bitcast and self._is_integer_in_disguise(each):
                continue
            for use in tables.uses_of(module, each, value):
                self._add_sink(Sink(each, value, use))
            targets = self._nodes(each.result) if module.has_result(each) else []
            if len(sources) == len(targets) and is_componentwise(self._shader, each):
                self._join(sources, targets)
            else:
                for target in targets:
                    self._sources[target] += sources

    def _add_reciprocal(self, product: Instruction) -> None:
        shader = self._shader
        quotient = quotient_of(shader, product) if shader.leaf_type(product.result_type) else None
        if not quotient or is_logistic(shader, *quotient):
            return
        label = shader.blocks.label_of(product)
        is_beside = label.index < self._module.values[quotient.divisor].index
        if is_beside or quotient.divisor in values_known_after(self._module, product):
            self._add_sink(Sink(product, quotient.divisor, Use.SCALES))

    def _is_integer_in_disguise(self, cast: Instruction) -> bool:
        """Shaders carry integers in floats, so what was only loaded may never have been one."""
        is_float = self._types.holds_floats(cast.result_type)
        return not is_float and bool(self._copies.pointer(cast.operand, cast))

    def _add_sink(self, sink: Sink) -> None:
        type_id = self._module.type_of(sink.value)
        is_leaf = self._shader.leaf_type(type_id) is not None
        can_test = self._types.fits_in_message(type_id)
        if not can_test or (not is_leaf and is_only_stored(self._module, type_id)):
            self._lose_values([] if sink.use is Use.ROOT else [sink.value])
            return
        bit = self._number(sink)
        for node in self._nodes(sink.value):
            self._reached[node] |= bit

    def _number(self, sink: Sink) -> int:
        return self.sinks.setdefault(sink, UNTESTED << len(self.sinks) + 1)

    def _lose_values(self, values: Iterable[int]) -> None:
        for node in (node for value in values for node in self._nodes(value)):
            self._reached[node] |= UNTESTED

    def _lose(self, pointer: int) -> None:
        for node in (node for place in self._places(pointer) or () for node in place):
            self._reached[node] |= UNTESTED

    def _spread(self) -> None:
        # Values mostly flow towards higher ids, so that few nodes are visited twice.
        reached = self._reached
        pending = sorted({*reached, *self._sources})
        while pending:
            target = pending.pop()
            if sinks := reached[target]:
                for source in self._sources.get(target, ()):
                    if sinks & ~reached[source]:
                        reached[source] |= sinks
                        pending.append(source)


def is_componentwise(shader: Shader, operation: Instruction) -> bool:
    if tables.is_glsl(shader.module, operation):
        return operation.extended_opcode not in MIXING_GLSL
    return operation.opcode in tables.COMPONENTWISE
