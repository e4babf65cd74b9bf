"""The loops of a function: which code is in each, and which turn an invocation is in."""

from functools import cached_property

from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.flow import Flow
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op


class Loop:
    def __init__(self, blocks: Blocks, flow: Flow, merge: Instruction) -> None:
        self._blocks = blocks
        self._flow = flow
        self.merge = merge
        self.header = blocks.label_of(merge)
        self._end, self._step = merge.operands[:2]

    @cached_property
    def _labels(self) -> set[int]:
        return self._flow.reached_from(self.header.operands[0], [self._end])

    @property
    def can_repeat(self) -> bool:
        """Optimisers wrap code in a loop that never turns, so as to leave it early."""
        return self._step in self._labels

    def holds(self, instruction: Instruction) -> bool:
        return self._blocks.label_of(instruction).operands[0] in self._labels

    def count_turns(self, editor: Editor) -> int:
        """Returns a word that is 0 in the first turn. Any code in the loop may use it."""
        code, turns, header = Code(editor), editor.new_id(), self.header.operands[0]
        one_more = code.by(Op.IAdd, turns, 1)
        inside = self._flow.reached_from(self._step, [header, self._end])
        values = {e: one_more if e in inside else editor.u32(0) for e in self._flow.entries(header)}
        editor.add_phi(self.header, editor.uint, turns, values)
        self.start_turns_with(code)
        return turns

    def start_turns_with(self, code: Code) -> None:
        code.editor.insert_before(self._blocks.after(self.header), code.words)


def loops_of(module: Module, blocks: Blocks) -> list[Loop]:
    """Returns the loops that can repeat. An outer one comes before those within it."""
    loops = []
    for function in module.all(Op.Function):
        body = blocks.function_of(function)
        if merges := [each for each in body if each.opcode == Op.LoopMerge]:
            flow = Flow(module, body)
            loops += [Loop(blocks, flow, each) for each in merges]
    return [each for each in loops if each.can_repeat]
