"""Device code that tells which invocations of a subgroup are active."""

from collections.abc import Sequence
from functools import cached_property

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.spirv.ir.spec import BuiltIn, Capability, Op, Scope
from gpusonde.spirv.ir.values import Bool, UInt, Variable

MOST_LANES = 128
QUAD = 4
_WORD_BITS = 32
_WORDS = MOST_LANES // _WORD_BITS

# A bit for each lane.
Mask = Sequence[UInt]


class Lanes:
    """It adds to a module only what is asked of it."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._code = emitter.code

    @cached_property
    def _scope(self) -> UInt:
        editor = self._code.editor
        editor.require_version(1, 3)
        editor.require_capability(Capability.GroupNonUniform)
        editor.require_capability(Capability.GroupNonUniformBallot)
        return self._code.word(Scope.Subgroup)

    def _built_in(self, built_in: int) -> Variable[UInt]:
        variable = self._emitter.variable()
        self._emitter.at_start.append(
            lambda start: variable.store(start.prologue.load(built_in)[0])
        )
        return variable

    @cached_property
    def _own(self) -> Variable[UInt]:
        return self._built_in(BuiltIn.SubgroupLocalInvocationId)

    @cached_property
    def _size(self) -> Variable[UInt]:
        return self._built_in(BuiltIn.SubgroupSize)

    @cached_property
    def _at_start(self) -> list[Variable[UInt]]:
        variables = [self._emitter.variable() for _ in range(_WORDS)]

        def remember(_: Start) -> None:
            for variable, word in zip(variables, self.active(), strict=True):
                variable.store(word)

        self._emitter.at_start.append(remember)
        return variables

    def own(self) -> UInt:
        return self._own.load()

    def size(self) -> UInt:
        return self._size.load()

    def where(self, condition: Bool) -> Mask:
        """The active lanes in which it holds."""
        code = self._code
        ballot = code.op(Op.GroupNonUniformBallot, code.editor.uvec(_WORDS), self._scope, condition)
        return code.components(ballot, _WORDS)

    def active(self) -> Mask:
        return self.where(self._code.boolean(True))

    def departed(self) -> Mask:
        """Those that began, and are not here.

        A driver may leave helper invocations out of every ballot, and they are then never missed.
        """
        return [each.load() & ~now for each, now in zip(self._at_start, self.active(), strict=True)]

    def has(self, mask: Mask, lane: UInt) -> Bool:
        return (lane < MOST_LANES) & (self._from(mask, lane) & 1 != 0)

    def has_any(self, mask: Mask) -> Bool:
        return self._code.any(each != 0 for each in mask)

    def in_own_quad(self, mask: Mask) -> UInt:
        """Its four bits."""
        return self._from(mask, self.own() & MOST_LANES - QUAD) & (1 << QUAD) - 1

    def _from(self, mask: Mask, lane: UInt) -> UInt:
        word = self._code.choose(lane >> 5 & _WORDS - 1, mask)
        return word >> (lane & _WORD_BITS - 1)

    def of_first(self, word: UInt) -> UInt:
        """What the first active invocation has."""
        return self._code.uint(Op.GroupNonUniformBroadcastFirst, self._scope, word)

    def of_first_in_quad(self, word: UInt) -> UInt:
        """Undefined if that one is inactive."""
        return self._code.uint(
            Op.GroupNonUniformQuadBroadcast, self._scope, word, self._code.word(0)
        )
