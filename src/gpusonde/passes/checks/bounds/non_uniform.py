"""Asks for the size of a buffer or an image whose descriptor may differ between invocations.

A driver may keep one descriptor for a whole subgroup, unless the operand that holds it is
decorated NonUniform. So each pointer that replaces or accompanies the shader's own has the same
decoration as that one. The CPU drivers need more, since they compile a query of a size less
carefully than the access that it is about:

- lavapipe aborts on a query of a storage image whose index it cannot prove uniform, which the
  guards on loads through device addresses can also cause. So a query gets a decorated copy of its
  image. The shader's accesses stay as they are, or a forgotten decoration would be hidden.
- lavapipe gives a whole subgroup the length of its first active invocation's buffer. So the
  invocations ask in a waterfall loop, which has an iteration for each index.
- SwiftShader gives the size of its first invocation's image, active or not, and aborts for a
  buffer. There the size is not asked for, which is a gap.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpusonde.passes.inspection import Driver, Inspection
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import ARRAYS, CHAINS, Pointers
from gpusonde.spirv.ir.builder import Builder, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Capability, Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value

# The waterfall has a loop for each of an index's two digits in this base, so that a large index
# needs few iterations.
_WATERFALL_BASE = 128
NO_SIZE = "this driver cannot give the size of a descriptor that is NonUniform"


class NonUniformDescriptors:
    """`like` is the shader's own pointer or image, whose decoration new code follows."""

    def __init__(self, code: Builder, inspection: Inspection) -> None:
        self._code = code
        self._editor = code.editor
        self._inspection = inspection
        module = self._module = code.module
        self._pointers = Pointers.of(module)
        self._decorated = Decorations.of(module).targets(Decoration.NonUniform).keys()
        self._image_arrays = {
            each.result
            for each in module.all(Op.Variable)
            if each.storage_class == StorageClass.UniformConstant and self._is_array(each)
        }
        self._waterfalls: dict[tuple[int, int], Function] = {}  # by their variable and member

    def includes(self, value: int) -> bool:
        """Whether the shader decorates a pointer or an image, or anything on the way to it."""
        links = self._pointers.derivation(value) if self._decorated else []
        first_indexes = [e.indexes[0] for e in links if e.opcode in CHAINS and e.indexes]
        return not self._decorated.isdisjoint([*(each.result for each in links), *first_indexes])

    def can_measure_buffer(self, pointer: int) -> bool:
        if self._inspection.driver is not Driver.SWIFTSHADER or not self.includes(pointer):
            return True
        return not self._is_array(self._module.values[self._pointers.origin(pointer)])

    def can_measure_image(self, image: int) -> bool:
        if self._inspection.driver is not Driver.SWIFTSHADER or not self._may_be_element(image):
            return True
        is_traced = self._pointers.origin(image) in self._image_arrays
        return not (self.includes(image) if is_traced else self._decorated)

    def chain(self, pointer_type: int, base: int, indexes: Sequence[Value], like: int) -> Value:
        pointer = self._code.op(Op.AccessChain, pointer_type, base, *indexes)
        if self.includes(like):
            self._editor.decorate(pointer.id, Decoration.NonUniform)
        return pointer

    def keep_decoration(self, chain: int) -> None:
        """For a pointer of the shader's whose index is replaced, which alone may have had it."""
        if chain not in self._decorated and self.includes(chain):
            self._editor.decorate(chain, Decoration.NonUniform)

    def element_length(
        self, buffers: int, pointer_type: int, index: UInt, member: int, like: int
    ) -> UInt:
        """Returns the length of a runtime array in `buffers[index]`, a pointer of that type."""
        code = self._code

        def query(own: UInt) -> UInt:
            return code.uint(Op.ArrayLength, self.chain(pointer_type, buffers, [own], like), member)

        if self._inspection.driver is not Driver.LAVAPIPE or not self.includes(like):
            return query(index)
        if (buffers, member) not in self._waterfalls:
            with code.function() as waterfall:
                own, result = waterfall.parameter(UInt), code.local(0)
                with _in_iteration(own // _WATERFALL_BASE), _in_iteration(own % _WATERFALL_BASE):
                    result.store(query(own))
                waterfall.result = result.load()
            self._waterfalls[buffers, member] = waterfall
        length: UInt = self._waterfalls[buffers, member](index)
        return length

    def for_query(self, image: Value, like: int) -> Value:
        """Returns the image to give to a query."""
        if not self._needs_copy(like):
            return image
        self._editor.require_capability(Capability.ShaderNonUniform)
        if self._module.version < (1, 5):
            self._editor.require_extension("SPV_EXT_descriptor_indexing")
        copy = self._code.op(Op.CopyObject, image.type, image)
        self._editor.decorate(copy.id, Decoration.NonUniform)
        return copy

    def for_own_query(self, query: Instruction) -> Value | None:
        """Does the same for an instruction of the shader's, if it is a query that needs a copy."""
        if query.opcode not in (Op.ImageQuerySize, Op.ImageQuerySamples):
            return None
        if not self._needs_copy(query.image) or query.image in self._decorated:
            return None
        return self.for_query(self._code.value(query.image), query.image)

    def _needs_copy(self, image: int) -> bool:
        return self._inspection.has_non_uniform and self._may_be_element(image)

    def _may_be_element(self, image: int) -> bool:
        origin = self._pointers.origin(image)
        if self._module.values[origin].opcode == Op.Variable:
            return origin in self._image_arrays
        # A function's parameter may be an element of any array.
        return bool(self._image_arrays)

    def _is_array(self, variable: Instruction) -> bool:
        pointee = self._module.pointee(variable.result_type)
        return bool(pointee) and self._module.types[pointee].opcode in ARRAYS


@contextmanager
def _in_iteration(own: UInt) -> Iterator[None]:
    """Counts up to `own`, and runs what the block adds in that last iteration."""
    code = own.code
    with code.count_up(code.local(0), own + 1) as iteration, code.when(iteration == own):
        yield
