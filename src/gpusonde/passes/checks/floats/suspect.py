"""A value that a trap tests."""

from enum import Enum, auto
from typing import NamedTuple

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.device.needs import Condition, Need
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op

_UNPACKING = ("unpackHalf2x16", "packDouble2x32")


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


class Gate(NamedTuple):
    """A select that a value must pass, and when it does."""

    select: Instruction
    condition: Condition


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
    first_pointer: int = 0  # what brought the bits in, if `pointer` is to a local copy
    image: int = 0
    coordinate: int = 0
    # Of a store: the shader's own value, or the variable, that is put out.
    source: int = 0
    # It is tested beside the origins, and reports only what none of them has.
    is_fallback: bool = False
    is_relayed: bool = False  # its value may be another invocation's
    # If it is a member or an element of what was loaded: its indexes, and a text such as `.a[1]`.
    part: tuple[int, ...] = ()
    part_name: str = ""
    whole_type: int = 0
    gate: Gate | None = None
    # It is a subgroup's sum or product, and the other invocations' operands are tested too.
    sees_subgroup: bool = False
    intermediate: str = ""  # what it is called, if it is computed inside the instruction
    kinds: tuple[SiteKind, ...] = (NAN, INF)  # that it is tested for, if they are trapped

    @property
    def is_origin(self) -> bool:
        return self.role not in (Role.STORED, Role.CONVERTED)

    @property
    def is_given(self) -> bool:
        """Whether the shader has only taken the value in, as a float or as its bits."""
        is_cast = self.instruction.opcode == Op.Bitcast or self.name in _UNPACKING
        return is_cast or self.role in (Role.LOADED, Role.GIVEN)

    @property
    def place(self) -> Instruction:
        """The instruction at which it is tested."""
        if self.gate:
            return self.gate.select
        return self.value.need.place if isinstance(self.value, Needed) else self.instruction


class UntestableError(Exception):
    pass
