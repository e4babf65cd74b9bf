"""Adds the code that remembers at which sinks a NaN or an infinity has arrived.

Sinks that the same origins may reach share a bit. An origin counts as used if it fired, and the
invocation has set a bit of one of its sinks.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import cycle, islice
from typing import NamedTuple

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.checks.floats.doubts import Doubt, Doubts
from gpusonde.passes.checks.floats.fates import Fate
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.guarded_calls import GuardedCalls
from gpusonde.passes.checks.floats.intermediates import intermediate_of
from gpusonde.passes.checks.floats.sink_flow import UNTESTED, SinkFlow
from gpusonde.passes.checks.floats.sinks import Sink, Use, is_glsl
from gpusonde.passes.checks.floats.suspect import Derived
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.float_bits import Words, is_half, is_of_kind, words_to_test
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.mixing import MIXING_GLSL
from gpusonde.spirv.analysis.uses import is_pure
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Value, Variable

_KIND_BITS = {NAN: 1, INF: 2}
_Seal = tuple[SiteKind, Doubt | None, list[Fate]]


class Arrival(NamedTuple):
    """A bit of those that an invocation keeps."""

    kind: SiteKind  # of the value that arrived
    word: int
    mask: int


class SinkTest(NamedTuple):
    sink: Sink
    need: Need | None  # where its result is needed, if it only computes one
    arrivals: list[tuple[Arrival, Doubt | None]]


class CallTest(NamedTuple):
    """What arrived during a call, which counts where the call's result is needed."""

    need: Need
    arrived: list[tuple[Variable[UInt], UInt]]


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
        self.by_place: defaultdict[Instruction, list[SinkTest | CallTest]] = defaultdict(list)
        self._around_calls: dict[Instruction, tuple[list[int], list[int]]] = {}
        open_fates = [each for each in fates if not each.sinks & UNTESTED]
        doubts, calls = Doubts(shader, types, flow, open_fates), Calls.of(shader.module)
        words_by_function: defaultdict[int, set[tuple[SiteKind, int]]] = defaultdict(set)
        for sink, bit in flow.sinks.items():
            reaching = [each for each in open_fates if each.sinks & bit]
            arrivals = [
                (self._arrival(emitter, kind, frozenset(own)), doubt)
                for kind, doubt, own in _sealed(sink, reaching, doubts)
                if own
            ]
            words = words_by_function[calls.function_of(sink.instruction)]
            words.update((each.kind, each.word) for each, _ in arrivals)
            for need in self._needs(sink) if arrivals else ():
                place = need.place if need else sink.instruction
                self.by_place[place].append(SinkTest(sink, need, arrivals))
        self._hold_back_calls(words_by_function)
        emitter.at_start.append(self._clear)

    def mark(self, test: SinkTest | CallTest) -> None:
        """Adds code with no branch."""
        if isinstance(test, CallTest):
            is_needed = test.need.narrow(self._code, [self._code.boolean(True)])
            for variable, bits in test.arrived:
                variable.store(variable.load() | is_needed.select(bits, 0))
            return
        floats = self._floats(self._tested_value(test.sink))
        for (kind, word, mask), doubt in test.arrivals:
            faults = [is_of_kind(kind, each) for each in floats]
            if doubt:
                faults = self._in_doubt(doubt, floats, faults)
            if not test.need or not self._is_by_component(test.sink):
                faults = [self._code.any(faults)]
            has_arrived = test.need.narrow(self._code, faults) if test.need else faults[0]
            variable = self._words[kind, word]
            variable.store(variable.load() | has_arrived.select(mask, 0))
            self._kinds.store(self._kinds.load() | has_arrived.select(_KIND_BITS[kind], 0))

    def _in_doubt(self, doubt: Doubt, floats: list[Words], are_infinite: list[Bool]) -> list[Bool]:
        """Either operand may be a scalar beside a vector."""
        others = self._floats(self._code.value(doubt.other))
        rows = zip(cycle(are_infinite), cycle(floats), cycle(others))
        size = max(len(floats), len(others))
        return [is_bad & doubt.holds(own, other) for is_bad, own, other in islice(rows, size)]

    def enclose(self, call: Instruction) -> None:
        """Call it after all other code before the call is added, and before any that follows it."""
        before, after = self._around_calls.get(call, ([], []))
        if before:
            self._code.editor.insert_before(call, before)
            self._code.editor.insert_after(call, after)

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

    def _hold_back_calls(self, words_by_function: dict[int, set[tuple[SiteKind, int]]]) -> None:
        """After a guarded call, the words are again what they were before it."""
        code, module = self._code, self._shader.module
        guarded, calls = GuardedCalls(self._shader), Calls.of(module)
        for call in module.all(Op.FunctionCall):
            functions = calls.reached_from(call.function)
            keys = {key for each in functions for key in words_by_function.get(each, ())}
            if not keys or (needs := guarded.needs(call)) is None:
                continue
            variables = [self._kinds, *(e for key, e in self._words.items() if key in keys)]
            with code.into([]) as before:
                saved = [each.load() for each in variables]
            with code.into([]) as after:
                arrived = [(each, each.load()) for each in variables]
                for variable, word in zip(variables, saved, strict=True):
                    variable.store(word)
            self._around_calls[call] = before, after
            for need in needs:
                self.by_place[need.place].append(CallTest(need, arrived))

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

    def _tested_value(self, sink: Sink) -> Value:
        if sink.use is Use.INSIDE:
            inner = intermediate_of(self._shader, self._types, sink.instruction)
            if inner and isinstance(inner.value, Derived):
                operands = [each for each in inner.value.operands if isinstance(each, int)]
                return self._code.op(inner.value.opcode, inner.type_id, *operands)
        return self._as_rounded(sink.value)

    def _floats(self, value: Value) -> list[Words]:
        phrase = Phrase(self._shader, self._code).value(value)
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


def _sealed(sink: Sink, reaching: list[Fate], doubts: Doubts) -> Iterator[_Seal]:
    """Yields which origins a NaN, and which an infinity, shows to be used when it arrives."""
    nans, infinities = ([e for e in reaching if e.kind == kind] for kind in (NAN, INF))
    if sink.use not in (Use.DIVIDES, Use.SCALES):
        # A NaN may be what has become of an infinity, so it counts for both.
        yield NAN, None, nans if sink.use is Use.INSIDE else reaching
    if sink.use in (Use.LEAVES, Use.INSIDE):
        yield INF, None, infinities
    elif sink.use is not Use.HIDES_NAN:
        for doubt, fates in doubts.at(sink, infinities).items():
            yield INF, doubt, fates
