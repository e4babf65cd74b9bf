"""Makes a source line print what it assigns, returns or branches on, or the variables named."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from gpusonde.events.site_kinds import WATCH
from gpusonde.events.sites import path_ends_with
from gpusonde.passes.base import Pass
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.inspection import Fit, Outcome, Watch, best_outcome
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition_code import ConditionError, emit_condition, record_when
from gpusonde.passes.watches.effects import Effect, effects_of
from gpusonde.passes.watches.instruction import is_of_instructions
from gpusonde.passes.watches.line import Line, assigned_name
from gpusonde.passes.watches.scope import Scope
from gpusonde.passes.watches.variables import OPTIMISED_AWAY, VariableReader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.source.outline import definitions
from gpusonde.spirv.source.wgsl_functions import WgslFunctions

_NEAREST_LINES = 4


def _watched_files(shader: Shader, watch: Watch) -> list[str] | None:
    """Returns the files with code that the watch names, or None if it is for another shader."""
    if not watch.line or is_of_instructions(shader, watch):
        return None
    files = shader.lines.files
    if named := [file for file in files if path_ends_with(file, watch.file)]:
        return named
    if shader.is_called(watch.file):
        # Includes have lines too. The shader's own file is the one that its entry point is in.
        return shader.entry_files() or files
    return [] if any(path_ends_with(file, watch.file) for file in shader.sources) else None


class WatchPass(Pass):
    def rewrite(self) -> None:
        self._reader = VariableReader(self.shader, self.emitter)
        for watch in dict.fromkeys(self.inspection.watches):
            files = _watched_files(self.shader, watch)
            if files:
                self.report.watches[watch] = best_outcome([self._add(watch, e) for e in files])
            elif files is not None:
                fit = Fit.NO_CODE if self.shader.lines.files else Fit.NO_DEBUG_INFO
                self.report.watches[watch] = Outcome(fit)

    def _add(self, watch: Watch, file: str) -> Outcome:
        shader = self.shader
        line = Line(shader, file, watch.line)
        if watch.variables and (ends := line.ends()):
            return best_outcome([self._show_variables(line, watch, end) for end in ends])
        if not watch.variables and (effects := effects_of(shader, line)):
            return best_outcome([self._show_effect(line, effect) for effect in effects])
        returns = [each.line for each in WgslFunctions.of(self.module).returns]
        numbers = {n for name, n in [*shader.lines.all_lines, *returns] if name == file}
        by_distance = sorted(numbers - {watch.line}, key=lambda number: abs(number - watch.line))
        candidates = by_distance[: 4 * _NEAREST_LINES]
        nearest = [n for n in candidates if effects_of(shader, Line(shader, file, n))]
        fit = Fit.OTHER_FUNCTION if self._is_left_out(line, numbers) else Fit.NO_CODE
        return Outcome(fit, tuple(map(str, sorted(nearest[:_NEAREST_LINES]))))

    def _is_left_out(self, line: Line, with_code: set[int]) -> bool:
        """Whether the line is in a function that this module lacks, as another entry point is."""
        file, number = line.place
        return any(
            number in each.lines and "(" in each.heading and with_code.isdisjoint(each.lines)
            for each in definitions(self.shader.sources.get(file, ""))
        )

    def _show_variables(self, line: Line, watch: Watch, place: Instruction) -> Outcome:
        scope = Scope(self.shader, place)
        found = {name: self._reader.find(scope, name) for name in watch.variables}
        missing = ", ".join(name for name, readings in found.items() if not readings)
        known = tuple(sorted(scope.variables))
        if not any(found.values()):
            return Outcome(Fit.NO_VARIABLE, known, missing)
        phrases = []
        with self.code.into([]) as reading_code:
            for reading in chain.from_iterable(found.values()):
                phrases.append(phrase := Phrase(self.shader, self.code))
                reading.show(phrase)
        outcome = self._record(reading_code, _joined(phrases), line, place, place)
        return outcome._replace(choices=known, missing=missing)

    def _show_effect(self, line: Line, effect: Effect) -> Outcome:
        phrase, at = Phrase(self.shader, self.code), effect.instruction
        with self.code.into([]) as reading_code:
            if effect.pointer:
                phrase.place(effect.pointer, assigned_name(line.text).partition("[")[0] or "memory")
            phrase.text(effect.label)
            if effect.value:
                phrase.value(effect.value)
            else:
                phrase.text(OPTIMISED_AWAY)
        # A condition may name what the rest of the line assigns.
        place = self.shader.blocks.after(line.last_beside(at) if self.inspection.when else at)
        return self._record(reading_code, [phrase], line, at, place)

    def _record(
        self,
        reading_code: list[int],
        phrases: Iterable[Phrase],
        line: Line,
        at: Instruction,
        place: Instruction,
    ) -> Outcome:
        """Adds `reading_code` and the records before `place`, if the condition can be tested."""
        shader, holds = self.shader, None
        with self.code.into(reading_code) as added:
            if when := self.inspection.when:
                scope = Scope(shader, place)
                lookup = partial(self._reader.value_of, scope)
                try:
                    holds = emit_condition(shader, self.code, when, lookup)
                except ConditionError as error:
                    return error.outcome(sorted(scope.variables))
            for phrase in phrases:
                site = shader.site(WATCH, at, phrase.format, tuple(phrase.types), line.place)
                record_when(self.emitter, holds, site, phrase.words())
        self.code.editor.insert_before(place, added)
        return Outcome(Fit.WATCHED)


def _joined(phrases: list[Phrase]) -> Iterator[Phrase]:
    """Joins phrases into as few messages as their size allows."""
    whole, *rest = phrases
    for phrase in rest:
        if sum(each.words for each in whole.types + phrase.types) > MAX_VALUE_WORDS:
            yield whole
            whole = phrase
        else:
            whole.text(", ").extend(phrase)
    yield whole
