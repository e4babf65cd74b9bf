"""Keeps an instruction from running where a condition fails. Its result is then zero.

That splits its block in three. The last part takes the block's place in the phis that follow.

    before:  ...; if the condition holds, go to body, or else to merge
    body:    value = the instruction
    merge:   result = phi(value from body, zero from before); the rest of the block
"""

from collections.abc import Sequence
from itertools import islice

from gpusonde.passes.device.small_types import conversion, scalar_of, wide_type
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.builder import Builder, Operand
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import NO_CONTROL, Op
from gpusonde.spirv.ir.values import Bool, Value

_LEAVES = (Op.TypeInt, Op.TypeFloat, Op.TypeBool, Op.TypeVector)


class Guards:
    """Call its methods in the order of the module. Each replaces the instruction."""

    def __init__(self, code: Builder) -> None:
        self._code = code
        self._editor = code.editor
        self._module = code.module
        self._blocks = Blocks.of(code.module)

    def load_or_zero(self, load: Instruction, condition: Bool, pointer: Value) -> None:
        """`pointer` must be safe to read wherever the condition fails."""
        code, kind = self._code, self._module.types[load.result_type]
        _, *memory_access = load.inputs
        if kind.opcode not in _LEAVES:
            self.skip_unless(load, condition, [pointer, *memory_access])
            return
        with code.instead_of(load):
            loaded = self._widened(code.op(Op.Load, load.result_type, pointer, *memory_access))
            is_vector = kind.opcode == Op.TypeVector
            keeps = code.vector([condition] * kind.part_count) if is_vector else condition
            self._give_result(load, loaded.type, Op.Select, keeps, loaded, code.null(loaded.type))

    def skip_unless(
        self, instruction: Instruction, condition: Bool, inputs: Sequence[Operand] = ()
    ) -> None:
        """`inputs` replace those of an instruction that has a result."""
        if not self._can_split(instruction):
            # Then it is reported, and runs as it is.
            return
        code, editor, label = self._code, self._editor, self._blocks.label_of(instruction).result
        with code.instead_of(instruction):
            if label not in editor.last_parts:
                self._end_loop_header(instruction, label)
            before = editor.last_parts.get(label, label)
            body, merge = editor.new_id(), editor.new_id()
            editor.last_parts[label] = merge
            has_result = self._module.has_result(instruction)
            zero = self._zero(instruction.result_type) if has_result else None
            code.do(Op.SelectionMerge, merge, NO_CONTROL)
            code.do(Op.BranchConditional, condition, body, merge)
            code.do(Op.Label, body)
            if has_result:
                inputs = inputs or instruction.inputs
                value = self._widened(code.op(instruction.opcode, instruction.result_type, *inputs))
            else:
                code.do(instruction.opcode, *instruction.operands)
            code.do(Op.Branch, merge)
            code.do(Op.Label, merge)
            if zero is not None:
                self._give_result(instruction, value.type, Op.Phi, value, body, zero, before)

    def _zero(self, type_id: int) -> Value:
        """No constant can hold a device address, a tensor layout or a view."""
        code, editor = self._code, self._editor
        if self._module.types[type_id].opcode == Op.TypePointer:
            return code.op(Op.Bitcast, type_id, editor.u32_vector(0, 0))
        if self._has_no_null(type_id):
            return code.value(editor.constant(Op.Undef, type_id), type_id)
        return code.null(self._selectable(type_id))

    def _has_no_null(self, type_id: int) -> bool:
        kind = scalar_of(self._module, type_id)
        if kind.opcode == Op.TypeStruct:
            return any(map(self._has_no_null, kind.member_types))
        return kind.opcode in (Op.TypePointer, Op.TypeTensorLayoutNV, Op.TypeTensorViewNV)

    def _selectable(self, type_id: int) -> int:
        """Returns the type in which a value of this type can go through a select or a phi."""
        is_leaf = self._module.types[type_id].opcode in _LEAVES
        return wide_type(self._editor, type_id) if is_leaf else type_id

    def _widened(self, value: Value) -> Value:
        wide = self._selectable(value.type)
        if wide == value.type:
            return value
        return self._code.op(conversion(self._module, value.type), wide, value)

    def _give_result(
        self, instruction: Instruction, wide: int, opcode: int, *operands: Operand
    ) -> None:
        code, type_id, result = self._code, instruction.result_type, instruction.result
        if wide == type_id:
            code.do(opcode, type_id, result, *operands)
        else:
            value = code.op(opcode, wide, *operands)
            code.do(conversion(self._module, type_id), type_id, result, value)

    def _end_loop_header(self, instruction: Instruction, label: int) -> None:
        """A loop's merge instruction has to stay in the block that the loop comes back to."""
        merge = self._blocks.exit_of(instruction)
        if merge.opcode != Op.LoopMerge:
            return
        rest = self._editor.last_parts[label] = self._editor.new_id()
        end, step, *controls = merge.operands
        self._editor.replace(merge)
        self._code.do(Op.LoopMerge, end, rest if step == label else step, *controls)
        self._code.do(Op.Branch, rest)
        self._code.do(Op.Label, rest)

    def _can_split(self, instruction: Instruction) -> bool:
        module, start = self._module, self._blocks.label_of(instruction)
        end = self._blocks.exit_of(instruction)
        if end.opcode == Op.LoopMerge:
            following = islice(module.instructions, end.index + 1, None)
            branch = next(each for each in following if not self._blocks.is_debug(each))
            # Away from its merge instruction, a branch must leave the loop or go on with it.
            if branch.opcode == Op.BranchConditional:
                _, if_true, if_false, *_ = branch.operands
                if not {if_true, if_false} & {end.merge_block, end.continue_target, start.result}:
                    return False
        # A sampled image must be used in the block that makes it.
        made = {
            each.result
            for each in module.all(Op.SampledImage)
            if start.index < each.index < instruction.index
        }
        rest = module.instructions[instruction.index : end.index] if made else ()
        return all(made.isdisjoint(used_values(module, each)) for each in rest)
