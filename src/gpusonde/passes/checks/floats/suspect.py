"""A value that a trap tests."""

from enum import Enum, auto
from typing import NamedTuple

from gpusonde.passes.device.needs import Need
from gpusonde.spirv.ir.module import Instruction


class Role(Enum):
    COMPUTED = auto()  # from inputs that can be seen
    GIVEN = auto()  # by an instruction whose inputs cannot
    LOADED = auto()
    STORED = auto()
    CONVERTED = auto()  # to an integer


class LeftByAtomic(NamedTuple):
    """What an atomic that may discard its operand has left in memory."""

    atomic: Instruction


class Derived(NamedTuple):
    """A value that the shader never holds, as the instruction that would give it."""

    opcode: int
    operands: tuple[int | LeftByAtomic, ...]


class Needed(NamedTuple):
    """One component of a conversion's operand where the result is needed, and elsewhere 0."""

    component: int
    need: Need


class Suspect(NamedTuple):
    """A value to test. It is reported if it is a NaN or an infinity, and no input explains that."""

    instruction: Instruction
    role: Role
    value: int | Derived | LeftByAtomic | Needed
    type_id: int
    name: str = ""  # of the operation
    inputs: tuple[int, ...] = ()
    componentwise: bool = False
    # Where it was loaded or stored: through a pointer, or else in an image.
    pointer: int = 0
    image: int = 0
    coordinate: int = 0
    # Of a store: the shader's own value, or the variable, that is put out.
    source: int = 0
    # It is tested beside the origins, and reports only what none of them has.
    is_fallback: bool = False
    is_relayed: bool = False  # its value may be another invocation's

    @property
    def place(self) -> Instruction:
        """The instruction at which it is tested."""
        return self.value.need.place if isinstance(self.value, Needed) else self.instruction


class UntestableError(Exception):
    pass
