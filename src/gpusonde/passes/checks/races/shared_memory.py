"""Reports two invocations on one cell of shared memory, one writing, with no barrier between."""

from collections.abc import Iterator
from itertools import groupby

from gpusonde.events.site_kinds import RACES, SAME_WRITES
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.races.fences import Fences
from gpusonde.passes.checks.races.rivals import AN_INVOCATION, Place, hash_of, race_format
from gpusonde.passes.checks.races.stamps import MOST_ACCESSES, Stamps
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.control_barriers import ORDERINGS
from gpusonde.passes.device.emitter import Report
from gpusonde.passes.device.shadow import Shadow, gap_at
from gpusonde.passes.device.words import WORD, index_word, to_words
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.pointers import INDEXED_TYPES
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import MemorySemantics, Op, Scope
from gpusonde.spirv.ir.values import Bool, UInt

_DOUBT = "a race depends on a barrier whose fence covers only some accesses"


class SharedMemoryRaces(CheckPass):
    kind = RACES

    def add_tests(self) -> int:
        emitter = self.emitter
        self._cells = emitter.helper(Cells, self.shader)
        self._cells.report_gaps(self.report, RACES)
        accesses = self._cells.accesses
        fences = Fences(self.module, accesses)
        if obstacle := self._obstacle(accesses, fences):
            self.miss([each.instruction for each in accesses], "access", obstacle)
        if obstacle or not accesses:
            return 0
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
        emitter.expansions[RACES, ""] = self._expand
        numbered = sorted(enumerate(self._accesses), key=lambda each: each[1].instruction.index)
        for number, access in numbered:
            self._test(number, access)
        return len(accesses)

    def _obstacle(self, accesses: list[Access], fences: Fences) -> str:
        if len(accesses) + sum(map(_compares, accesses)) >= MOST_ACCESSES:
            return f"gpusonde can tell only {MOST_ACCESSES - 1:,} apart"
        for instruction, mode, _ in accesses:
            if mode in (Mode.ATOMIC, Mode.ATOMIC_READ):
                bits = self.module.known_constant(instruction.semantics) or 0
                if bits & ORDERINGS and bits & MemorySemantics.WorkgroupMemory:
                    return "atomics that acquire or release may order them"
        if fences.may_acquire_through_atomic():
            return "a memory barrier and an atomic may order them"
        return ""

    def _place(self, access: Access) -> Place:
        return Place.of(self.shader.site(RACES, access.instruction, "", ()))

    def _test(self, number: int, access: Access) -> None:
        code, instruction, steps = self.code, access.instruction, access.path.steps
        shown = [
            place
            for place, (container, index) in enumerate(steps)
            if container.opcode in INDEXED_TYPES and self.module.known_constant(index) is None
        ]
        with code.after(instruction) if _compares(access) else code.before(instruction):
            has_happened = code.boolean(True)
            if _compares(access):
                outcome = Op.IEqual if access.mode.writes else Op.INotEqual
                *_, expected = instruction.inputs
                has_happened = code.test(outcome, instruction.result, expected)
            indexes = [index_word(code.value(steps[place].index)) for place in shown]
            value_hash, located = self._value_hash(access), self._cells.locate(access)
            test = self._add_test(number, access, shown, len(located))
            test(has_happened, value_hash, *indexes, *located)

    def _add_test(self, number: int, access: Access, shown: list[int], size: int) -> Function:
        """`shown` are the steps whose indexes a report shows, and `size` the words of its cells."""
        text = f"{access.mode.verb} {self.shader.place_format(access.path, shown)}"
        with self.code.function() as test:
            has_happened, value_hash = test.parameter(Bool), test.parameter(UInt)
            indexes, located = test.words(len(shown)), test.words(size)
            is_tested = has_happened & self._shadow.is_followed()
            with self.code.when(is_tested), self._cells.each(access, located) as cell:
                differs = self.code.boolean(True)
                if access.mode is Mode.WRITE and not _is_matrix(access):
                    differs = self._stamps.is_other_value(cell, value_hash)
                rival = self._stamps.rival(access.mode, number, cell)
                self.emitter.defer(*self._reports(access, text, differs, rival, indexes))
        return test

    def _value_hash(self, access: Access) -> UInt:
        """Where the value is not at hand, it is one that differs for each invocation."""
        instruction = access.instruction
        if access.mode is not Mode.WRITE:
            return self.code.word(0)
        if instruction.opcode == Op.Store and self.shader.leaf_type(access.path.pointee):
            words = to_words(self.code.value(instruction.object))
        else:
            words = [self._shadow.own_index()]
        return hash_of(self.code, words)

    def _reports(
        self, access: Access, text: str, differs: Bool, rival: UInt, indexes: list[UInt]
    ) -> Iterator[Report]:
        """Yields one for each sort of rival: read or write, of a matrix or not, in each file."""
        stamps, at = self._stamps, access.instruction
        mode, number, is_race = stamps.mode.of(rival), stamps.number.of(rival), rival != 0
        if access.mode is Mode.WRITE:
            is_same = (mode == Mode.WRITE.value) & ~differs
            if self._matrices:
                is_same &= ~stamps.is_of_matrix(rival)
            yield Report(is_same, self.shader.site(SAME_WRITES, at, "", ()))
            is_race &= ~is_same
        if self._may_doubt:
            has_doubt = stamps.clock.has_doubt.load()
            yield Report(is_race & has_doubt, gap_at(self.shader, RACES, at, _DOUBT))
            is_race &= ~has_doubt
        writes = mode >= Mode.ATOMIC.value
        rivals = [
            n for n, e in enumerate(self._accesses) if e.path.variable == access.path.variable
        ]
        sorts = groupby(rivals, lambda n: (self._who(self._accesses[n]), self._places[n].opening))
        for (who, opening), of_sort in sorts:
            numbers = list(of_sort)
            is_of_sort = is_race & (number - numbers[0] < len(numbers))
            for is_write in sorted({self._accesses[n].mode.writes for n in numbers}):
                if is_write or access.mode.writes:
                    message = race_format(is_write, who, opening, text)
                    site = self.shader.site(RACES, at, message, (WORD,) * (4 + len(indexes)))
                    is_this = is_of_sort & (writes if is_write else ~writes)
                    yield Report(is_this, site, [rival, *indexes])

    def _who(self, access: Access) -> str:
        """Returns a format for the id of the invocation that stamped an access."""
        if not _is_matrix(access):
            return AN_INVOCATION
        group = "workgroup" if self._cells.scope_of(access) == Scope.Workgroup else "subgroup"
        return f"the {group} of {AN_INVOCATION}"

    def _expand(self, words: list[UInt]) -> list[UInt]:
        """Only the rival's stamp was remembered. The message has its id and its line."""
        rival, *indexes = words
        invocation = self._shadow.global_id(self._stamps.local_index(rival))
        line = self.code.choose(self._stamps.number.of(rival), [e.number for e in self._places])
        return [*invocation, line, *indexes]


def _is_matrix(access: Access) -> bool:
    return access.instruction.opcode in MATRIX_ACCESSES


def _compares(access: Access) -> bool:
    return access.instruction.opcode == Op.AtomicCompareExchange
