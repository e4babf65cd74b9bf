"""Which types hold floats that the check follows: those of 16 and of 32 bits."""

from gpusonde.passes.device.small_types import is_only_stored
from gpusonde.passes.device.words import is_ieee
from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op

NARROW_BITS, WIDE_BITS = 16, 32
_OF_ONE_PART_TYPE = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray)


class FloatTypes(Analysis):
    """A *leaf* is a scalar or a vector, and a *tile* is a cooperative matrix."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        # By each type that holds such a float: the bits of the narrowest.
        self.bits: dict[int, int] = {}
        for type_id, kind in module.types.items():
            if bits := self._bits_of(kind):
                self.bits[type_id] = bits
        self._relaxed = Decorations.of(module).targets(Decoration.RelaxedPrecision)

    def _bits_of(self, kind: Instruction) -> int:
        if kind.opcode == Op.TypeFloat:
            return kind.width if kind.width in (NARROW_BITS, WIDE_BITS) else 0
        if kind.opcode == Op.TypeStruct:
            return min(filter(None, map(self.bits.get, kind.member_types)), default=0)
        if kind.opcode in _OF_ONE_PART_TYPE or self._is_tile_with_arithmetic(kind):
            return self.bits.get(kind.part_type, 0)
        return 0

    def _is_tile_with_arithmetic(self, kind: Instruction) -> bool:
        """A tile's error is computed in its own type."""
        if kind.opcode != Op.TypeCooperativeMatrixKHR:
            return False
        return is_ieee(self.module.types[kind.part_type]) and not is_only_stored(
            self.module, kind.result
        )

    def has_any_narrow(self) -> bool:
        is_asked_for = self._relaxed or self.module.all(Op.QuantizeToF16)
        return bool(is_asked_for) or NARROW_BITS in self.bits.values()

    def holds_floats(self, value: int) -> bool:
        return self.module.type_of(value) in self.bits

    def is_narrow(self, type_id: int) -> bool:
        return self.bits.get(type_id) == NARROW_BITS

    def is_relaxed(self, instruction: Instruction) -> bool:
        """Whether a driver may compute its result in 16 bits, though its type has 32."""
        type_id = instruction.result_type
        is_plain = self.is_leaf(type_id) or self.module.types[type_id].opcode == Op.TypeMatrix
        return instruction.result in self._relaxed and is_plain and not self.is_narrow(type_id)

    def is_leaf(self, type_id: int) -> bool:
        is_flat = self.module.types[type_id].opcode in (Op.TypeFloat, Op.TypeVector)
        return is_flat and type_id in self.bits

    def is_tile(self, type_id: int) -> bool:
        is_matrix = self.module.types[type_id].opcode == Op.TypeCooperativeMatrixKHR
        return is_matrix and type_id in self.bits

    def size(self, leaf: int) -> int:
        kind = self.module.types[leaf]
        return kind.part_count if kind.opcode == Op.TypeVector else 1

    def leaves(self, type_id: int) -> set[int]:
        """Returns the types of all the leaves and tiles that it holds."""
        kind = self.module.types[type_id]
        if type_id not in self.bits:
            return set()
        if self.is_leaf(type_id) or self.is_tile(type_id):
            return {type_id}
        parts = kind.member_types if kind.opcode == Op.TypeStruct else [kind.part_type]
        return set().union(*map(self.leaves, parts))
