"""Builds the doctor's shaders, so that no compiler is needed."""

from array import array
from collections.abc import Callable
from functools import cached_property

from gpusonde.doctor.conformance.job import BUFFER_BINDING, BUFFER_SET, GROUP_SIZE, SIDE
from gpusonde.passes.printf import PRINTF_SET
from gpusonde.spirv.ir import spec
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Module, string_words
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionModel, Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value, Variable

_MAIN, _FILE, _VOID, _SIGNATURE, _LABEL, _BOUND = range(1, 7)
_SPIRV_1_0 = 0x10000
_DEBUG_PRINTF = 1


def _empty_shader(file: str, group_size: int, model: int) -> Module:
    modes = {
        ExecutionModel.GLCompute: [spec.ExecutionMode.LocalSize, group_size, 1, 1],
        ExecutionModel.Fragment: [spec.ExecutionMode.OriginUpperLeft],
    }
    words = [
        *(spec.MAGIC, _SPIRV_1_0, 0, _BOUND, 0),
        *encode(Op.Capability, spec.Capability.Shader),
        *encode(Op.MemoryModel, spec.AddressingModel.Logical, spec.MemoryModel.GLSL450),
        *encode(Op.EntryPoint, model, _MAIN, *string_words("main")),
        *(encode(Op.ExecutionMode, _MAIN, *modes[model]) if model in modes else ()),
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


def build_shader(
    file: str,
    body: Callable[["ShaderBuilder"], None],
    group_size: int = GROUP_SIZE,
    model: int = ExecutionModel.GLCompute,
) -> bytes:
    """Returns a shader of what `body` adds. Its kernel and its prints have the name `file`."""
    shader = ShaderBuilder(Editor(_empty_shader(file, group_size, model)), model)
    with shader.function() as function:
        body(shader)
    with shader.before(shader.module.all(Op.Return)[0]):
        function()
    entry = shader.module.all(Op.EntryPoint)[0]
    shader.editor.replace(entry, encode(Op.EntryPoint, *entry.operands, *shader.interface.values()))
    return shader.editor.to_bytes()


class ShaderBuilder(Builder):
    def __init__(self, editor: Editor, model: int) -> None:
        super().__init__(editor)
        self.model = model
        self.interface: dict[int, int] = {}

    def invocation(self) -> UInt:
        """Adds a load of the global id's x, the vertex's index, or the pixel's place by rows."""
        editor = self.editor
        if self.model == ExecutionModel.Vertex:
            return self.uint(Op.CopyObject, self._input(BuiltIn.VertexIndex, editor.uint))
        if self.model == ExecutionModel.Fragment:
            place = self._input(BuiltIn.FragCoord, editor.vector(editor.float32(), 4))
            x, y = (self.uint(Op.ConvertFToU, place.part(at, editor.float32())) for at in (0, 1))
            return y * SIDE + x
        return self.uint(
            Op.CompositeExtract, self._input(BuiltIn.GlobalInvocationId, editor.uvec(3)), 0
        )

    def cover_viewport(self) -> None:
        """Puts the three vertices at (-1, -1), (3, -1) and (-1, 3)."""
        float32, index = self.editor.float32(), self.invocation()
        near, far, zero, one = (self.value(self.editor.f32(e), float32) for e in (-1, 3, 0, 1))
        position = self.vector([*((index == e).select(far, near) for e in (1, 2)), zero, one])
        variable = self._built_in(BuiltIn.Position, StorageClass.Output, position.type)
        self.do(Op.Store, variable, position)

    def argument(self) -> UInt:
        """Adds a load of the launch's argument. Call it once."""
        editor = self.editor
        variable = self._block(StorageClass.PushConstant, Decoration.Block, editor.uint)
        pointer = editor.pointer(StorageClass.PushConstant, editor.uint)
        return self.uint(Op.Load, self.op(Op.AccessChain, pointer, variable, self.word(0)))

    def element(self, index: UInt) -> Variable[Value]:
        """Returns a pointer to one float of the job's buffer."""
        float32 = self.editor.float32()
        pointer = self.editor.pointer(StorageClass.Uniform, float32)
        chain = self.op(Op.AccessChain, pointer, self._buffer, self.word(0), index)
        return Variable(self, chain.id, pointer, float32)

    def to_float(self, word: UInt) -> Value:
        return self.op(Op.ConvertUToF, self.editor.float32(), word)

    def line(self, number: int) -> None:
        """Gives this line to what is added next."""
        self.do(Op.Line, _FILE, number, 0)

    def printf(self, format_text: str, *values: Value | int) -> None:
        editor, text = self.editor, self.editor.new_id()
        string = encode(Op.String, text, *string_words(format_text))
        editor.insert_after(editor.module.all(Op.String)[0], string)
        self.line(1)
        arguments = map(self.operand, values)
        self.op(Op.ExtInst, editor.void, self._printf_set, _DEBUG_PRINTF, text, *arguments)

    def _input(self, built_in: int, type_id: int) -> Value:
        return self.op(Op.Load, type_id, self._built_in(built_in, StorageClass.Input, type_id))

    def _built_in(self, built_in: int, storage: int, type_id: int) -> int:
        if built_in not in self.interface:
            self.interface[built_in] = self.editor.variable(storage, type_id)
            self.editor.decorate(self.interface[built_in], Decoration.BuiltIn, built_in)
        return self.interface[built_in]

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
