"""Makes a source line print what it assigns, returns or branches on, or the variables named."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain

from gpusonde.events.site_kinds import WATCH
from gpusonde.events.sites import path_ends_with
from gpusonde.passes.base import Pass, PassReport
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS, Emitter
from gpusonde.passes.device.phrase import Phrase, chain_of, is_showable, storage_of
from gpusonde.passes.device.words import to_words
from gpusonde.passes.inspection import Fit, Outcome, Watch, best_outcome
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition import Condition
from gpusonde.passes.watches.condition_code import ConditionError, emit_condition, record_when
from gpusonde.passes.watches.instruction import is_of_instructions
from gpusonde.passes.watches.line import Line, assigned_name, wgsl_functions
from gpusonde.passes.watches.parts import root_of
from gpusonde.passes.watches.scope import LOOP_BOUND, TEMPORARIES, Scope
from gpusonde.passes.watches.variables import OPTIMISED_AWAY, VariableReader
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.outline import definitions

__all__ = ["Fit", "Outcome", "WatchPass"]

_EXITS = {Op.ReturnValue: "return ", Op.BranchConditional: "condition = ", Op.Switch: "selector = "}
_NEAREST_LINES = 4

# An instruction, the pointer or name that it assigns to (empty for an exit), and the value,
# which is 0 if it was optimised away.
_Effect = tuple[Instruction, int | str, int]


class WatchPass(Pass):
    name = "watch"

    def concerns_module(self) -> bool:
        return bool(self._files_by_watch)

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        watcher = _Watcher(self.shader, emitter, self.inspection.when)
        for watch, files in self._files_by_watch.items():
            report.watches[watch] = watcher.add(watch, files)

    @cached_property
    def _files_by_watch(self) -> dict[Watch, list[str]]:
        named = {each: _watched_files(self.shader, each) for each in self.inspection.watches}
        return {watch: files for watch, files in named.items() if files is not None}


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


class _Watcher:
    def __init__(self, shader: Shader, emitter: Emitter, when: Condition | None) -> None:
        self._when = when
        self._reader = VariableReader(shader, emitter)
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._editor = emitter.editor

    def add(self, watch: Watch, files: list[str]) -> Outcome:
        if not files:
            return Outcome(Fit.NO_CODE if self._shader.lines.files else Fit.NO_DEBUG_INFO)
        return best_outcome([self._add_in(watch, file) for file in files])

    def _add_in(self, watch: Watch, file: str) -> Outcome:
        line = Line(self._shader, file, watch.line)
        if watch.variables and line.ends():
            return best_outcome([self._show_variables(line, watch, end) for end in line.ends()])
        if not watch.variables and (effects := self._effects(line)):
            return best_outcome([self._show_effect(line, *effect) for effect in effects])
        returns = [each.line for each in wgsl_functions(self._shader).returns]
        numbers = {n for name, n in [*self._shader.lines.all_lines, *returns] if name == file}
        by_distance = sorted(numbers - {watch.line}, key=lambda number: abs(number - watch.line))
        nearest = [
            n
            for n in by_distance[: 4 * _NEAREST_LINES]
            if self._has_effect(Line(self._shader, file, n))
        ]
        fit = Fit.OTHER_FUNCTION if self._is_left_out(line, numbers) else Fit.NO_CODE
        return Outcome(fit, tuple(map(str, sorted(nearest[:_NEAREST_LINES]))))

    def _is_left_out(self, line: Line, with_code: set[int]) -> bool:
        """Whether the line is in a function that this module lacks, as another entry point is."""
        file, number = line.place
        return any(
            number in each.lines and "(" in each.heading and with_code.isdisjoint(each.lines)
            for each in definitions(self._shader.sources.get(file, ""))
        )

    def _has_effect(self, line: Line) -> bool:
        return bool(self._effects(line))

    def _show_variables(self, line: Line, watch: Watch, place: Instruction) -> Outcome:
        scope = Scope(self._shader, place)
        found = {name: self._reader.find(scope, name) for name in watch.variables}
        missing = ", ".join(name for name, readings in found.items() if not readings)
        known = tuple(sorted(scope.variables))
        if not any(found.values()):
            return Outcome(Fit.NO_VARIABLE, known, missing)
        code, phrases = Code(self._editor), []
        for reading in chain.from_iterable(found.values()):
            phrases.append(Phrase(self._shader, code))
            reading.show(phrases[-1], code)
        outcome = self._record(code, _joined(phrases), line, place, place)
        return outcome._replace(choices=known, missing=missing)

    def _effects(self, line: Line) -> list[_Effect]:
        """Returns what the line assigns, returns or branches on."""
        assigned = list(self._assignments(line))
        exits: list[_Effect] = []
        for each in line.code:
            if line.returns.get(each):
                exits.append((each, "", line.returns[each]))
            elif each.opcode in _EXITS and self._is_own_exit(each):
                exits.append((each, "", each.operands[0]))
        if not assigned and (not exits or assigned_name(line.text)):
            assigned = [self._computed(line, each) for each in line.last_values()]
        return [*assigned, *exits]

    def _computed(self, line: Line, last: Instruction) -> _Effect:
        """The last value of a line that stores nothing may be only a part of what it assigns."""
        value, names = last.operands[1], self._shader.names
        is_lost = root_of(assigned_name(line.text))[0] in names.tracked
        if is_lost or not line.may_be_whole(value):
            return last, line.declared_name, 0
        return last, line.declared_name, value

    def _show_effect(self, line: Line, at: Instruction, target: int | str, value: int) -> Outcome:
        code = Code(self._editor)
        phrase = Phrase(self._shader, code)
        if isinstance(target, int):
            fallback = assigned_name(line.text).partition("[")[0] or "memory"
            phrase.place(target, fallback).text(" = ")
        else:
            phrase.text(f"{target} = " if target else _EXITS.get(at.opcode, "return "))
        if value:
            phrase.value(value)
        else:
            phrase.text(OPTIMISED_AWAY)
        # A condition may name what the rest of the line assigns.
        place = self._shader.blocks.after(line.last_beside(at) if self._when else at)
        return self._record(code, [phrase], line, at, place)

    def _assignments(self, line: Line) -> Iterator[_Effect]:
        stores = self._stores(line)
        for each in line.code:
            if each.opcode == Op.ImageWrite:
                yield each, assigned_name(line.text) or "texel", each.operands[2]
            elif each in stores:
                yield each, each.operands[0], each.operands[1]
        yield from self._unstored(line, stores)

    def _stores(self, line: Line) -> dict[Instruction, str]:
        """Returns the line's stores, each with the name of its variable."""
        names, stores, undeclared = self._shader.names, {}, set()
        for each in line.code:
            if each.opcode == Op.Store and each not in line.outputs and self._is_own_store(each):
                root = chain_of(self._module, each.operands[0])[0]
                if not names.declared(root):
                    undeclared.add(names.name(root))
                elif names.name(root) in undeclared:
                    # Slang stores again, to a copy that it keeps for a debugger.
                    continue
                stores[each] = names.name(root)
        return stores

    def _unstored(self, line: Line, stores: dict[Instruction, str]) -> Iterator[_Effect]:
        """Yields the assignments that only debug info tells of."""
        module, names, on_line = self._module, self._shader.names, set(line.instructions)
        said = [each for each in names.assignments if each.instruction in on_line]
        known = {each.name for each in said if is_showable(module, each.value)}
        stored, seen = {each.operands[1] for each in stores}, set()
        for instruction, _, name, value in said:
            if value in stored or root_of(name)[0] in stores.values():
                continue
            if not is_showable(module, value):
                value = 0
            key = (name, value, names.frame_before(instruction.index))
            if key not in seen and (value or name not in known):
                seen.add(key)
                yield instruction, name, value

    def _is_own_exit(self, exit: Instruction) -> bool:
        """Whether the source has this branch: naga adds one to every loop, to bound it."""
        module = self._module
        block = module.instructions[self._shader.blocks.label_of(exit).index : exit.index]
        loaded = (
            self._shader.names.name(each.operands[2]) for each in block if each.opcode == Op.Load
        )
        return is_showable(module, exit.operands[0]) and LOOP_BOUND not in loaded

    def _is_own_store(self, store: Instruction) -> bool:
        """Whether the source has this store: compilers add some, to variables of their own."""
        module, (pointer, value) = self._module, store.operands[:2]
        storage = storage_of(module, pointer)
        if storage is None or not is_showable(module, value):
            return False
        name = self._shader.names.name(chain_of(module, pointer)[0])
        return storage != StorageClass.Function or (bool(name) and name not in TEMPORARIES)

    def _record(
        self, code: Code, phrases: Iterable[Phrase], line: Line, at: Instruction, place: Instruction
    ) -> Outcome:
        holds = None
        if self._when:
            scope = Scope(self._shader, place)
            lookup = partial(self._reader.value_of, scope, code)
            try:
                holds = emit_condition(self._shader, code, self._when, lookup)
            except ConditionError as error:
                return error.outcome(sorted(scope.variables))
        for phrase in phrases:
            words = [word for value, kind in phrase.values for word in to_words(code, value, kind)]
            site = self._shader.site(WATCH, at, phrase.format, tuple(phrase.types), line.place)
            record_when(self._emitter, code, holds, site, words)
        self._editor.insert_before(place, code.words)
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
