"""The values that can be named just after an instruction, by their names in the decompiled text."""

from gpusonde.passes.device.phrase import is_showable
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.parts import extract, follow, load, root_of
from gpusonde.spirv.analysis.uses import values_known_after
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Value

# Reading any other could race, or is forbidden in some stage.
_READABLE = (StorageClass.Function, StorageClass.Private, StorageClass.Input)


class InstructionValues:
    def __init__(self, shader: Shader, instruction: Instruction, code: Builder) -> None:
        self._shader = shader
        self._module = module = shader.module
        self._code = code
        result = instruction.result if module.has_result(instruction) else 0
        if instruction.opcode == Op.Store:
            result = instruction.object
        elif instruction.opcode == Op.ImageWrite:
            result = instruction.texel
        self._ids = {"result": result} if is_showable(module, result) else {}
        known = values_known_after(module, instruction)
        for value in sorted(known, key=lambda each: -module.values[each].index):
            if is_showable(module, value) or self._is_variable(value):
                self._ids.setdefault(shader.names.name(value) or f"_{value}", value)
                self._ids[f"_{value}"] = value

    @property
    def names(self) -> tuple[str, ...]:
        """The nearest first."""
        return tuple(self._ids)

    def read(self, name: str) -> Value | None:
        """Returns the value of a name or of a part, such as `_12.x`."""
        root, steps = root_of(name)
        if root not in self._ids:
            return None
        whole = self._code.value(self._ids[root])
        if self._is_variable(whole.id):
            part = follow(self._shader, self._module.pointee(whole.type), steps)
            if part is None or not self._shader.leaf_type(part.type_id):
                return None
            return load(whole, part.path, part.type_id)
        part = follow(self._shader, whole.type, steps)
        if part is None:
            return None
        leaf = self._shader.leaf_type(part.type_id)
        # A shader that only stores a small type may not take its vectors apart.
        if part.path and leaf and leaf.scalar.value.endswith(("8", "16")):
            return None
        return extract(whole, part.path, part.type_id)

    def _is_variable(self, value: int) -> bool:
        definition = self._module.values[value]
        return definition.opcode == Op.Variable and definition.storage_class in _READABLE
