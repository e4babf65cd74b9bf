"""Where a pointer points within its buffer, in bytes, by the module's layout decorations."""

from typing import NamedTuple

from gpusonde.passes.device.extents import Extents
from gpusonde.spirv.analysis.accesses import CHAINS, index_word
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op

_UNTYPED_CHAINS = (Op.UntypedAccessChainKHR, Op.UntypedInBoundsAccessChainKHR)
_ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)


class Layout(NamedTuple):
    """A type, with what the struct around it says of its matrices."""

    type_id: int
    matrix_stride: int = 0
    is_row_major: bool = False
    # Of a column of a row-major matrix, whose components do not lie side by side.
    component_stride: int = 0


class Pointed(NamedTuple):
    root: Instruction  # a variable, or whatever else made the first pointer
    descriptor: int  # the word that is its index in an array of descriptors, or 0
    offset: int  # the word that is its distance from the root
    layout: Layout


class Layouts:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._extents = Extents(module)
        self._of_types = {tuple(e.operands[:2]): e.operands[2:] for e in module.all(Op.Decorate)}
        self._of_members = {
            tuple(each.operands[:3]): each.operands[3:] for each in module.all(Op.MemberDecorate)
        }

    def size(self, type_id: int) -> int:
        return self._extents.size(type_id)

    def member(self, struct: int, index: int) -> tuple[int, Layout]:
        """Returns its offset and its layout."""
        (offset,) = self._of_members.get((struct, index, Decoration.Offset), [0])
        (stride,) = self._of_members.get((struct, index, Decoration.MatrixStride), [0])
        is_row_major = (struct, index, Decoration.RowMajor) in self._of_members
        return offset, Layout(self._module.types[struct].operands[1 + index], stride, is_row_major)

    def element(self, layout: Layout) -> tuple[int, Layout]:
        """Returns the stride and the layout of the parts of an array, a matrix or a vector."""
        declaration = self._module.types[layout.type_id]
        part = declaration.operands[1]
        if declaration.opcode in _ARRAYS:
            return self._array_stride(layout.type_id), layout._replace(type_id=part)
        if declaration.opcode != Op.TypeMatrix:
            return layout.component_stride or self.size(part), Layout(part)
        if layout.is_row_major:
            component = self._module.types[part].operands[1]
            return self.size(component), Layout(part, component_stride=layout.matrix_stride)
        return layout.matrix_stride, Layout(part)

    def _array_stride(self, type_id: int) -> int:
        return self._of_types.get((type_id, Decoration.ArrayStride), [0])[0]

    def follow(self, code: Code, pointer: int) -> Pointed:
        module, chains = self._module, []
        root = module.values[pointer]
        while root.opcode in (*CHAINS, *_UNTYPED_CHAINS, Op.PtrAccessChain, Op.CopyObject):
            chains.append(root)
            base = module.values[root.operands[3 if root.opcode in _UNTYPED_CHAINS else 2]]
            if base.index >= root.index:
                raise root.error("uses a pointer before it is defined")
            root = base
        pointed = Pointed(root, 0, code.editor.u32(0), Layout(module.pointee(root.operands[0])))
        for chain in reversed(chains):
            indexes = chain.operands[3:]
            if chain.opcode in _UNTYPED_CHAINS:
                pointed, indexes = pointed._replace(layout=Layout(chain.operands[2])), indexes[1:]
            elif chain.opcode == Op.PtrAccessChain:
                stride = self._array_stride(module.type_of(chain.operands[2]))
                pointed = _moved(code, pointed, indexes[0], stride)
                indexes = indexes[1:]
            for index in indexes:
                pointed = self._step(code, pointed, index)
        return pointed

    def _step(self, code: Code, pointed: Pointed, index: int) -> Pointed:
        declaration = self._module.types[pointed.layout.type_id]
        if declaration.opcode == Op.TypeStruct:
            offset, layout = self.member(declaration.operands[0], self._module.constant(index))
            return pointed._replace(offset=code.by(Op.IAdd, pointed.offset, offset), layout=layout)
        stride, layout = self.element(pointed.layout)
        if declaration.opcode in _ARRAYS and self._is_descriptor(layout.type_id):
            return pointed._replace(descriptor=index_word(code, index), layout=layout)
        return _moved(code, pointed, index, stride)._replace(layout=layout)

    def _is_descriptor(self, type_id: int) -> bool:
        if self._module.types[type_id].opcode in (Op.TypeImage, Op.TypeSampledImage):
            return True
        blocks = (Decoration.Block, Decoration.BufferBlock)
        return any((type_id, each) in self._of_types for each in blocks)


def _moved(code: Code, pointed: Pointed, index: int, stride: int) -> Pointed:
    distance = code.by(Op.IMul, index_word(code, index), stride)
    return pointed._replace(offset=code.uint(Op.IAdd, pointed.offset, distance))
