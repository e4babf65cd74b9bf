"""Follows each undefined result to its uses, and reports it only if it has one.

Compilers compute both sides of `b != 0 ? a / b : 0`, and shaders compute first and guard later.
So a result is followed through arithmetic, variables and calls. It is *used* where it reaches a
buffer, an output, an index, an image, or a branch that does more than choose values. It is *lost*
where it goes to a large array, to shared memory or to another invocation.

A lost result counts as used, unless all that is wrong is that an operand was a NaN. Kernels compute
the rows past a tile's edge from unset memory, keep those in arrays, and drop them at the end.
"""

from collections.abc import Mapping

from gpusonde.passes.checks.arithmetic.marks import DEFINED, Mark, Marks, joined, mark_of
from gpusonde.passes.checks.arithmetic.numbers import all_of, any_of
from gpusonde.passes.checks.arithmetic.origins import Origin
from gpusonde.passes.checks.arithmetic.reach import Reach, stores_through_argument
from gpusonde.passes.checks.arithmetic.reports import Reports
from gpusonde.passes.checks.arithmetic.results import Results
from gpusonde.passes.checks.arithmetic.rules import OF_NAN
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks.choices import Choice
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.uses import Uses, is_pure, used_values
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import OPCODES, Op, OpClass
from gpusonde.spirv.ir.values import Bool, UInt

_HAVE_NO_USE = (Op.Function, Op.FunctionParameter, Op.Variable, Op.Phi, Op.Line)


