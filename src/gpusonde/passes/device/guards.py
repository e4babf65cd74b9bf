"""Keeps an instruction from running where a condition fails. Its result is then zero."""

from collections.abc import Sequence
from itertools import islice

from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import NO_CONTROL, Capability, Op

# Without its capability, such a type may only be loaded, stored and converted.
_SMALL_TYPES = {
    (Op.TypeFloat, 16): Capability.Float16,
    (Op.TypeInt, 16): Capability.Int16,
    (Op.TypeInt, 8): Capability.Int8,
}
_LEAVES = (Op.TypeInt, Op.TypeFloat, Op.TypeBool, Op.TypeVector)


class Guards:
    """Call its methods in the order of the module. `code` has the condition, and is used up."""

    def __init__(self, shader: Shader, editor: Editor) -> None:
        self._module = shader.module
        self._blocks = shader.blocks
        self._editor = editor

    def load_or_zero(self, load: Instruction, code: Code, condition: int, pointer: int) -> None:
        """`pointer` must be safe to read wherever the condition fails."""
        type_id = load.operands[0]
        if self._module.types[type_id].opcode not in _LEAVES:
            self.skip_unless(load, code, condition, [pointer, *load.operands[3:]])
            return
        loaded = code.value(Op.Load, type_id, pointer, *load.operands[3:])
        wide_type, loaded = self._widened(code, type_id, loaded)
        declaration = self._module.types[type_id]
        if declaration.opcode == Op.TypeVector:
            condition = code.splat(condition, self._editor.bool, declaration.operands[2])
        zero = self._editor.null(wide_type)
        self._give_result(load, code, wide_type, Op.Select, condition, loaded, zero)

    def skip_unless(
        self, instruction: Instruction, code: Code, condition: int, inputs: Sequence[int] = ()
    ) -> None:
        """Splits the instruction's block. `inputs` replace those of one that has a result."""
        editor, label = self._editor, self._blocks.label_of(instruction).operands[0]
        if not self._can_split(instruction):
            # Then it is reported, and runs as it is.
            editor.insert_before(instruction, code.words)
            return
        if label not in editor.last_parts:
            self._end_loop_header(instruction, code, label)
        before, body, merge = editor.last_parts.get(label, label), editor.new_id(), editor.new_id()
        editor.last_parts[label] = merge
        has_result = self._module.has_result(instruction)
        type_id = instruction.operands[0]
        if has_result and self._module.types[type_id].opcode == Op.TypePointer:
            zero = code.value(Op.Bitcast, type_id, editor.u32_vector(0, 0))
        else:
            zero = 0
        code.do(Op.SelectionMerge, merge, NO_CONTROL)
        code.do(Op.BranchConditional, condition, body, merge)
        code.do(Op.Label, body)
        if has_result:
            result = code.value(instruction.opcode, type_id, *(inputs or instruction.operands[2:]))
            type_id, result = self._widened(code, type_id, result)
        else:
            code.do(instruction.opcode, *instruction.operands)
        code.do(Op.Branch, merge)
        code.do(Op.Label, merge)
        if has_result:
            zero = zero or self._zero(type_id)
            self._give_result(instruction, code, type_id, Op.Phi, result, body, zero, before)
        else:
            editor.replace(instruction, code.words)

    def _zero(self, type_id: int) -> int:
        """No constant can hold a device address."""
        opcode = Op.Undef if self._holds_address(type_id) else Op.ConstantNull
        return self._editor.constant(opcode, type_id)

    def _holds_address(self, type_id: int) -> bool:
        declaration = self._module.types.get(type_id)
        if declaration and declaration.opcode == Op.TypeStruct:
            return any(map(self._holds_address, declaration.operands[1:]))
        if declaration and declaration.opcode == Op.TypeArray:
            return self._holds_address(declaration.operands[1])
        return bool(declaration and declaration.opcode == Op.TypePointer)

    def _give_result(
        self, instruction: Instruction, code: Code, wide_type: int, opcode: int, *operands: int
    ) -> None:
        type_id, result = instruction.operands[:2]
        if wide_type == type_id:
            code.do(opcode, type_id, result, *operands)
        else:
            wide = code.value(opcode, wide_type, *operands)
            code.do(_conversion(self._scalar(type_id)), type_id, result, wide)
        self._editor.replace(instruction, code.words)

    def _scalar(self, type_id: int) -> Instruction:
        declaration = self._module.types[type_id]
        is_vector = declaration.opcode == Op.TypeVector
        return self._module.types[declaration.operands[1]] if is_vector else declaration

    def _widened(self, code: Code, type_id: int, value: int) -> tuple[int, int]:
        """Returns a type that can be selected, and the value in it."""
        editor, scalar = self._editor, self._scalar(type_id)
        if not is_only_stored(self._module, scalar):
            return type_id, value
        wide = editor.float32() if scalar.opcode == Op.TypeFloat else editor.uint
        if scalar.operands[0] != type_id:
            wide = editor.type(Op.TypeVector, wide, self._module.types[type_id].operands[2])
        return wide, code.value(_conversion(scalar), wide, value)

    def _end_loop_header(self, instruction: Instruction, code: Code, label: int) -> None:
        """A loop's merge instruction has to stay in the block that the loop comes back to."""
        merge = self._blocks.exit_of(instruction)
        if merge.opcode != Op.LoopMerge:
            return
        rest = self._editor.last_parts[label] = self._editor.new_id()
        end, step, *controls = merge.operands
        self._editor.replace(merge)
        code.words += encode(Op.LoopMerge, end, rest if step == label else step, *controls)
        code.do(Op.Branch, rest)
        code.do(Op.Label, rest)

    def _can_split(self, instruction: Instruction) -> bool:
        module, start = self._module, self._blocks.label_of(instruction)
        end = self._blocks.exit_of(instruction)
        if end.opcode == Op.LoopMerge:
            following = islice(module.instructions, end.index + 1, None)
            branch = next(each for each in following if not self._blocks.is_debug(each))
            # Away from its merge instruction, a branch must leave the loop or go on with it.
            leaves = set(branch.operands[1:3]) & {*end.operands[:2], start.operands[0]}
            if branch.opcode == Op.BranchConditional and not leaves:
                return False
        # A sampled image must be used in the block that makes it.
        made = {
            each.operands[1]
            for each in module.all(Op.SampledImage)
            if start.index < each.index < instruction.index
        }
        rest = module.instructions[instruction.index : end.index] if made else ()
        return all(made.isdisjoint(used_values(module, each)) for each in rest)


def is_only_stored(module: Module, declaration: Instruction) -> bool:
    if declaration.opcode not in (Op.TypeInt, Op.TypeFloat):
        return False
    capability = _SMALL_TYPES.get((declaration.opcode, declaration.operands[1]))
    return capability is not None and capability not in module.capabilities


def _conversion(scalar: Instruction) -> int:
    return Op.FConvert if scalar.opcode == Op.TypeFloat else Op.SConvert
