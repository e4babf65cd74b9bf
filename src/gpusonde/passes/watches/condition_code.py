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
from gpusonde.passes.watches.parts import follow, root_of
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op

# Takes a name, and returns the ids of its value and its type, or None if it does not know it.
# It is asked for a whole name such as `v.x` first, and then for `v`, so it may know either.
Lookup = Callable[[str], tuple[int, int] | None]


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


def emit_condition(shader: Shader, code: Code, condition: Condition, lookup: Lookup) -> int:
    """Adds the test, which has no branch, and returns its bool. Raises ConditionError."""
    values = {name: _components(shader, code, name, lookup) for name in condition.names}
    return _emit(code, condition.expression, values)


def record_when(
    emitter: Emitter, code: Code, holds: int | None, site: Site, words: Sequence[int]
) -> None:
    """Like `emitter.record`, where the bool `holds` is true. None stands for always."""
    if holds is None:
        emitter.record(code, site, words)
        return
    # The branch is in a function of its own: splitting the shader's block would break its phis.
    editor = emitter.editor
    with Function(editor, [editor.bool] + [editor.uint] * len(words)) as guarded:
        is_wanted, *values = guarded.parameters
        with guarded.when(is_wanted):
            emitter.record(guarded, site, values)
    code.call(guarded.id, holds, *words)


def _components(shader: Shader, code: Code, name: str, lookup: Lookup) -> list[Number]:
    if found := lookup(name):
        return _numbers(shader, code, name, *found)
    root, steps = root_of(name)
    whole = lookup(root) if steps else None
    part = whole and follow(shader, whole[1], steps)
    if not whole or not part:
        raise ConditionError(name)
    value, whole_type = whole
    if shader.leaf_type(whole_type):
        # A shader that only stores a small type may not take its vectors apart.
        return [_numbers(shader, code, name, value, whole_type)[part.path[0]]]
    value = code.value(Op.CompositeExtract, part.type_id, value, *part.path)
    return _numbers(shader, code, name, value, part.type_id)


def _numbers(shader: Shader, code: Code, name: str, value: int, type_id: int) -> list[Number]:
    kind = value_type(shader.module, type_id)
    if kind is None:
        raise ConditionError(name, "is not a scalar, a vector or a matrix; name a part of it")
    return numbers_of(code, value, type_id, kind)


def _emit(code: Code, expression: Expression, values: dict[str, list[Number]]) -> int:
    if isinstance(expression, Comparison):
        return code.any(_each_component(code, expression, values))
    if isinstance(expression, Not):
        return code.test(Op.LogicalNot, _emit(code, expression.part, values))
    parts = [_emit(code, each, values) for each in expression.parts]
    return code.all(parts) if isinstance(expression, All) else code.any(parts)


def _each_component(code: Code, test: Comparison, values: dict[str, list[Number]]) -> list[int]:
    left = values[test.name]
    if test.other == Literal("nan"):
        found = [is_nan(code, each) for each in left]
        return found if test.operator == "==" else [code.test(Op.LogicalNot, e) for e in found]
    if isinstance(test.other, Literal):
        orders = [compare_with_literal(code, each, Decimal(test.other.text)) for each in left]
    else:
        right = values[test.other]
        if len(left) == 1:
            left = left * len(right)
        elif len(right) == 1:
            right = right * len(left)
        elif len(left) != len(right):
            problem = f"has {len(left)} components, but {test.other} has {len(right)}"
            raise ConditionError(test.name, problem)
        orders = [compare(code, one, other) for one, other in zip(left, right, strict=True)]
    return [_satisfies(code, test.operator, each) for each in orders]


def _satisfies(code: Code, operator: str, order: Order) -> int:
    if operator == "!=":
        return code.test(Op.LogicalNot, order.equal)
    cases = {"<": order.less, "=": order.equal, ">": order.greater}
    return code.any([holds for sign, holds in cases.items() if sign in operator])
