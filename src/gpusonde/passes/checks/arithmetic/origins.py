"""Finds the operations that may have no defined result, and makes the code that tests them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpusonde.events.site_kinds import ARITHMETIC
from gpusonde.events.sites import Site
from gpusonde.passes.checks.arithmetic import rules
from gpusonde.passes.checks.arithmetic.numbers import Number, Test, numbers_of
from gpusonde.passes.checks.arithmetic.rules import Form, Rule
from gpusonde.passes.device.words import to_words
from gpusonde.passes.shader import Shader
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.printf.types import ValueType
from gpusonde.spirv.analysis.arithmetic_guards import ArithmeticGuards
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import GLSL_SET, Glsl, Op
from gpusonde.spirv.ir.values import UInt


class Operation(NamedTuple):
    instruction: Instruction
    form: Form
    operands: list[int]
    is_guarded: bool = False  # by WebGPU's compiler


class Fault(NamedTuple):
    """One way in which an operation's result may be undefined."""

    rule: Rule
    site: Site
    tests: list[Test]  # one for each component, or one for all


class Origin(NamedTuple):
    operation: Operation
    faults: list[Fault]
    words: list[UInt]  # of its messages
    code: list[int]  # computes those and the tests, and must go before the operation


def operations_of(shader: Shader) -> Iterator[Operation]:
    module, guards = shader.module, ArithmeticGuards.of(shader.module)
    for each, (opcode, operands, inner) in guards.operations.items():
        form = rules.CORE[opcode]
        if inner.opcode not in (Op.SRem, Op.SMod):
            own = [rule for rule in form.rules if rule is not rules.NEGATIVE_REMAINDER]
            form = form._replace(rules=own)
        yield Operation(each, form, operands, is_guarded=True)
    for each in module.all(*rules.CORE):
        if each not in guards.parts and each not in guards.operations:
            yield Operation(each, rules.CORE[each.opcode], each.inputs)
    for each in module.extended(GLSL_SET):
        if (function := rules.GLSL.get(each.extended_opcode)) and each not in guards.parts:
            # `frexp` also takes a pointer.
            yield Operation(each, function, each.arguments[: function.text.count("{}")])


class Origins:
    def __init__(self, shader: Shader, code: Builder, features: frozenset[str]) -> None:
        self._shader = shader
        self._module = shader.module
        self._code = code
        self._features = features

    def can_test(self, operation: Operation) -> bool:
        types = map(self._module.type_of, operation.operands)
        return _is_inverse(operation) or all(map(self._shader.leaf_type, types))

    def of(self, operation: Operation) -> Origin | None:
        """Returns None if its constants show that its result is always defined."""
        with self._code.into([]) as code:
            operands = self._operands(operation)
            result = self._shader.leaf_type(operation.instruction.result_type)
            bits = (result.scalar if result else operands[0][0].scalar).bits
            rows = list(operands) if operation.form.is_whole else _by_component(operands)
            faults = []
            for rule in operation.form.rules:
                if rule.lifted_by in self._features:
                    continue
                tests = [rule.is_broken(bits, *each) for each in rows]
                if any(each is not False for each in tests):
                    faults.append(Fault(rule, self._site(operation, rule, bits, operands), tests))
        if not faults:
            return None
        numbers = (number for each in operands for number in each)
        words = [self._code.word(word) for each in numbers for word in each.words]
        return Origin(operation, faults, words, code)

    def _operands(self, operation: Operation) -> list[list[Number]]:
        code, module = self._code, self._module
        if not _is_inverse(operation):
            return [numbers_of(code, each) for each in operation.operands]
        (matrix,) = operation.operands
        scalar = module.types[module.declaration_of(matrix).part_type].part_type
        determinant = code.op(Op.ExtInst, scalar, code.editor.glsl, Glsl.Determinant, matrix)
        kind = self._shader.leaf_type(scalar)
        assert kind
        return [[Number(list(to_words(determinant)), kind.scalar)]]

    def _site(
        self, operation: Operation, rule: Rule, bits: int, operands: Sequence[Sequence[Number]]
    ) -> Site:
        text = f"{rule.problem}: {operation.form.text}"
        if operation.is_guarded:
            text += rule.in_wgsl
        places = (PLACEHOLDER if len(each) == 1 else f"({PLACEHOLDER})" for each in operands)
        text = text.replace("%", "%%").format(*places, bits=bits)
        types = tuple(ValueType(each[0].scalar, len(each)) for each in operands)
        return self._shader.site(ARITHMETIC, operation.instruction, text, types)


def _is_inverse(operation: Operation) -> bool:
    return operation.form is rules.GLSL[Glsl.MatrixInverse]


def _by_component(operands: Sequence[list[Number]]) -> list[list[Number]]:
    """A scalar, such as a bit field's offset, goes with each component."""
    size = max(map(len, operands))
    return [[each[at % len(each)] for each in operands] for at in range(size)]
