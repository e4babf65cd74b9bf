"""When a shader may ask for a storage buffer's length, and when a word is too small for it.

Both depend on the pipeline, which may be made long after its shader is instrumented. So what the
device allows is taken to be in use.

- A pipeline with descriptor heaps may map a binding to a bare address, on which OpArrayLength is
  invalid. It also maps by a variable's access, so a second variable may be left with no mapping.
- With 64-bit indexing a buffer may be bound with 4 GiB or more. OpArrayLength may give 64 bits only
  if the pipeline asks for that, but the buffer's length in pages fits a word in any pipeline.
"""

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.words import index_word
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import ARRAYS, Path
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Capability, Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, Value

PAGE_BYTES = 1 << 16
PAGES_IN_4_GIB = (1 << 32) // PAGE_BYTES


def is_in_block(module: Module, path: Path, decoration: int) -> bool:
    """Before SPIR-V 1.3, only this decoration tells a storage buffer from a uniform buffer."""
    blocks = Decorations.of(module).targets(decoration)
    return path.pointee in blocks or any(step.container.result in blocks for step in path.steps)


def is_in_bound_buffer(module: Module, path: Path) -> bool:
    """Whether it goes to a storage buffer that has a binding."""
    if path.root.opcode != Op.Variable or not Decorations.of(module).binding(path.variable):
        return False
    is_new_style = path.storage == StorageClass.StorageBuffer
    return is_new_style or is_in_block(module, path, Decoration.BufferBlock)


def declared_type(module: Module, path: Path) -> Instruction:
    return module.types[module.pointee(path.root.result_type)]


class BufferLengths:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter, inspection: Inspection) -> None:
        self._emitter = emitter
        module = self._module = emitter.editor.module
        self.may_be_mapped = (
            "DescriptorHeapEXT" in inspection.features
            or Capability.DescriptorHeapEXT in module.capabilities
        )
        self.may_be_large = (
            "Shader64BitIndexingEXT" in inspection.features
            or Capability.Shader64BitIndexingEXT in module.capabilities
        )
        self._aliases: dict[tuple[int, int], tuple[int, int]] = {}

    def alias(self, path: Path, stride: int) -> tuple[int, int]:
        """Returns a variable of the same binding with one array of the stride, and its block."""
        if (path.variable, stride) not in self._aliases:
            self._aliases[path.variable, stride] = self._add_alias(path, stride)
        return self._aliases[path.variable, stride]

    def overflows(self, path: Path, descriptor: Value | None, unit: int) -> Bool:
        """Whether a bound buffer has 2^32 units of so many bytes.

        `descriptor` is the path's first index, made safe, if it has one.
        """
        code, module = self._emitter.code, self._module
        buffer, block = self.alias(path, PAGE_BYTES)
        if declared_type(module, path).opcode in ARRAYS:
            index = code.word(0) if descriptor is None else index_word(descriptor)
            pointer_type = code.editor.pointer(path.storage, block)
            buffer = code.op(Op.AccessChain, pointer_type, buffer, index).id
            if Capability.ShaderNonUniform in module.capabilities:
                code.editor.decorate(buffer, Decoration.NonUniform)
        return code.uint(Op.ArrayLength, buffer, 0) // unit >= PAGES_IN_4_GIB

    def _add_alias(self, path: Path, stride: int) -> tuple[int, int]:
        emitter, editor = self._emitter, self._emitter.editor
        is_old_style = path.storage == StorageClass.Uniform
        kind = Decoration.BufferBlock if is_old_style else Decoration.Block
        whole = block = emitter.memory.array_block(editor.uint, stride, kind)
        editor.decorate_member(block, 0, Decoration.NonWritable)
        if (declared := declared_type(self._module, path)).opcode in ARRAYS:
            _, *length = declared.inputs
            whole = editor.distinct_type(declared.opcode, block, *length)
        alias = emitter.variable_of(whole, path.storage).id
        binding = Decorations.of(self._module).binding(path.variable)
        assert binding
        editor.decorate(alias, Decoration.DescriptorSet, binding[0])
        editor.decorate(alias, Decoration.Binding, binding[1])
        return alias, block
