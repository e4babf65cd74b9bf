"""The loops of a function: which code is in each, and which iteration an invocation is in."""

from functools import cached_property

from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt


class Loop:
    def __init__(self, module: Module, merge: Instruction) -> None:
        self._blocks = Blocks.of(module)
        self._flow = Flows.of(module).around(merge)
        self.merge = merge
        self.header = self._blocks.label_of(merge)

    @cached_property
    def _labels(self) -> set[int]:
        return self._flow.reached_from(self.header.result, [self.merge.merge_block])

    @property
    def can_repeat(self) -> bool:
        """Optimisers wrap code in a loop that never repeats, so as to leave it early."""
        return self.merge.continue_target in self._labels

    @property
    def start(self) -> Instruction:
        """Code that goes before this runs first in each iteration."""
        return self._blocks.after(self.header)

    def holds(self, instruction: Instruction) -> bool:
        return self._blocks.label_of(instruction).result in self._labels

    def count_iterations(self, code: Builder) -> UInt:
        """Returns a word that is 0 in the first iteration. Any code in the loop may use it."""
        editor, header = code.editor, self.header.result
        count = UInt(code, editor.new_id(), editor.uint)
        with code.before(self.start):
            one_more = count + 1
        inside = self._flow.reached_from(
            self.merge.continue_target, [header, self.merge.merge_block]
        )
        values = {
            e: one_more.id if e in inside else editor.u32(0) for e in self._flow.entries(header)
        }
        editor.add_phi(self.header, editor.uint, count.id, values)
        return count


def loops_of(module: Module) -> list[Loop]:
    """Returns the loops that can repeat. An outer one comes before those within it."""
    loops = (Loop(module, each) for each in module.all(Op.LoopMerge))
    return [each for each in loops if each.can_repeat]
