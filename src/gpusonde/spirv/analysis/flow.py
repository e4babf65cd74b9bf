"""Which blocks of a function lead to which."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

_BRANCHES = {Op.Branch, Op.BranchConditional, Op.Switch}


class Flow:
    """The control flow of one function."""

    def __init__(self, module: Module, body: list[Instruction]) -> None:
        self._blocks: dict[int, list[Instruction]] = {}
        successors: defaultdict[int, list[int]] = defaultdict(list)
        self.successors = successors
        label = 0
        for each in body:
            if each.opcode == Op.Label:
                label = each.result
            if label:
                self._blocks.setdefault(label, []).append(each)
                if each.opcode in _BRANCHES:
                    successors[label] += _targets(module, each)
        reached = closure(list(self._blocks)[:1], successors.__getitem__)
        self.reachable = [block for label, block in self._blocks.items() if label in reached]
        self._predecessors: defaultdict[int, list[int]] = defaultdict(list)
        for label in reached:
            for target in successors[label]:
                self._predecessors[target].append(label)

    def block(self, label: int) -> list[Instruction]:
        return self._blocks[label]

    def entries(self, label: int) -> list[int]:
        """Returns the blocks that branch to this one, whether or not they can run."""
        return [each for each in self._blocks if label in self.successors[each]]

    def reached_from(self, start: int, stops: Collection[int]) -> set[int]:
        """Returns a block and all that follow it, without entering any of `stops`."""
        return closure([start], lambda at: [e for e in self.successors[at] if e not in stops])

    def leading_to(
        self, place: Instruction, stops: Callable[[Instruction], bool]
    ) -> Iterator[Instruction]:
        """Yields what may run before the place, going back along each path until one `stops` it."""
        label, block = next(each for each in self._blocks.items() if place in each[1])
        pending = [(label, block[: block.index(place)])]
        seen: set[int] = set()
        while pending:
            label, block = pending.pop()
            for each in reversed(block):
                yield each
                if stops(each):
                    break
            else:
                earlier = set(self._predecessors[label]) - seen
                seen |= earlier
                pending += [(each, self._blocks[each]) for each in earlier]


class Flows(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._by_function: dict[Instruction, Flow] = {}

    def around(self, instruction: Instruction) -> Flow:
        """Returns that of the function which the instruction is in."""
        blocks = Blocks.of(self.module)
        function = blocks.start_of_function(instruction)
        if function not in self._by_function:
            self._by_function[function] = Flow(self.module, blocks.function_of(function))
        return self._by_function[function]


def closure(starts: Iterable[int], following: Callable[[int], list[int]]) -> set[int]:
    found, pending = set(), list(starts)
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += following(each)
    return found


def _targets(module: Module, instruction: Instruction) -> list[int]:
    operands = instruction.operands
    if instruction.opcode == Op.Branch:
        return operands[:1]
    if instruction.opcode == Op.BranchConditional:
        return operands[1:3]
    is_wide = module.declaration_of(instruction.selector).width > 32
    return operands[1 :: 3 if is_wide else 2]
