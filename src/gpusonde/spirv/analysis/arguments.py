"""Follows a function's parameter back to what its callers pass."""

from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op


def passed_binding(module: Module, value: int) -> tuple[int, int] | None:
    """Returns the set and the binding of a pointer or an image, if all calls agree on them."""
    pointers, calls = Pointers.of(module), Calls.of(module)
    pending, seen, bindings = [value], set(), set()
    while pending:
        origin = pointers.origin(pending.pop())
        if origin in seen:
            continue
        seen.add(origin)
        definition = module.values.get(origin)
        if definition is not None and definition.opcode == Op.FunctionParameter:
            function = calls.function_of(definition)
            place = calls.parameters(function).index(origin)
            pending += [call.arguments[place] for call in calls.to(function)]
        else:
            bindings.add(pointers.binding(origin))
    return bindings.pop() if len(bindings) == 1 else None
