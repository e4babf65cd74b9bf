"""Asks for the size of a buffer or an image whose descriptor may differ between invocations.

A driver may keep one descriptor for a whole subgroup, unless the operand that holds it is
decorated NonUniform. So each pointer that replaces or accompanies the shader's own has the same
decoration as that one. The CPU drivers need more, since they compile a query of a size less
carefully than the access that it is about:

- lavapipe aborts on a query of a storage image whose index it cannot prove uniform, which the
  guards on loads through device addresses can also cause. So a query gets a decorated copy of its
  image. The shader's accesses stay as they are, or a forgotten decoration would be hidden.
- lavapipe gives a whole subgroup the length of its first active invocation's buffer. So the
  invocations ask in turns, one for each index.
- SwiftShader gives the size of its first invocation's image, active or not, and aborts for a
  buffer. There the size is not asked for, which is a gap.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gpusonde.passes.bindings import Bindings
from gpusonde.passes.inspection import Driver, Inspection
from gpusonde.spirv.analysis.accesses import CHAINS
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Capability, Decoration, Op, StorageClass

_ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)
_STORAGE_IMAGE_QUERIES = (Op.ImageQuerySize, Op.ImageQuerySamples)
# Turns are counted by an index's two digits in this base, so that a large index needs few.
_TURN_BASE = 128


class NonUniformDescriptors:
    def __init__(self, editor: Editor, inspection: Inspection) -> None:
        self._editor = editor
        self._inspection = inspection
        module = self._module = editor.module
        self._bindings = Bindings(module)
        self._decorated = {
            each.operands[0]
            for each in module.all(Op.Decorate)
            if each.operands[1] == Decoration.NonUniform
        }
        self._image_arrays = {
            each.operands[1]
            for each in module.all(Op.Variable)
            if each.operands[2] == StorageClass.UniformConstant and self._is_array(each)
        }
        # By their variable and member.
        self._length_functions: dict[tuple[int, int], int] = {}

    def includes(self, value: int) -> bool:
        """Whether the shader decorates a pointer or an image, or anything on the way to it."""
        if not self._decorated:
            return False
        root = self._bindings.root(value)
        definition = self._module.values[value]
        while definition.operands[1] != root:
            _, result, source, *rest = definition.operands
            first_index = rest[:1] if definition.opcode in CHAINS else []
            if not self._decorated.isdisjoint([result, *first_index]):
                return True
            if source not in self._module.values:
                return False  # it is the type that an untyped chain begins with
            definition = self._module.values[source]
        return root in self._decorated

    def can_measure_buffer(self, pointer: int) -> bool:
        if self._inspection.driver is not Driver.SWIFTSHADER or not self.includes(pointer):
            return True
        return not self._is_array(self._module.values[self._bindings.root(pointer)])

    def can_measure_image(self, image: int) -> bool:
        if self._inspection.driver is not Driver.SWIFTSHADER or not self._may_be_element(image):
            return True
        is_traced = self._bindings.root(image) in self._image_arrays
        return not (self.includes(image) if is_traced else self._decorated)

    def element_length(
        self, code: Code, buffers: int, pointer_type: int, index: int, member: int, like: int
    ) -> int:
        """Returns the length of a runtime array in `buffers[index]`, whose pointer has that type.

        `like` is the shader's own pointer into that buffer.
        """
        if self.includes(like) and self._inspection.driver is Driver.LAVAPIPE:
            key = (buffers, member)
            if key not in self._length_functions:
                self._length_functions[key] = self._add_turns(buffers, pointer_type, member)
            return code.uint(Op.FunctionCall, self._length_functions[key], index)
        pointer = code.value(Op.AccessChain, pointer_type, buffers, index)
        if self.includes(like):
            self._editor.decorate(pointer, Decoration.NonUniform)
        return code.uint(Op.ArrayLength, pointer, member)

    def for_query(self, code: Code, image: int, image_type: int, like: int) -> int:
        """Returns the image to give to a query. `like` is the shader's own image or pointer."""
        if not self._needs_copy(like):
            return image
        self._editor.require_capability(Capability.ShaderNonUniform)
        if self._module.version < (1, 5):
            self._editor.require_extension("SPV_EXT_descriptor_indexing")
        copy = code.value(Op.CopyObject, image_type, image)
        self._editor.decorate(copy, Decoration.NonUniform)
        return copy

    def rewrite_own_queries(self) -> None:
        """Does the same for the shader's own queries."""
        module = self._module
        for opcode in _STORAGE_IMAGE_QUERIES:
            for query in module.all(opcode):
                type_id, result, image = query.operands
                if self._needs_copy(image) and image not in self._decorated:
                    code = Code(self._editor)
                    copy = self.for_query(code, image, module.type_of(image), image)
                    code.do(opcode, type_id, result, copy)
                    self._editor.replace(query, code.words)

    def _add_turns(self, buffers: int, pointer_type: int, member: int) -> int:
        """Adds a function of an index, in which only invocations with one index ask together."""
        editor, zero = self._editor, self._editor.u32(0)
        with Function(editor, [editor.uint], returns=editor.uint) as code:
            (index,) = code.parameters
            high_turn, low_turn, length = (code.local(editor.uint, zero) for _ in range(3))
            high, low = (code.by(opcode, index, _TURN_BASE) for opcode in (Op.UDiv, Op.UMod))
            with _in_turn(code, high_turn, high), _in_turn(code, low_turn, low):
                pointer = code.value(Op.AccessChain, pointer_type, buffers, index)
                editor.decorate(pointer, Decoration.NonUniform)
                code.do(Op.Store, length, code.uint(Op.ArrayLength, pointer, member))
            code.result = code.uint(Op.Load, length)
        return code.id

    def _needs_copy(self, image: int) -> bool:
        return self._inspection.has_non_uniform and self._may_be_element(image)

    def _may_be_element(self, image: int) -> bool:
        root = self._bindings.root(image)
        if self._module.values[root].opcode == Op.Variable:
            return root in self._image_arrays
        # A function's parameter may be an element of any array.
        return bool(self._image_arrays)

    def _is_array(self, variable: Instruction) -> bool:
        pointee = self._module.pointee(variable.operands[0])
        return bool(pointee) and self._module.types[pointee].opcode in _ARRAYS


@contextmanager
def _in_turn(code: Function, counter: int, own: int) -> Iterator[None]:
    """Counts up to `own`, and runs what the block adds in that last iteration."""
    end = code.by(Op.IAdd, own, 1)
    with code.count_up(counter, end) as turn, code.when(code.test(Op.IEqual, turn, own)):
        yield
