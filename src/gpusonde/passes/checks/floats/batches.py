"""Adds the code that tests suspects and reports them, for a batch of neighbours at a time.

    a = x * y
    b = sqrt(a)             test(x, y, a, b):
    test(x, y, a, b)            if a or b is not finite:
                                    report a, unless x or y explains it
                                    report b, unless a explains it

A batch shares one quick test of all its results. The last alone would not do: a driver folds
`x * 0` and `x - x`. Only where that test fails are the inputs looked at.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.checks.floats.float_operations import takes_others_values
from gpusonde.passes.checks.floats.messages import TrapMessage
from gpusonde.passes.checks.floats.suspect import Role
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS, Emitter, Report, Start
from gpusonde.passes.device.float_bits import FloatTests, Words, is_not_finite, words_to_test
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.values import Bool, UInt

# All of a batch's values stay in registers until its end.
_LARGEST_BATCH = 16


class _Test(NamedTuple):
    """Fires if one of `results` is bad and none of `inputs` is."""

    results: list[Words]
    inputs: list[Words]


class TrapBatches:
    def __init__(
        self, shader: Shader, emitter: Emitter, fallback_kinds: Sequence[SiteKind]
    ) -> None:
        self._shader = shader
        self._emitter = emitter
        self._code = emitter.code
        # Whether the invocation has reported one of the kind. Only fallbacks need to know.
        self._has_fired = {kind: emitter.flag() for kind in fallback_kinds}
        emitter.at_start.append(self._clear_fired)
        self._start_batch()

    def _clear_fired(self, _: Start) -> None:
        for flag in self._has_fired.values():
            flag.store(False)

    def _start_batch(self) -> None:
        self._setup: list[int] = []
        self._batch: list[tuple[TrapMessage, list[UInt]]] = []
        self._words: dict[int, list[UInt]] = {}  # by the id of a value
        self._word_count = 0

    def add(self, place: Instruction, messages: Sequence[TrapMessage], setup: list[int]) -> None:
        """Adds the messages of one instruction. `setup` is the code that reaches their values."""
        size = sum(each.words for message in messages for each in message.phrase.types)
        if self._word_count + size > MAX_VALUE_WORDS or len(self._batch) >= _LARGEST_BATCH:
            self.flush(place)
        self._setup += setup
        for message in messages:
            words = []
            for value in message.phrase.values:
                if value.id not in self._words:
                    with self._code.into(self._setup):
                        self._words[value.id] = words_to_test(value)
                    self._word_count += len(self._words[value.id])
                words += self._words[value.id]
            self._batch.append((message, words))

    def flush(self, before: Instruction) -> None:
        """Adds the test of the batch so far, and starts another."""
        if not self._batch:
            return
        passed = {word.id: word for _, words in self._batch for word in words}
        with self._code.function() as test:
            parameters = dict(zip(passed, test.words(len(passed)), strict=True))
            self._add_tests([[parameters[each.id] for each in words] for _, words in self._batch])
        with self._code.into(self._setup):
            test(*passed.values())
        self._code.editor.insert_before(before, self._setup)
        self._start_batch()

    def _add_tests(self, records: list[list[UInt]]) -> None:
        """`records` has the words of each message."""
        code = self._code
        batch = [
            (message, words, _tests(message, words))
            for (message, _), words in zip(self._batch, records, strict=True)
        ]
        results = {e[-1].id: e for *_, tests in batch for test in tests for e in test.results}
        with code.when(code.any(map(is_not_finite, results.values()))):
            is_new, reports = FloatTests(code).is_new, []
            for message, words, tests in batch:
                for kind in message.kinds:
                    fires = code.any(is_new(kind, *test) for test in tests)
                    reports.append(self._report(kind, message, words, fires))
            self._emitter.defer(*reports)

    def _report(
        self, kind: SiteKind, message: TrapMessage, words: list[UInt], fires: Bool
    ) -> Report:
        if kind in self._has_fired:
            has_fired = self._has_fired[kind].load()
            self._has_fired[kind].store(has_fired | fires)
            if message.suspect.is_fallback:
                fires &= ~has_fired
        return Report(fires, self._site(kind, message), words)

    def _site(self, kind: SiteKind, message: TrapMessage) -> Site:
        phrase, suspect = message.phrase, message.suspect
        site = self._shader.site(kind, suspect.instruction, phrase.format, tuple(phrase.types))
        memory = suspect.pointer or suspect.image
        return replace(
            site,
            binding=self._shader.pointers.binding(memory) if memory else None,
            is_load=suspect.role is Role.LOADED,
            is_shared=suspect.is_relayed or takes_others_values(suspect.instruction.opcode),
            is_relayed=suspect.is_relayed,
        )


def _floats_by_value(message: TrapMessage, words: list[UInt]) -> list[list[Words]]:
    """Returns the floats in each of a message's values, which is none for an integer."""
    floats: list[list[Words]] = []
    rest = iter(words)
    for kind in message.phrase.types:
        components: list[Words] = [
            list(islice(rest, kind.scalar.words)) for _ in range(kind.components)
        ]
        floats.append(components if kind.scalar.is_float else [])
    return floats


def _tests(message: TrapMessage, words: list[UInt]) -> list[_Test]:
    floats, suspect = _floats_by_value(message, words), message.suspect
    results = [each for value in floats[message.first_result :] for each in value]
    inputs = floats[: message.first_result] if suspect.role is Role.COMPUTED else []
    if not suspect.componentwise:
        return [_Test(results, [each for value in inputs for each in value])]
    # An operand is a scalar, which every component depends on, or has the result's shape.
    scalars = [value[0] for value in inputs if len(value) == 1]
    shaped = [each for value in inputs if len(value) > 1 for each in value]
    return [
        _Test([result], scalars + shaped[index :: len(results)])
        for index, result in enumerate(results)
    ]
