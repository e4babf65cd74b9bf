"""Passes a small number from one invocation to its workgroup, before the shader begins.

A shader may use all the shared memory that the device has. So the number goes through a scalar
of the shader's own, which holds nothing yet, and which is zero afterwards.
"""

from gpusonde.passes.device.accesses import accesses_of
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.entry import Prologue
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.flow import functions_under
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import MemoryAccess, Op, Scope, StorageClass

_SHARED = StorageClass.Workgroup


class Mailbox:
    def __init__(self, shader: Shader, emitter: Emitter, prologue: Prologue) -> None:
        editor, module = emitter.editor, shader.module
        self._editor = editor
        self._is_explicit = emitter.has_vulkan_model
        functions = functions_under(module, shader.blocks, prologue.entry.function)
        for access in accesses_of(shader).all:
            root = access.path.root
            if access.path.storage != _SHARED or root.opcode != Op.Variable:
                continue
            is_used = shader.blocks.function_of(access.instruction)[0].operands[1] in functions
            found = _first_number(module, module.pointee(root.operands[0]))
            if is_used and found:
                self._variable, (self._type, self._path) = access.path.variable, found
                return
        self._variable, self._type, self._path = (
            editor.variable(_SHARED, editor.uint),
            editor.uint,
            [],
        )
        if module.version >= (1, 4):
            prologue.interface.append(self._variable)

    def put(self, code: Code, word: int) -> None:
        """The word must be under 128."""
        editor, value = self._editor, word
        if self._is_float:
            value = code.value(Op.ConvertUToF, editor.float32(), value)
        if self._type != self._wide_type:
            value = code.value(self._conversion, self._type, value)
        code.do(
            Op.Store, self._pointer(code), value, *self._access(MemoryAccess.MakePointerAvailable)
        )

    def get(self, code: Code) -> int:
        access = self._access(MemoryAccess.MakePointerVisible)
        value = code.value(Op.Load, self._type, self._pointer(code), *access)
        if self._type != self._wide_type:
            value = code.value(self._conversion, self._wide_type, value)
        return code.uint(Op.ConvertFToU, value) if self._is_float else value

    @property
    def _is_float(self) -> bool:
        declaration = self._editor.module.types.get(self._type)
        return bool(declaration and declaration.opcode == Op.TypeFloat)

    @property
    def _wide_type(self) -> int:
        return self._editor.float32() if self._is_float else self._editor.uint

    @property
    def _conversion(self) -> int:
        if self._is_float:
            return Op.FConvert
        return (
            Op.Bitcast if self._editor.module.types[self._type].operands[1] == 32 else Op.SConvert
        )

    def _pointer(self, code: Code) -> int:
        if not self._path:
            return self._variable
        pointer_type = self._editor.pointer(_SHARED, self._type)
        return code.value(
            Op.AccessChain, pointer_type, self._variable, *map(self._editor.u32, self._path)
        )

    def _access(self, making: int) -> list[int]:
        if not self._is_explicit:
            return []
        return [making | MemoryAccess.NonPrivatePointer, self._editor.u32(Scope.Workgroup)]


def _first_number(module: Module, type_id: int) -> tuple[int, list[int]] | None:
    """Returns the type of the first integer or ordinary float in a type, and the way to it."""
    declaration = module.types[type_id]
    opcode, (_, *operands) = declaration.opcode, declaration.operands
    if opcode == Op.TypeInt or (opcode == Op.TypeFloat and len(operands) == 1):
        return type_id, []
    if opcode in (Op.TypeArray, Op.TypeVector, Op.TypeMatrix):
        operands = operands[:1]
    elif opcode != Op.TypeStruct:
        return None
    for index, part in enumerate(operands):
        if found := _first_number(module, part):
            return found[0], [index, *found[1]]
    return None
