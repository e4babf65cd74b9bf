"""Reports two invocations on one cell of shared memory, one writing, with no barrier between."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from gpusonde.events.site_kinds import RACES, SAME_WRITES
from gpusonde.passes.base import PassReport
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.races.fences import Fences
from gpusonde.passes.checks.races.stamps import MOST_ACCESSES, Stamps
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.control_barriers import ORDERINGS
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.limits import WORD
from gpusonde.passes.device.shadow import Shadow, gap_at
from gpusonde.passes.device.words import to_words
from gpusonde.spirv.analysis.accesses import (
    INDEXED_TYPES,
    MATRIX_ACCESSES,
    Access,
    Mode,
    index_word,
)
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import MemorySemantics, Op
from gpusonde.wire.ring import TAG_FACTORS, TAG_FOLD

_DOUBT = "a race depends on a barrier whose fence covers only some accesses"


class _Place(NamedTuple):
    """A location, as `blur.comp:` and 14, or as `shader-5e1f09ab#` and 57."""

    opening: str
    number: int


class RacesPass(CheckPass):
    name = "races"
    kind = RACES

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        self._emitter = emitter
        self._cells = emitter.helper(Cells, self.shader)
        self._cells.report_gaps(report, RACES)
        accesses = self._cells.accesses
        fences = Fences(self.shader, accesses)
        if obstacle := self._obstacle(accesses, fences):
            report.miss(self.shader, RACES, [e.instruction for e in accesses], "access", obstacle)
            accesses = []
        report.tested[RACES] = len(accesses)
        if not accesses:
            return
        # A compare-exchange that fails only reads, so it has a number for each outcome.
        failures = [each._replace(mode=Mode.ATOMIC_READ) for each in accesses if _compares(each)]
        # In this order, the accesses of one sort to one variable from one file have a range.
        self._accesses = sorted(
            [*accesses, *failures], key=lambda e: (_is_matrix(e), e.path.variable, self._place(e))
        )
        self._places = [self._place(each) for each in self._accesses]
        self._shadow = emitter.helper(Shadow, self.shader)
        self._shadow.serve(RACES)
        count, orders = len(self._accesses), fences.orders()
        self._matrices = range(count - sum(map(_is_matrix, accesses)), count)
        self._stamps = Stamps(emitter, self._shadow, self._matrices, orders)
        self._may_doubt = any(each.is_in_doubt for each in orders)
        self._spare = emitter.variable(emitter.editor.uint)
        emitter.expansions[RACES] = self._expand
        numbered = sorted(enumerate(self._accesses), key=lambda each: each[1].instruction.index)
        for number, access in numbered:
            self._test(number, access)

    def _obstacle(self, accesses: list[Access], fences: Fences) -> str:
        if len(accesses) + sum(map(_compares, accesses)) >= MOST_ACCESSES:
            return f"gpusonde can tell only {MOST_ACCESSES - 1:,} apart"
        for instruction, mode, _ in accesses:
            if mode in (Mode.ATOMIC, Mode.ATOMIC_READ):
                semantics = instruction.operands[2 if instruction.opcode == Op.AtomicStore else 4]
                bits = self.shader.module.known_constant(semantics) or 0
                if bits & ORDERINGS and bits & MemorySemantics.WorkgroupMemory:
                    return "atomics that acquire or release may order them"
        if fences.may_acquire_through_atomic():
            return "a memory barrier and an atomic may order them"
        return ""

    def _place(self, access: Access) -> _Place:
        site = self.shader.site(RACES, access.instruction, "", ())
        number = site.line or site.instruction
        return _Place(site.location.removesuffix(str(number)), number)

    def _test(self, number: int, access: Access) -> None:
        editor, call, steps = self._emitter.editor, Code(self._emitter.editor), access.path.steps
        shown = [
            place
            for place, (container, index) in enumerate(steps)
            if container.opcode in INDEXED_TYPES
            and self.shader.module.known_constant(index) is None
        ]
        indexes = [index_word(call, steps[place].index) for place in shown]
        arguments = [self._value_hash(call, access), *indexes, *self._cells.locate(call, access)]
        with Function(editor, [editor.bool, *[editor.uint] * len(arguments)]) as code:
            has_happened, value_hash, *rest = code.parameters
            indexes, located = rest[: len(shown)], rest[len(shown) :]
            is_tested = code.all([has_happened, self._shadow.is_followed(code)])
            with code.when(is_tested), self._cells.each(code, access, located) as cell:
                differs = editor.boolean(True)
                if access.mode is Mode.WRITE and not _is_matrix(access):
                    differs = self._stamps.is_other_value(code, cell, value_hash)
                rival = self._stamps.rival(code, access.mode, number, cell)
                text = f"{access.mode.verb} {self.shader.accesses.text(access.path, shown)}"
                reports = self._reports(code, access, text, differs, [rival, *indexes])
                self._emitter.defer(code, list(reports))
        if _compares(access):
            _, found, *_, expected = access.instruction.operands
            outcome = Op.IEqual if access.mode.writes else Op.INotEqual
            call.call(code.id, call.test(outcome, found, expected), *arguments)
            editor.insert_after(access.instruction, call.words)
        else:
            call.call(code.id, editor.boolean(True), *arguments)
            editor.insert_before(access.instruction, call.words)

    def _value_hash(self, code: Code, access: Access) -> int:
        """Where the value is not at hand, it is one that differs for each invocation."""
        instruction, value_hash = access.instruction, code.editor.u32(0)
        if access.mode is not Mode.WRITE:
            return value_hash
        if instruction.opcode == Op.Store and self.shader.leaf_type(access.path.pointee):
            words = to_words(code, instruction.operands[1], access.path.pointee)
        else:
            words = [self._shadow.own_index(code)]
        for word in words:
            mixed = code.by(Op.IMul, code.uint(Op.BitwiseXor, value_hash, word), TAG_FACTORS[0])
            value_hash = code.uint(
                Op.BitwiseXor, mixed, code.by(Op.ShiftRightLogical, mixed, TAG_FOLD)
            )
        return code.by(Op.IMul, value_hash, TAG_FACTORS[1])

    def _reports(
        self, code: Code, access: Access, text: str, differs: int, words: list[int]
    ) -> Iterator[Report]:
        """One for each sort of rival: a read or a write, of a matrix or not, in each file."""
        u32, stamps, rival = code.editor.u32, self._stamps, words[0]
        mode, number = stamps.mode.of(code, rival), stamps.number.of(code, rival)
        writes = code.test(Op.UGreaterThanEqual, mode, u32(Mode.ATOMIC.value))
        is_race = code.is_set(rival)
        if access.mode is Mode.WRITE:
            conditions = [code.test(Op.IEqual, mode, u32(Mode.WRITE.value)), code.negated(differs)]
            if self._matrices:
                conditions.append(code.negated(stamps.is_of_matrix(code, rival)))
            is_same = code.all(conditions)
            yield Report(is_same, self.shader.site(SAME_WRITES, access.instruction, "", ()), [])
            is_race = code.all([is_race, code.negated(is_same)])
        if self._may_doubt:
            has_doubt = stamps.clock.has_doubt(code)
            yield Report(
                code.all([is_race, has_doubt]),
                gap_at(self.shader, RACES, access.instruction, _DOUBT),
                [],
            )
            is_race = code.all([is_race, code.negated(has_doubt)])
        rivals = [
            at for at, e in enumerate(self._accesses) if e.path.variable == access.path.variable
        ]
        sorts = groupby(rivals, lambda at: (at in self._matrices, self._places[at].opening))
        for (is_matrix, opening), of_sort in sorts:
            numbers = list(of_sort)
            is_here = code.test(
                Op.ULessThan, code.by(Op.ISub, number, numbers[0]), u32(len(numbers))
            )
            who = "the subgroup of [%_,%_,%_]" if is_matrix else "[%_,%_,%_]"
            for is_write in sorted({self._accesses[at].mode.writes for at in numbers}):
                if is_write or access.mode.writes:
                    other = f"a {'write' if is_write else 'read'} by {who}"
                    message = f"race with {other} at {opening.replace('%', '%%')}%_: {text}"
                    site = self.shader.site(
                        RACES, access.instruction, message, (WORD,) * (3 + len(words))
                    )
                    is_sort = writes if is_write else code.negated(writes)
                    yield Report(code.all([is_race, is_here, is_sort]), site, words)

    def _expand(self, code: Function, words: list[int]) -> list[int]:
        """Only the rival's stamp was remembered. The message has its id and its line."""
        rival, *indexes = words
        invocation = self._shadow.global_id(
            code, self._stamps.local_index(code, rival, self._spare)
        )
        lines = [code.editor.u32(place.number) for place in self._places]
        return [*invocation, code.choose(self._stamps.number.of(code, rival), lines), *indexes]


def _is_matrix(access: Access) -> bool:
    return access.instruction.opcode in MATRIX_ACCESSES


def _compares(access: Access) -> bool:
    return access.instruction.opcode == Op.AtomicCompareExchange
