"""Adds the code that remembers at which sinks a NaN or an infinity has arrived.

Sinks that the same origins may reach share a bit. An origin counts as used if it fired, and the
invocation has set a bit of one of its sinks.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.sink_flow import UNTESTED, SinkFlow
from gpusonde.passes.checks.floats.sinks import MIXING_GLSL, Sink, Use, is_glsl
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.float_bits import Words, is_half, is_of_kind, words_to_test
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.uses import is_pure
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Value, Variable

_KIND_BITS = {NAN: 1, INF: 2}


class Fate(NamedTuple):
    """What makes an origin's value used."""

    sinks: int
    kind: SiteKind
    is_overflow: bool = False


class Arrival(NamedTuple):
    """A bit of those that an invocation keeps."""

    kind: SiteKind  # of the value that arrived
    word: int
    mask: int


class SinkTest(NamedTuple):
    sink: Sink
    need: Need | None  # where its result is needed, if it only computes one
    arrivals: list[Arrival]


class Arrivals:
    def __init__(
        self,
        shader: Shader,
        emitter: Emitter,
        types: FloatTypes,
        flow: SinkFlow,
        fates: Collection[Fate],
    ) -> None:
        self._shader = shader
        self._code = emitter.code
        self._types = types
        self._words: dict[tuple[SiteKind, int], Variable[UInt]] = {}
        self._kinds = emitter.variable()  # of all that has arrived
        # The fates that each bit seals.
        self._bits: dict[SiteKind, dict[frozenset[Fate], Arrival]] = {NAN: {}, INF: {}}
        self.by_place: defaultdict[Instruction, list[SinkTest]] = defaultdict(list)
        open_fates = [each for each in fates if not each.sinks & UNTESTED]
        for sink, bit in flow.sinks.items():
            reaching = [each for each in open_fates if each.sinks & bit]
            arrivals = [self._arrival(emitter, *each) for each in _sealed(sink.use, reaching)]
            for need in self._needs(sink) if arrivals else ():
                place = need.place if need else sink.instruction
                self.by_place[place].append(SinkTest(sink, need, arrivals))
        emitter.at_start.append(self._clear)

    def mark(self, test: SinkTest) -> None:
        """Adds code with no branch."""
        floats = self._floats(test.sink.value)
        for kind, word, mask in test.arrivals:
            faults = [is_of_kind(kind, each) for each in floats]
            if not test.need or not self._is_by_component(test.sink):
                faults = [self._code.any(faults)]
            has_arrived = test.need.narrow(self._code, faults) if test.need else faults[0]
            variable = self._words[kind, word]
            variable.store(variable.load() | has_arrived.select(mask, 0))
            self._kinds.store(self._kinds.load() | has_arrived.select(_KIND_BITS[kind], 0))

    def so_far(self) -> UInt:
        """Returns a word for `may_have_used`."""
        return self._kinds.load()

    def each(self) -> Iterator[tuple[Bool, frozenset[Fate]]]:
        """Yields whether each bit is set, with the fates that it seals."""
        words = {key: variable.load() for key, variable in self._words.items()}
        for bits in self._bits.values():
            for fates, (kind, word, mask) in bits.items():
                yield words[kind, word] & mask != 0, fates

    def _clear(self, _: Start) -> None:
        for variable in (self._kinds, *self._words.values()):
            variable.store(0)

    def _arrival(self, emitter: Emitter, kind: SiteKind, fates: frozenset[Fate]) -> Arrival:
        bits = self._bits[kind]
        if fates not in bits:
            word, place = divmod(len(bits), WORD_BITS)
            bits[fates] = Arrival(kind, word, 1 << place)
            if not place:
                self._words[kind, word] = emitter.variable()
        return bits[fates]

    def _needs(self, sink: Sink) -> list[Need] | list[None]:
        operation = sink.instruction
        if is_pure(self._shader.module, operation) and not self._takes_pointer(operation):
            return Needs(self._shader).of(operation)
        return [None]

    def _takes_pointer(self, operation: Instruction) -> bool:
        is_call = is_glsl(self._shader.module, operation)
        return is_call and any(map(self._shader.pointers.storage, operation.arguments))

    def _is_by_component(self, sink: Sink) -> bool:
        shader, operation = self._shader, sink.instruction
        if is_glsl(shader.module, operation) and operation.extended_opcode in MIXING_GLSL:
            return False
        result = shader.leaf_type(operation.result_type)
        operand = shader.leaf_type(shader.module.type_of(sink.value))
        return bool(result and operand and result.components == operand.components)

    def _floats(self, value: int) -> list[Words]:
        phrase = Phrase(self._shader, self._code).value(self._as_rounded(value))
        floats: list[Words] = []
        for kind, part in zip(phrase.types, phrase.values, strict=True):
            if kind.scalar.is_float:
                words, size = words_to_test(part), kind.scalar.words
                floats += [words[start : start + size] for start in range(0, len(words), size)]
        return floats

    def _as_rounded(self, value: int) -> Value:
        """A half that a shader can only store is tested as the float that it came from."""
        module, definition = self._shader.module, self._shader.module.values[value]
        is_narrowed = definition.opcode == Op.FConvert and is_half(module, definition.result_type)
        if is_narrowed and Capability.Float16 not in module.capabilities:
            wide = module.type_of(definition.operand)
            if self._types.bits(self._types.innermost(wide)) == WORD_BITS:
                return self._code.op(Op.QuantizeToF16, wide, definition.operand)
        return self._code.value(value)


def may_have_used(arrived: UInt, kind: SiteKind) -> Bool:
    """Whether anything had arrived that can make an origin of the kind used."""
    return arrived & (_KIND_BITS[NAN] | _KIND_BITS[kind]) != 0


def _sealed(use: Use, reaching: list[Fate]) -> list[tuple[SiteKind, frozenset[Fate]]]:
    """Returns which origins a NaN, and which an infinity, shows to be used when it arrives.

    A NaN may be what has become of an infinity, so it counts for both.
    """
    infinities = [each for each in reaching if each.kind == INF]
    if use is Use.DIVIDES:
        sealed = {INF: [each for each in infinities if each.is_overflow]}
    else:
        sealed = {NAN: reaching, INF: infinities if use is Use.LEAVES else []}
    return [(kind, frozenset(fates)) for kind, fates in sealed.items() if fates]
