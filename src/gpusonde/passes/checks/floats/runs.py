"""Adds the code that tests suspects and reports them, for a run of them at a time.

A run shares one quick test of all its results. The last alone would not do: a driver folds `x * 0`
and `x - x`. Only where that test fails are the inputs looked at.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.bindings import Bindings
from gpusonde.passes.checks.floats.float_operations import takes_others_values
from gpusonde.passes.checks.floats.messages import TrapMessage
from gpusonde.passes.checks.floats.suspect import Role
from gpusonde.passes.device import float_bits
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS, Emitter, Report, Start
from gpusonde.passes.device.float_bits import FloatTests
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op

# All of a run's values stay in registers until its end.
_LONGEST_RUN = 16

# One float, as the places of its words in a record, low first.
_Float = tuple[int, ...]


class _Test(NamedTuple):
    """Fires if one of `results` is bad and none of `inputs` is."""

    results: tuple[_Float, ...]
    inputs: tuple[_Float, ...]


class TrapRuns:
    def __init__(
        self, shader: Shader, emitter: Emitter, fallback_kinds: Sequence[SiteKind]
    ) -> None:
        self._shader = shader
        self._bindings = Bindings(shader.module)
        self._emitter = emitter
        self._editor = emitter.editor
        # Whether the invocation has reported one of the kind. Only fallbacks need to know.
        self._has_fired = {kind: emitter.variable(self._editor.bool) for kind in fallback_kinds}
        emitter.at_start.append(self._clear_fired)
        self._start_run()

    def _clear_fired(self, start: Start) -> None:
        for variable in self._has_fired.values():
            start.prologue.code.do(Op.Store, variable, self._editor.boolean(False))

    def _start_run(self) -> None:
        self._code = Code(self._editor)
        self._run: list[tuple[TrapMessage, list[int]]] = []
        self._words: dict[int, list[int]] = {}
        self._word_count = 0

    def add(self, instruction: Instruction, messages: Sequence[TrapMessage], code: Code) -> None:
        """Adds the messages of one instruction, and the code that reaches their values."""
        size = sum(each.words for message in messages for each in message.phrase.types)
        if self._word_count + size > MAX_VALUE_WORDS or len(self._run) >= _LONGEST_RUN:
            self.end_run(instruction)
        self._code.words += code.words
        for message in messages:
            words = []
            for value, type_id in message.phrase.values:
                if value not in self._words:
                    self._words[value] = float_bits.words_to_test(self._code, value, type_id)
                    self._word_count += len(self._words[value])
                words += self._words[value]
            self._run.append((message, words))

    def end_run(self, before: Instruction) -> None:
        if not self._run:
            return
        passed = list(dict.fromkeys(word for _, words in self._run for word in words))
        with Function(self._editor, [self._editor.uint for _ in passed]) as function:
            inside = dict(zip(passed, function.parameters, strict=True))
            run = [
                (message, [inside[each] for each in words], _tests(message))
                for message, words in self._run
            ]
            results = dict.fromkeys(
                tuple(words[place] for place in result)
                for _, words, tests in run
                for test in tests
                for result in test.results
            )
            quick = [float_bits.is_not_finite(function, each) for each in results]
            with function.when(function.any(quick)):
                bits = FloatTests(function)
                reports = [
                    self._report(function, kind, message, words, _fires(bits, kind, words, tests))
                    for message, words, tests in run
                    for kind in message.kinds
                ]
                self._emitter.defer(function, reports)
        self._code.call(function.id, *passed)
        self._editor.insert_before(before, self._code.words)
        self._start_run()

    def _report(
        self, code: Code, kind: SiteKind, message: TrapMessage, words: list[int], fires: int
    ) -> Report:
        if variable := self._has_fired.get(kind):
            has_fired = code.test(Op.Load, variable)
            code.do(Op.Store, variable, code.any([has_fired, fires]))
            if message.suspect.is_fallback:
                fires = code.all([fires, code.negated(has_fired)])
        return Report(fires, self._site(kind, message), words)

    def _site(self, kind: SiteKind, message: TrapMessage) -> Site:
        phrase, suspect = message.phrase, message.suspect
        site = self._shader.site(kind, suspect.instruction, phrase.format, tuple(phrase.types))
        return replace(
            site,
            binding=self._bindings.of(suspect),
            is_load=suspect.role is Role.LOADED,
            is_shared=suspect.is_relayed or takes_others_values(suspect.instruction.opcode),
            is_relayed=suspect.is_relayed,
        )


def _fires(bits: FloatTests, kind: SiteKind, words: list[int], tests: Sequence[_Test]) -> int:
    def words_of(floats: Sequence[_Float]) -> list[tuple[int, ...]]:
        return [tuple(words[place] for place in each) for each in floats]

    fires = [bits.is_new(kind, words_of(test.results), words_of(test.inputs)) for test in tests]
    return bits.code.any(fires)


def _floats_by_value(message: TrapMessage) -> list[list[_Float]]:
    floats: list[list[_Float]] = []
    place = 0
    for kind in message.phrase.types:
        size = kind.scalar.words
        starts = range(place, place + kind.words, size) if kind.scalar.is_float else ()
        floats.append([tuple(range(start, start + size)) for start in starts])
        place += kind.words
    return floats


def _tests(message: TrapMessage) -> tuple[_Test, ...]:
    floats, suspect = _floats_by_value(message), message.suspect
    results = [each for value in floats[message.first_result :] for each in value]
    inputs = floats[: message.first_result] if suspect.role is Role.COMPUTED else []
    if not suspect.componentwise:
        return (_Test(tuple(results), tuple(each for value in inputs for each in value)),)
    # An operand is a scalar, which every component depends on, or has the result's shape.
    scalars = [value[0] for value in inputs if len(value) == 1]
    shaped = [each for value in inputs if len(value) > 1 for each in value]
    return tuple(
        _Test((result,), (*scalars, *shaped[index :: len(results)]))
        for index, result in enumerate(results)
    )
