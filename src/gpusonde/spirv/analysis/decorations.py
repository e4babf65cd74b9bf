"""The decorations of ids, and of the members of structs."""

from collections import defaultdict
from collections.abc import Mapping

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Decoration, Op


class Decorations(Analysis):
    """A decoration's value is its first operand, or 0 if it has none."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._on: defaultdict[tuple[int, int | None], dict[int, int]] = defaultdict(dict)
        self._targets: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for each in module.all(Op.Decorate):
            target, decoration, value, *_ = *each.operands, 0
            self._on[target, None][decoration] = self._targets[decoration][target] = value
        for each in module.all(Op.MemberDecorate):
            struct, member, decoration, value, *_ = *each.operands, 0
            self._on[struct, member][decoration] = value

    def on(self, target: int, member: int | None = None) -> Mapping[int, int]:
        """Returns the value of each decoration that an id has, or that a member of it has."""
        return self._on.get((target, member), {})

    def targets(self, decoration: int) -> Mapping[int, int]:
        """Returns the decoration's value for each id that has it."""
        return self._targets.get(decoration, {})

    def binding(self, variable: int) -> tuple[int, int] | None:
        """Returns a variable's set and binding."""
        own = self.on(variable)
        if Decoration.Binding not in own:
            return None
        return own.get(Decoration.DescriptorSet, 0), own[Decoration.Binding]
