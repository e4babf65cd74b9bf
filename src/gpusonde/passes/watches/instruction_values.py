"""The values that can be named just after an instruction, by their names in the decompiled text."""

from gpusonde.passes.device.phrase import is_showable, storage_of
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.parts import follow, root_of
from gpusonde.spirv.analysis.uses import values_known_after
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_STORED_OPERAND = {Op.Store: 1, Op.ImageWrite: 2}
# Reading any other could race, or is forbidden in some stage.
_READABLE = (StorageClass.Function, StorageClass.Private, StorageClass.Input)


class InstructionValues:
    def __init__(self, shader: Shader, instruction: Instruction, code: Code) -> None:
        self._shader = shader
        self._module = module = shader.module
        self._code = code
        result = instruction.operands[1] if module.has_result(instruction) else 0
        if instruction.opcode in _STORED_OPERAND:
            result = instruction.operands[_STORED_OPERAND[instruction.opcode]]
        self._ids = {"result": result} if is_showable(module, result) else {}
        known = values_known_after(module, shader.blocks, instruction)
        for value in sorted(known, key=lambda each: -module.values[each].index):
            if is_showable(module, value) or self._is_variable(value):
                self._ids.setdefault(shader.names.name(value) or f"_{value}", value)
                self._ids[f"_{value}"] = value

    @property
    def names(self) -> tuple[str, ...]:
        """The nearest first."""
        return tuple(self._ids)

    def read(self, name: str) -> tuple[int, int] | None:
        """Returns the value and the type of a name or of a part, such as `_12.x`."""
        root, steps = root_of(name)
        if root not in self._ids:
            return None
        value = self._ids[root]
        if self._is_variable(value):
            return self._load(value, steps)
        whole = self._module.type_of(value)
        part = follow(self._shader, whole, steps)
        if part is None:
            return None
        if not part.path:
            return value, whole
        leaf = self._shader.leaf_type(part.type_id)
        # A shader that only stores a small type may not take its vectors apart.
        if leaf and leaf.scalar.value.endswith(("8", "16")):
            return None
        return self._code.value(Op.CompositeExtract, part.type_id, value, *part.path), part.type_id

    def _is_variable(self, value: int) -> bool:
        is_declared = self._module.values[value].opcode == Op.Variable
        return is_declared and storage_of(self._module, value) in _READABLE

    def _load(self, variable: int, steps: str) -> tuple[int, int] | None:
        module, editor = self._module, self._code.editor
        part = follow(self._shader, module.pointee(module.type_of(variable)), steps)
        if part is None or not self._shader.leaf_type(part.type_id):
            return None
        pointer_type = editor.pointer(module.values[variable].operands[2], part.type_id)
        pointer = self._code.value(
            Op.AccessChain, pointer_type, variable, *map(editor.u32, part.path)
        )
        return self._code.value(Op.Load, part.type_id, pointer), part.type_id
