"""Which descriptor a load or a store goes through."""

from gpusonde.passes.checks.floats.suspect import Role, Suspect
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Decoration, Op

# The result of each is in the descriptor of its first operand.
_DERIVING = (
    *(Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain, Op.CopyObject),
    *(Op.SampledImage, Op.Image, Op.ImageTexelPointer),
)
_UNTYPED_CHAINS = (Op.UntypedAccessChainKHR, Op.UntypedInBoundsAccessChainKHR)
_HANDLES = (Op.TypeImage, Op.TypeSampledImage, Op.TypeTensorARM)


class Bindings:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._numbers = {
            (each.operands[0], each.operands[1]): each.operands[2]
            for each in module.all(Op.Decorate)
            if each.operands[1] in (Decoration.DescriptorSet, Decoration.Binding)
        }

    def of(self, suspect: Suspect) -> tuple[int, int] | None:
        """Returns the set and the binding. None for memory that is reached in another way."""
        operands = suspect.instruction.operands
        if suspect.pointer:
            return self.behind(suspect.pointer)
        if suspect.coordinate:
            return self.behind(operands[2 if suspect.role is Role.LOADED else 0])
        return None

    def behind(self, pointer_or_image: int) -> tuple[int, int] | None:
        variable = self.root(pointer_or_image)
        number = self._numbers.get((variable, Decoration.Binding))
        if number is None:
            return None
        return self._numbers.get((variable, Decoration.DescriptorSet), 0), number

    def root(self, value: int) -> int:
        module, before = self._module, len(self._module.instructions)
        # Only backwards, so that a malformed module cannot make this loop.
        while (definition := module.values.get(value)) and definition.index < before:
            is_handle = module.declarations[definition.operands[0]].opcode in _HANDLES
            if definition.opcode in _DERIVING or (definition.opcode == Op.Load and is_handle):
                value = definition.operands[2]
            elif definition.opcode in _UNTYPED_CHAINS:
                value = definition.operands[3]
            else:
                break
            before = definition.index
        return value
