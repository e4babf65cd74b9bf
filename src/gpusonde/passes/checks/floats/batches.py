"""Adds the code that tests suspects and reports them, for a batch of neighbours at a time.

    a = x * y
    b = sqrt(a)             test(x, y, a, b):
    test(x, y, a, b)            if a or b is not finite:
                                    report a, unless x or y explains it
                                    report b, unless a explains it

A batch shares one quick test of all its results. The last alone would not do: a driver folds
`x * 0` and `x - x`. Only where that test fails are the inputs looked at.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.checks.floats.arrivals import CallTest, SinkTest
from gpusonde.passes.checks.floats.judge import Judge, Outcome
from gpusonde.passes.checks.floats.messages import TrapMessage
from gpusonde.passes.checks.floats.suspect import Role
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS, Emitter
from gpusonde.passes.device.float_bits import (
    FloatTests,
    Words,
    is_not_finite,
    magnitude,
    words_to_test,
)
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt

# All of a batch's values stay in registers until its end.
_LARGEST_BATCH = 16


class _Test(NamedTuple):
    """Fires if one of `results` is bad and none of `inputs` is."""

    results: list[Words]
    inputs: list[Words]


class _Entry(NamedTuple):
    message: TrapMessage
    words: list[UInt]
    # For each component of a subgroup operation, the largest magnitude that went into it.
    largest: list[UInt]
    passes_gate: list[UInt]  # 0 or 1, if it has a gate
    arrived: list[UInt]  # one word, which tells what had arrived at sinks before the suspect


class TrapBatches:
    def __init__(self, emitter: Emitter, judge: Judge) -> None:
        self._code = emitter.code
        self._judge = judge
        self._start_batch()

    def _start_batch(self) -> None:
        self._setup: list[int] = []
        self._batch: list[_Entry] = []
        self._arrived: UInt | None = None  # as of the last sink
        self._words: dict[int, list[UInt]] = {}  # by the id of a value
        self._word_count = 0

    def add(self, place: Instruction, messages: Sequence[TrapMessage], setup: list[int]) -> None:
        """Adds the messages of one suspect. `setup` is the code that reaches their values."""
        size = sum(each.words for message in messages for each in message.phrase.types)
        size += (size if messages[0].suspect.sees_subgroup else 0) + 2 * len(messages)
        size += sum(len(each.extra) for each in messages)
        is_full = len(self._batch) >= _LARGEST_BATCH
        if self._word_count + size > MAX_VALUE_WORDS or is_full:
            # The instruction at `place` has not run yet, so the batch must have nothing of it.
            is_begun = any(each.message.suspect.instruction is place for each in self._batch)
            self.flush(place, is_after=is_begun)
        self._setup += setup
        with self._code.into(self._setup):
            self._batch += map(self._entry, messages)

    def add_sinks(self, sinks: Iterable[SinkTest | CallTest]) -> None:
        with self._code.into(self._setup):
            for sink in sinks:
                self._judge.arrivals.mark(sink)
                self._arrived = None

    def _entry(self, message: TrapMessage) -> _Entry:
        words, suspect = [], message.suspect
        for value in (*message.phrase.values, *message.extra):
            if value.id not in self._words:
                self._words[value.id] = words_to_test(value)
                self._word_count += len(self._words[value.id])
            words += self._words[value.id]
        largest = self._largest_in_subgroup(message, words) if suspect.sees_subgroup else []
        passes = [suspect.gate.condition.holds(self._code).select(1, 0)] if suspect.gate else []
        if self._arrived is None:
            self._arrived = self._judge.arrivals.so_far()
        self._word_count += len(largest) + len(passes) + 1
        return _Entry(message, words, largest, passes, [self._arrived])

    def _largest_in_subgroup(self, message: TrapMessage, words: list[UInt]) -> list[UInt]:
        """The same scan or reduction covers the same invocations, and needs no new capability."""
        scope, operation, _, *cluster = message.suspect.instruction.inputs
        operand, _ = _floats_by_value(message, words)
        return [
            self._code.uint(Op.GroupNonUniformUMax, scope, operation, magnitude(each), *cluster)
            for each in operand
        ]

    def flush(self, place: Instruction, is_after: bool = False) -> None:
        """Adds the test of the batch so far before an instruction, and starts another batch."""
        if self._batch:
            with self._code.into(self._setup):
                self._call_tests()
        if not self._setup:
            return
        editor = self._code.editor
        (editor.insert_after if is_after else editor.insert_before)(place, self._setup)
        self._start_batch()

    def _call_tests(self) -> None:
        passed = {word.id: word for _, *lists in self._batch for words in lists for word in words}
        with self._code.function() as test:
            parameters = dict(zip(passed, test.words(len(passed)), strict=True))
            self._add_tests(
                [
                    _Entry(message, *([parameters[each.id] for each in own] for own in lists))
                    for message, *lists in self._batch
                ]
            )
        test(*passed.values())

    def _add_tests(self, entries: list[_Entry]) -> None:
        code, batch = self._code, [(each, _tests(each)) for each in entries]
        results = {e[-1].id: e for _, tests in batch for test in tests for e in test.results}
        with code.when(code.any(map(is_not_finite, results.values()))):
            floats = FloatTests(code)
            self._judge.report(
                [
                    self._outcome(floats, kind, entry, tests)
                    for entry, tests in batch
                    for kind in entry.message.kinds
                ]
            )

    def _outcome(
        self, floats: FloatTests, kind: SiteKind, entry: _Entry, tests: list[_Test]
    ) -> Outcome:
        live = self._judge.live_components(kind, entry.message.suspect)
        if len(live) != sum(len(test.results) for test in tests):
            live = [any(live)] * sum(len(test.results) for test in tests)
        fires: dict[bool, list[Bool]] = {True: [], False: []}
        is_live = iter(live)
        for results, inputs in tests:
            marked = [(next(is_live), each) for each in results]
            for wanted, own in fires.items():
                if chosen := [each for mark, each in marked if mark == wanted]:
                    own.append(floats.is_new(kind, chosen, inputs))
        kept, discarded = fires[True], fires[False]
        if kept and entry.passes_gate:
            passes, is_bad = entry.passes_gate[0] != 0, self._code.any(kept)
            kept, discarded = [is_bad & passes], [*discarded, is_bad & ~passes]
        return Outcome(kind, entry.message, entry.words, entry.arrived[0], kept, discarded)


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


def _tests(entry: _Entry) -> list[_Test]:
    message = entry.message
    floats, suspect = _floats_by_value(message, entry.words), message.suspect
    results = [each for value in floats[message.first_result :] for each in value]
    inputs = floats[: message.first_result] if suspect.role is Role.COMPUTED else []
    if entry.largest:
        # A double's magnitude stands for its high word, beside a low word of 0.
        pairs = zip(results, entry.largest, strict=True)
        return [_Test([own], [[e.code.word(0), e][-len(own) :]]) for own, e in pairs]
    if not suspect.componentwise:
        return [_Test(results, [each for value in inputs for each in value])]
    # An operand is a scalar, which every component depends on, or has the result's shape.
    scalars = [value[0] for value in inputs if len(value) == 1]
    shaped = [each for value in inputs if len(value) > 1 for each in value]
    return [
        _Test([result], scalars + shaped[index :: len(results)])
        for index, result in enumerate(results)
    ]
