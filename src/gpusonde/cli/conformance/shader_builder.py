"""Builds the cases' compute shaders, so that no compiler is needed."""

from array import array
from functools import cached_property

from gpusonde.cli.conformance.job import BUFFER_BINDING, BUFFER_SET, GROUP_SIZE
from gpusonde.passes.printf import PRINTF_SET
from gpusonde.spirv.ir import spec
from gpusonde.spirv.ir.code import Function
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Module, string_words
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, Op, StorageClass

_MAIN, _FILE, _VOID, _SIGNATURE, _LABEL, _BOUND = range(1, 7)
_SPIRV_1_0 = 0x10000
_DEBUG_PRINTF = 1


def _empty_shader(file: str) -> Module:
    words = [
        *(spec.MAGIC, _SPIRV_1_0, 0, _BOUND, 0),
        *encode(Op.Capability, spec.Capability.Shader),
        *encode(Op.MemoryModel, spec.AddressingModel.Logical, spec.MemoryModel.GLSL450),
        *encode(Op.EntryPoint, spec.ExecutionModel.GLCompute, _MAIN, *string_words("main")),
        *encode(Op.ExecutionMode, _MAIN, spec.ExecutionMode.LocalSize, GROUP_SIZE, 1, 1),
        *encode(Op.String, _FILE, *string_words(file)),
        *encode(Op.TypeVoid, _VOID),
        *encode(Op.TypeFunction, _SIGNATURE, _VOID),
        *encode(Op.Function, _VOID, _MAIN, spec.NO_CONTROL, _SIGNATURE),
        *encode(Op.Label, _LABEL),
        *encode(Op.Line, _FILE, 1, 0),
        *encode(Op.Return),
        *encode(Op.FunctionEnd),
    ]
    return Module(array("I", words).tobytes())


class ShaderBuilder(Function):
    """A shader's body. Its kernel and its prints are known by the name `file`."""

    def __init__(self, file: str) -> None:
        super().__init__(Editor(_empty_shader(file)))

    def invocation(self) -> int:
        """Adds a load of the global id's x. Call it once."""
        editor = self.editor
        variable = editor.variable(StorageClass.Input, editor.uvec(3))
        editor.decorate(variable, Decoration.BuiltIn, BuiltIn.GlobalInvocationId)
        entry = editor.module.all(Op.EntryPoint)[0]
        editor.replace(entry, encode(Op.EntryPoint, *entry.operands, variable))
        return self.uint(Op.CompositeExtract, self.value(Op.Load, editor.uvec(3), variable), 0)

    def argument(self) -> int:
        """Adds a load of the launch's argument. Call it once."""
        editor = self.editor
        variable = self._block(StorageClass.PushConstant, Decoration.Block, editor.uint)
        pointer = editor.pointer(StorageClass.PushConstant, editor.uint)
        return self.uint(Op.Load, self.value(Op.AccessChain, pointer, variable, editor.u32(0)))

    def element(self, index: int) -> int:
        """Returns a pointer to one float of the job's buffer."""
        pointer = self.editor.pointer(StorageClass.Uniform, self.editor.float32())
        return self.value(Op.AccessChain, pointer, self._buffer, self.editor.u32(0), index)

    def printf(self, format_text: str, *values: int) -> None:
        editor, text = self.editor, self.editor.new_id()
        string = encode(Op.String, text, *string_words(format_text))
        editor.insert_after(editor.module.all(Op.String)[0], string)
        self.do(Op.Line, _FILE, 1, 0)
        self.value(Op.ExtInst, editor.void, self._printf_set, _DEBUG_PRINTF, text, *values)

    def finish(self) -> bytes:
        editor = self.editor
        self.__exit__()
        call = encode(Op.FunctionCall, editor.void, editor.new_id(), self.id)
        editor.insert_before(editor.module.all(Op.Return)[0], call)
        return editor.to_bytes()

    def _block(self, storage: int, decoration: int, member: int) -> int:
        block = self.editor.distinct_type(Op.TypeStruct, member)
        self.editor.decorate(block, decoration)
        self.editor.decorate_member(block, 0, Decoration.Offset, 0)
        return self.editor.variable(storage, block)

    @cached_property
    def _buffer(self) -> int:
        editor = self.editor
        floats = editor.distinct_type(Op.TypeRuntimeArray, editor.float32())
        editor.decorate(floats, Decoration.ArrayStride, 4)
        variable = self._block(StorageClass.Uniform, Decoration.BufferBlock, floats)
        editor.decorate(variable, Decoration.DescriptorSet, BUFFER_SET)
        editor.decorate(variable, Decoration.Binding, BUFFER_BINDING)
        return variable

    @cached_property
    def _printf_set(self) -> int:
        editor, result = self.editor, self.editor.new_id()
        editor.require_extension("SPV_KHR_non_semantic_info")
        imported = encode(Op.ExtInstImport, result, *string_words(PRINTF_SET))
        editor.insert_before(editor.module.all(Op.MemoryModel)[0], imported)
        return result
