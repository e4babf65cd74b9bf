"""Has the device test a `--when` condition, and write a record only where it holds."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from gpusonde.events.sites import Site
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.words import value_type
from gpusonde.passes.inspection import Fit, Outcome, Untestable
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition import All, Comparison, Condition, Expression, Literal, Not
from gpusonde.passes.watches.condition_numbers import (
    Number,
    Order,
    compare,
    compare_with_literal,
    is_nan,
    numbers_of,
)
from gpusonde.passes.watches.parts import extract, follow, root_of
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.values import Bool, UInt, Value

# Takes a name, and returns its value, or None if it does not know it.
# It is asked for a whole name such as `v.x` first, and then for `v`, so it may know either.
Lookup = Callable[[str], Value | None]


class ConditionError(Exception):
    """The condition cannot be tested at this place, so nothing may be printed there."""

    def __init__(self, name: str, problem: str = "") -> None:
        """`problem` is empty for a name that is not known."""
        super().__init__(name, problem)
        self.name = name
        self.problem = problem

    def outcome(self, known: Sequence[str]) -> Outcome:
        """`known` has the names that the place offers."""
        return Outcome(
            Fit.NO_CONDITION, untestable=Untestable(self.name, self.problem, tuple(known))
        )


def emit_condition(shader: Shader, code: Builder, condition: Condition, lookup: Lookup) -> Bool:
    """Adds the test, which has no branch, and returns its result. Raises ConditionError."""
    values = {name: _components(shader, name, lookup) for name in condition.names}
    return _emit(code, condition.expression, values)


def record_when(emitter: Emitter, holds: Bool | None, site: Site, words: Sequence[UInt]) -> None:
    """Like `emitter.record`, where `holds` is true. None stands for always."""
    if holds is None:
        emitter.record(site, words)
        return
    # The branch is in a function of its own: splitting the shader's block would break its phis.
    with emitter.code.function() as guarded, emitter.code.when(guarded.parameter(Bool)):
        emitter.record(site, guarded.words(len(words)))
    guarded(holds, *words)


def _components(shader: Shader, name: str, lookup: Lookup) -> list[Number]:
    if (value := lookup(name)) is not None:
        return _numbers(name, value)
    root, steps = root_of(name)
    whole = lookup(root) if steps else None
    if whole is None or not (part := follow(shader, whole.type, steps)):
        raise ConditionError(name)
    if shader.leaf_type(whole.type):
        # A shader that only stores a small type may not take its vectors apart.
        return [_numbers(name, whole)[part.path[0]]]
    return _numbers(name, extract(whole, part.path, part.type_id))


def _numbers(name: str, value: Value) -> list[Number]:
    kind = value_type(value.code.module, value.type)
    if kind is None:
        raise ConditionError(name, "is not a scalar, a vector or a matrix; name a part of it")
    return numbers_of(value, kind)


def _emit(code: Builder, expression: Expression, values: dict[str, list[Number]]) -> Bool:
    if isinstance(expression, Comparison):
        return code.any(_each_component(expression, values))
    if isinstance(expression, Not):
        return ~_emit(code, expression.part, values)
    parts = [_emit(code, each, values) for each in expression.parts]
    return code.all(parts) if isinstance(expression, All) else code.any(parts)


def _each_component(test: Comparison, values: dict[str, list[Number]]) -> list[Bool]:
    left = values[test.name]
    if test.other == Literal("nan"):
        return [is_nan(each) if test.operator == "==" else ~is_nan(each) for each in left]
    if isinstance(test.other, Literal):
        orders = [compare_with_literal(each, Decimal(test.other.text)) for each in left]
    else:
        right = values[test.other]
        if len(left) == 1:
            left = left * len(right)
        elif len(right) == 1:
            right = right * len(left)
        elif len(left) != len(right):
            problem = f"has {len(left)} components, but {test.other} has {len(right)}"
            raise ConditionError(test.name, problem)
        orders = list(map(compare, left, right))
    return [_satisfies(test.operator, each) for each in orders]


def _satisfies(operator: str, order: Order) -> Bool:
    if operator == "!=":
        return ~order.equal
    cases = {"<": order.less, "=": order.equal, ">": order.greater}
    return order.equal.code.any(holds for sign, holds in cases.items() if sign in operator)