class MarkFlow:
    def __init__(
        self,
        shader: Shader,
        emitter: Emitter,
        origins: Mapping[Instruction, Origin],
        has_nan_trap: bool,
    ) -> None:
        self._shader = shader
        self._module = shader.module
        self._code = emitter.code
        self._origins = origins
        self._reach = Reach(shader, origins)
        self._size = self._reach.shapes.size
        self._marks = Marks(shader, emitter, self._reach)
        self._results = Results(self._code, self._reach.shapes, self._marks, self._of)
        self._reports = Reports(emitter, self._marks, origins.values(), has_nan_trap)
        self._known: dict[int, list[Mark]] = {}
        self._merges = {each.merge: each for each in self._reach.choices.values()}

    def add(self) -> None:
        for function in self._module.all(Op.Function):
            self._follow_function(self._shader.blocks.function_of(function))

    @property
    def may_lose_nans(self) -> bool:
        """Ask after `add`."""
        faults = (fault for each in self._origins.values() for fault in each.faults)
        return self._marks.loses_any and any(each.rule is OF_NAN for each in faults)

    def _of(self, value: int) -> list[Mark]:
        """Empty for a value that has no cells."""
        return self._known.get(value) or [DEFINED] * self._size(self._module.type_of(value))

    def _follow_function(self, body: list[Instruction]) -> None:
        code, blocks, reached = self._code, self._shader.blocks, self._reach.reached
        # A phi may take a value that comes later, so its marks get ids now and operands last.
        phis = {
            each: [code.editor.new_id() for _ in range(self._size(each.result_type))]
            for each in body
            if each.opcode == Op.Phi and each.result in reached
        }
        for phi, ids in phis.items():
            self._known[phi.result] = [frozenset([each]) for each in ids]
        self._enter(body)
        for each in body:
            if each.opcode == Op.Label:
                self._marks.begin_block()
                end = blocks.exit_of(each)
                if each in self._merges:
                    self._follow_choice(self._merges[each])
            elif each in self._reach.choices:
                continue
            elif each.opcode not in _HAVE_NO_USE and not blocks.is_debug(each):
                # Nothing may stand between a merge instruction and its branch.
                with code.into([]) as added:
                    self._follow(each, body[0].result)
                if added:
                    code.editor.insert_before(end if end.index < each.index else each, added)
        labels = {each.result: each for each in body if each.opcode == Op.Label}
        for phi, ids in phis.items():
            self._add_phis(phi, ids, labels)

    def _follow_choice(self, choice: Choice) -> None:
        """What an undefined condition has chosen is undefined too."""
        marks, (condition,) = self._marks, self._of(choice.condition)
        if not condition:
            return
        with self._code.before(self._shader.blocks.after(choice.merge)):
            for phi in choice.phis:
                if own := self._known.get(phi.result):
                    self._known[phi.result] = [marks.shortened(each | condition) for each in own]
                else:
                    marks.lose([condition])
            for pointer in (each.pointer for each in choice.stored):
                held = marks.load(pointer) or [DEFINED]
                marks.store(pointer, [each | condition for each in held])

    def _enter(self, body: list[Instruction]) -> None:
        """Takes the parameters' marks, and clears what an earlier call left in the variables'."""
        own = [e for e in body if e.opcode in (Op.FunctionParameter, Op.Variable)]
        if not (own := [each for each in own if each.result in self._reach.reached]):
            return
        label = next(each for each in body if each.opcode == Op.Label)
        self._marks.begin_block()
        with self._code.before(self._shader.blocks.after(label)):
            for each in own:
                if each.opcode == Op.Variable:
                    self._marks.store(each.result, [])
                elif size := self._size(each.result_type):
                    self._known[each.result] = self._marks.held(each.result, range(size))

    def _add_phis(self, phi: Instruction, ids: list[int], labels: dict[int, Instruction]) -> None:
        code, blocks = self._code, self._shader.blocks
        words: dict[int, list[UInt]] = {}
        for value, block in zip(phi.inputs[::2], phi.inputs[1::2], strict=True):
            self._marks.begin_block()
            with code.before(blocks.exit_of(labels[block])):
                words[block] = list(map(self._marks.word, self._of(value)))
        for cell, result in enumerate(ids):
            by_block = {block: own[cell].id for block, own in words.items()}
            code.editor.add_phi(blocks.label_of(phi), code.editor.uint, result, by_block)

    def _follow(self, each: Instruction, function: int) -> None:
        marks, opcode = self._marks, each.opcode
        if opcode == Op.Load:
            if each.result in self._reach.reached:
                self._define(each.result, marks.load(each.pointer))
        elif opcode == Op.Store:
            marks.store(each.pointer, self._known.get(each.object, []))
        elif opcode == Op.CopyMemory:
            marks.store(each.target, marks.load(each.source))
        elif self._reach.computes(each):
            self._compute(each)
        elif opcode == Op.FunctionCall:
            self._follow_call(each)
        elif opcode == Op.ReturnValue and function in self._reach.reached:
            marks.hold(function, self._of(each.value))
        elif not self._known.keys().isdisjoint(each.operands):
            operands = used_values(self._module, each)
            if opcode in OpClass.Image:
                # These follow a mask.
                operands += each.inputs[len(operands) + 1 :]
            is_handed_on = opcode in OpClass.NonUniform or is_pure(self._module, each)
            note = marks.lose if is_handed_on else marks.use
            note(mark for value in operands for mark in self._known.get(value, ()))

    def _compute(self, operation: Instruction) -> None:
        marks = []
        if operation.result in self._reach.reached:
            marks = self._results.of(operation)
            if operation in self._origins:
                marks = self._test(self._origins[operation], marks)
            self._define(operation.result, marks)
        if stores_through_argument(self._module, operation):
            self._marks.store(operation.arguments[1], marks)

    def _define(self, value: int, marks: list[Mark]) -> None:
        if any(marks):
            self._known[value] = marks
            # Which operands of an unknown instruction are values cannot be told.
            if any(each.opcode not in OPCODES for each in Uses.of(self._module).users(value)):
                self._marks.use(marks)

    def _follow_call(self, call: Instruction) -> None:
        """The marks of what a pointer points to are copied in, and back afterwards."""
        marks, reach, pointers = self._marks, self._reach, []
        for argument, parameter in reach.passed(call):
            if self._shader.pointers.storage(argument) is None:
                if parameter in reach.reached:
                    marks.hold(parameter, self._of(argument))
            elif {reach.variable_of(argument), reach.variable_of(parameter)} & reach.reached:
                marks.store(parameter, marks.load(argument))
                pointers.append((argument, parameter))
        with self._code.after(call):
            for argument, parameter in pointers:
                marks.store(argument, marks.load(parameter))
            if call.function in reach.reached:
                cells = range(self._size(call.result_type))
                self._define(call.result, marks.held(call.function, cells))

    def _test(self, origin: Origin, inherited: list[Mark]) -> list[Mark]:
        """Returns the result's marks. What follows from an undefined operand is no new fault."""
        marks = list(inherited)
        self._code.editor.insert_before(origin.operation.instruction, origin.code)
        for fault in origin.faults:
            tests, bit, fired = fault.tests, self._reports.bit_of(fault), []
            for first, test in enumerate(tests):
                if test is False:
                    continue
                cells = range(first, len(marks), len(tests))
                earlier = joined(inherited[each] for each in cells)
                fired.append(all_of(test, self._marks.word(earlier) == 0 if earlier else True))
                own = mark_of(self._as_value(fired[-1]).select(bit, 0))
                for each in cells:
                    marks[each] |= own
            self._reports.hold(fault, self._as_value(any_of(*fired)), origin.words)
        return marks

    def _as_value(self, test: Bool | bool) -> Bool:
        return test if isinstance(test, Bool) else self._code.boolean(test)
