"""Finds an instruction that has surely run before another, whose test then need not be repeated."""

from collections import defaultdict
from collections.abc import Hashable

from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.ir.module import Instruction, Module


class EarlierTests:
    """Call it in the order of the module, in which a block follows those that dominate it."""

    def __init__(self, module: Module) -> None:
        self._blocks = Blocks.of(module)
        self._flows = Flows.of(module)
        self._tests: defaultdict[Hashable, list[Instruction]] = defaultdict(list)
        self._dominated: dict[int, set[int]] = {}  # by label

    def find_or_add(self, subject: Hashable, at: Instruction) -> Instruction | None:
        """Returns a test of the subject that dominates `at`. Otherwise `at` becomes one."""
        tests = self._tests[self._blocks.start_of_function(at), subject]
        label = self._blocks.label_of(at).result
        for each in tests:
            if label in self._dominated_by(each):
                return each
        tests.append(at)
        return None

    def _dominated_by(self, instruction: Instruction) -> set[int]:
        label = self._blocks.label_of(instruction).result
        if label not in self._dominated:
            flow = self._flows.around(instruction)
            first = flow.reachable[0][0].result
            around = set() if first == label else flow.reached_from(first, [label])
            reached = {block[0].result for block in flow.reachable}
            self._dominated[label] = (reached - around) | {label}
        return self._dominated[label]
