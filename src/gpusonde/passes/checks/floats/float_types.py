"""Which of a module's types hold floats, and how those floats can be reached."""

from gpusonde.passes.device.phrase import MAX_COMPONENTS
from gpusonde.passes.device.words import is_ieee
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import OPCODES, Op

# An invocation reaches the elements of these by an index, up to a length that the driver settles.
_INDEXED = (Op.TypeCooperativeMatrixKHR, Op.TypeCooperativeMatrixNV, Op.TypeVectorIdEXT)
_OF_ONE_ELEMENT_TYPE = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeRuntimeArray, *_INDEXED)
# Each component of a struct or an array costs a few instructions to test.
_MAX_TESTED_COMPONENTS = 1024
# By a float's width.
FRACTION_BITS = {16: 10, 32: 23, 64: 52}
_FLOAT_WIDTH = 32


class FloatTypes:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._with_floats: set[int] = set()
        # How many components a type has. Those whose size is not known are left out.
        self._sizes: dict[int, int] = {}
        for type_id, declaration in module.types.items():
            self._add(type_id, declaration)

    def holds_floats(self, type_id: int) -> bool:
        """Also true of an unknown type, which may."""
        return type_id in self._with_floats

    def is_indexed(self, type_id: int) -> bool:
        """Whether it is a cooperative matrix or vector."""
        return self._module.types[type_id].opcode in _INDEXED

    def fits_in_message(self, type_id: int) -> bool:
        return type_id in self._sizes and self._sizes[type_id] <= MAX_COMPONENTS

    def can_test(self, type_id: int) -> bool:
        if self.is_indexed(type_id):
            return self._module.types[self.innermost(type_id)].opcode == Op.TypeFloat
        return type_id in self._sizes and self._sizes[type_id] <= _MAX_TESTED_COMPONENTS

    def innermost(self, type_id: int) -> int:
        """Returns the type of the elements, through any depth of arrays, vectors and matrices."""
        declaration = self._module.types.get(type_id)
        if declaration and declaration.opcode in _OF_ONE_ELEMENT_TYPE:
            return self.innermost(declaration.part_type)
        return type_id

    def bits(self, type_id: int) -> int:
        """Returns the size of a number or a vector, and 0 for any other type."""
        declaration = self._module.types[type_id]
        if declaration.opcode == Op.TypeVector:
            return declaration.part_count * self.bits(declaration.part_type)
        return declaration.width if declaration.opcode in (Op.TypeInt, Op.TypeFloat) else 0

    def range_width(self, type_id: int) -> int:
        """Returns the width of its floats. Another encoding, such as bfloat16, counts as 32."""
        scalar = self._module.types[self.innermost(type_id)]
        is_known = scalar.opcode == Op.TypeFloat and is_ieee(scalar)
        return scalar.width if is_known and scalar.width in FRACTION_BITS else _FLOAT_WIDTH

    def parts(self, type_id: int) -> list[int]:
        """Returns the type of each part, for a composite that `can_test`."""
        declaration = self._module.types[type_id]
        if declaration.opcode == Op.TypeStruct:
            return declaration.member_types
        return [declaration.part_type] * (self._length(declaration) or 0)

    def _add(self, type_id: int, declaration: Instruction) -> None:
        parts: list[int] = []
        repeats: int | None = 1
        if declaration.opcode == Op.TypeStruct:
            parts = declaration.member_types
        elif declaration.opcode in _OF_ONE_ELEMENT_TYPE:
            parts, repeats = [declaration.part_type], self._length(declaration)
        if declaration.opcode == Op.TypeFloat or any(map(self._may_hold_floats, parts)):
            self._with_floats.add(type_id)
        if declaration.opcode not in OPCODES:
            self._with_floats.add(type_id)
            return
        sizes = [self._size(part) for part in parts]
        if repeats is not None and None not in sizes:
            self._sizes[type_id] = max(1, repeats * sum(filter(None, sizes)))

    def _may_hold_floats(self, part: int) -> bool:
        # A part that has no known declaration was declared by an unknown opcode.
        declaration = self._module.types.get(part)
        return not declaration or declaration.opcode not in OPCODES or part in self._with_floats

    def _size(self, part: int) -> int | None:
        """A part of unknown size does no harm if it has no floats: a message shows it as `...`."""
        return self._sizes.get(part, None if self._may_hold_floats(part) else 1)

    def _length(self, declaration: Instruction) -> int | None:
        if declaration.opcode in (Op.TypeVector, Op.TypeMatrix):
            return declaration.part_count
        if declaration.opcode == Op.TypeArray:
            return self._module.known_constant(declaration.length)
        return None
