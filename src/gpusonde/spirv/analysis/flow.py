"""Which blocks of a function lead to which, and which functions an entry point calls."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op


class Flow:
    """The control flow of one function."""

    def __init__(self, module: Module, body: list[Instruction]) -> None:
        self._blocks: dict[int, list[Instruction]] = {}
        successors: defaultdict[int, list[int]] = defaultdict(list)
        self.successors = successors
        label = 0
        for each in body:
            if each.opcode == Op.Label:
                label = each.operands[0]
            if label:
                self._blocks.setdefault(label, []).append(each)
                successors[label] += _targets(module, each)
        reached = _closure(list(self._blocks)[:1], successors.__getitem__)
        self.reachable = [block for label, block in self._blocks.items() if label in reached]
        self._predecessors: defaultdict[int, list[int]] = defaultdict(list)
        for label in reached:
            for target in successors[label]:
                self._predecessors[target].append(label)

    def entries(self, label: int) -> list[int]:
        """Returns the blocks that branch to this one, whether or not they can run."""
        return [each for each in self._blocks if label in self.successors[each]]

    def reached_from(self, start: int, stops: Collection[int]) -> set[int]:
        """Returns a block and all that follow it, without entering any of `stops`."""
        return _closure([start], lambda at: [e for e in self.successors[at] if e not in stops])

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


def functions_under(module: Module, blocks: Blocks, function: int) -> dict[int, list[Instruction]]:
    """Returns the code of a function and of all that it may call, by their ids."""

    def body(function: int) -> list[Instruction]:
        return blocks.function_of(module.values[function])

    def callees(function: int) -> list[int]:
        return [each.operands[2] for each in body(function) if each.opcode == Op.FunctionCall]

    return {each: body(each) for each in _closure([function], callees)}


def code_of_callers(module: Module, blocks: Blocks, function: int) -> list[list[Instruction]]:
    """Returns, for each entry point that calls the function, all the code that it may run."""
    trees = (functions_under(module, blocks, entry.function) for entry in module.entry_points)
    return [[each for body in tree.values() for each in body] for tree in trees if function in tree]


def _closure(starts: Iterable[int], following: Callable[[int], list[int]]) -> set[int]:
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
    if instruction.opcode == Op.Switch:
        is_wide = module.types[module.type_of(operands[0])].operands[1] > 32
        return operands[1 :: 3 if is_wide else 2]
    return []
