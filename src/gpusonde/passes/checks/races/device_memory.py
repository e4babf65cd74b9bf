"""Reports two invocations of a launch on one cell of a buffer or an image, one of them writing."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from gpusonde.events.locators import Locator, Sum, Term
from gpusonde.events.memory_uses import WHOLE_VALUES, Medium
from gpusonde.events.site_kinds import RACES, SAME_WRITES, UNDECIDED
from gpusonde.events.sites import Site
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.races.access_cells import AccessCells
from gpusonde.passes.checks.races.blind_spots import NO_LONG_ATOMICS
from gpusonde.passes.checks.races.flags import may_signal
from gpusonde.passes.checks.races.invocations import NUMBERED_MODELS
from gpusonde.passes.checks.races.long_stamps import MOST_EPOCHS, LongStamps, Rival
from gpusonde.passes.checks.races.rivals import AN_INVOCATION, Place, hash_of, race_format
from gpusonde.passes.device.access_batches import AccessBatches, Member, Rows
from gpusonde.passes.device.control_barriers import workgroup_barriers
from gpusonde.passes.device.emitter import Report
from gpusonde.passes.device.matrix_lines import matrix_type
from gpusonde.passes.device.memory_accesses import MemoryAccess, image_type_of
from gpusonde.passes.device.memory_patterns import Alike
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.device.texels import AXES
from gpusonde.passes.device.windows import Spot, Windows
from gpusonde.passes.device.words import WORD, index_word, to_words
from gpusonde.printf.types import Scalar, choice_of
from gpusonde.spirv.analysis.accesses import BUFFERS, Access, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.ir.spec import Dim, ExecutionModel, Op, Scope
from gpusonde.spirv.ir.values import Bool, UInt
from gpusonde.wire.device_memory import LONG_ATOMICS

# As the memory of sites, these keep their reports apart from those of shared memory.
_MEMORY, _UNEXPANDED = "buffer", "buffer alone"
# A report remembers the low word of its rival's stamp. It shows the id, the workgroup and the line.
_SHOWN_OF_RIVAL = 5
_WORKGROUP_PLACE = 3
_WORKGROUPS = choice_of("", " of another workgroup")
_OTHER_STAGES = "races on buffers and images in tessellation, geometry, mesh and hit shaders"
_SAME_PIXEL = "races between fragments of one pixel"
_SIGNALS = "a race on a buffer or an image depends on what the shader's fences and atomics order"
_BARRIERS = (
    "a race on a buffer or an image depends on subgroup barriers, "
    f"or comes after {MOST_EPOCHS} of the workgroup's"
)
_TOO_MANY = "the launch has too many invocations to tell apart"


class _Row(NamedTuple):
    """What is known of one access."""

    epoch: UInt
    value_hash: UInt
    spot: Spot
    indexes: list[UInt]  # that its message shows

    @classmethod
    def of(cls, words: list[UInt]) -> "_Row":
        epoch, value_hash, *rest = words
        size = len(Spot._fields)
        return cls(epoch, value_hash, Spot(*rest[:size]), rest[size:])


class DeviceMemoryRaces(CheckPass):
    kind = RACES

    def add_tests(self) -> int:
        has_image_writes = self.module.all(Op.ImageWrite, Op.ImageTexelPointer)
        has_writes = self.shader.accesses.may_touch(BUFFERS, Mode.WRITE, Mode.ATOMIC)
        if not (has_writes or has_image_writes) or not self._can_check():
            return 0
        windows = self._windows = self.emitter.helper(Windows, self.shader)
        for reason, missed in windows.patterns.unknown.items():
            self.miss(missed, "access", reason)
        written = {each.use.medium.has_texels for each in windows.patterns.all if _writes(each)}
        # What is only read can race only with what is written in the same kind of resource.
        relevant = [each for each in windows.patterns.all if each.use.medium.has_texels in written]
        tested = [each for each in relevant if self._can_stamp(each)]
        if any(_writes(each) for each in relevant if each not in tested):
            self.report.out_of_scope.append((RACES, WHOLE_VALUES))
        if not any(map(_writes, tested)):
            return 0
        # In this order, the patterns of one mode from one file have a range.
        self._patterns = sorted(map(self._within_epoch, tested), key=_sort_of)
        self._prepare()
        self._numbers = {each.pattern: number for number, each in enumerate(self._patterns)}
        batches = self.emitter.helper(AccessBatches, self.shader)
        batches.add(self._patterns, self._shape_of, self._words_of, self._test_batch)
        return sum(len(each.accesses) for each in tested)

    def _can_check(self) -> bool:
        models = {each.model for each in self.module.entry_points}
        if LONG_ATOMICS not in self.inspection.features:
            self.report.out_of_scope.append((RACES, NO_LONG_ATOMICS))
            return False
        if not models <= set(NUMBERED_MODELS):
            self.report.out_of_scope.append((RACES, _OTHER_STAGES))
            return False
        if ExecutionModel.Fragment in models:
            self.report.out_of_scope.append((RACES, _SAME_PIXEL))
        return True

    def _can_stamp(self, alike: Alike) -> bool:
        first = alike.accesses[0]
        if not first.spans or not alike.is_matrix:
            return bool(first.spans)
        access = Access(first.instruction, first.mode, self.shader.pointers.path(first.through))
        return self.module.known_constant(matrix_type(self.module, access).scope) == Scope.Subgroup

    def _within_epoch(self, alike: Alike) -> Alike:
        """A load that is first used after a barrier is stamped at once, or later stamps hide it."""
        accesses = []
        for access in alike.accesses:
            last = max((each.place.index for each in access.needs), default=0)
            after = bisect_right(self._barrier_places, access.instruction.index)
            is_late = after < bisect_right(self._barrier_places, last - 1)
            accesses.append(access._replace(needs=()) if is_late else access)
        return alike._replace(accesses=accesses)

    @cached_property
    def _barrier_places(self) -> list[int]:
        """The ordinals of the barriers, and of the calls that may come to one."""
        calls, barriers = Calls.of(self.module), self.module.all(Op.ControlBarrier)
        holders = {calls.function_of(each) for each in barriers}
        leading = (
            e for e in self.module.all(Op.FunctionCall) if calls.reached_from(e.inputs[0]) & holders
        )
        return sorted(each.index for each in (*barriers, *leading))

    def _prepare(self) -> None:
        barriers, memory = workgroup_barriers(self.module), self._windows.patterns.memory
        whole = [each.instruction for each in barriers if each.scope == Scope.Workgroup]
        memory.has_stamps, memory.has_barriers = True, bool(whole)
        self.report.memory = memory
        self._has_subgroup_barriers = len(whole) < len(barriers)
        self._cells = AccessCells(self.code, memory)
        self._may_signal = may_signal(self.shader)
        self._stamps = LongStamps(self.emitter, self._windows, len(self._patterns), bool(whole))
        for barrier in whole:
            with self.code.after(barrier):
                self._stamps.pass_barrier()
        self.emitter.expansions[RACES, _MEMORY] = self._expand
        self.emitter.expansions[RACES, _UNEXPANDED] = list
        self._too_many = replace(
            self.shader.whole_site(UNDECIDED, _TOO_MANY), missed_check=RACES.name
        )

    def _shape_of(self, alike: Alike) -> Hashable:
        """Equal for the patterns that one loop can test."""
        shown = self._windows.patterns.shown_steps(alike.accesses[0])
        return len(shown), self._cells.shape_of(alike)

    def _words_of(self, member: Member) -> list[UInt]:
        """Returns those of a `_Row`."""
        code, access = self.code, member.access
        shown = self._windows.patterns.shown_steps(access)
        steps = self.shader.pointers.path(access.through).steps if shown else ()
        indexes = [index_word(code.value(steps[place].index)) for place in shown]
        head = self._stamps.epoch.load(), self._value_hash(access)
        return [*head, *self._windows.spot(access), *indexes]

    def _value_hash(self, access: MemoryAccess) -> UInt:
        """Where the value is not at hand, it is one that differs for each invocation."""
        instruction, value = access.instruction, 0
        if access.mode is not Mode.WRITE:
            return self.code.word(0)
        if instruction.opcode in (Op.Store, Op.ImageWrite):
            value = (
                instruction.object if instruction.opcode == Op.Store else instruction.operands[2]
            )
        if value and self.shader.leaf_type(self.module.type_of(value)):
            return hash_of(self.code, to_words(self.code.value(value)))
        return hash_of(self.code, [self._stamps.invocations.own()])

    def _test_batch(self, alikes: Sequence[Alike], rows: Rows) -> None:
        """Of a batch's accesses, an invocation reports the first with the worst outcome."""
        code, use = self.code, alikes[0].use
        numbers = [self._numbers[each.pattern] for each in alikes]
        with self._windows.when_any_has(use, "shadow"):
            worst = outcome, low, member = [code.local(0) for _ in range(3)]
            outcome.store(0)
            with rows.each() as index:
                is_needed, words = rows.at(index)
                number = code.choose(index, numbers)
                with self._each_rival(alikes[0], number, _Row.of(words), is_needed) as found:
                    is_worse = found.outcome > outcome.load()
                    for variable, word in zip(worst, (*found, index), strict=True):
                        variable.store(is_worse.select(word, variable.load()))
            rival = Rival(outcome.load(), low.load())
            with code.when(rival.exists):
                row, number = (
                    _Row.of(rows.at(member.load())[1]),
                    code.choose(member.load(), numbers),
                )
                reports = []
                for own in dict.fromkeys(numbers):
                    is_own = number == own
                    for each in self._reports(self._patterns[own], rival, row):
                        reports.append(each._replace(condition=each.condition & is_own))
                self.emitter.defer(*reports)

    @contextmanager
    def _each_rival(
        self, alike: Alike, number: UInt, row: _Row, is_needed: Bool
    ) -> Iterator[Rival]:
        """Stamps each cell of an access. `number` is its pattern's."""
        code, stamps, use = self.code, self._stamps, alike.use
        with self._windows.opened(use, row.spot, is_needed, "shadow") as (window, offset):
            has_number = stamps.invocations.fits()
            self.emitter.defer(Report(~has_number, self._too_many))
            with self._cells.each(alike, row.spot, window, offset) as (place, plane):
                is_inside = (place < window.size.load()) & (place >= offset)
                with code.when(has_number & is_inside):
                    cell = window.shadow.load() + (place >> window.cell_shift.load()) + plane
                    yield stamps.rival(
                        use.mode, number, cell, row.epoch, row.value_hash, plane != 0
                    )

    def _reports(self, alike: Alike, rival: Rival, row: _Row) -> Iterator[Report]:
        """Yields one for each sort of rival: a read or a write, in each file."""
        stamps, access, (epoch, _, spot, indexes) = self._stamps, alike.accesses[0], row
        shown = self._windows.patterns.shown_steps(access)
        at, is_race = access.instruction, ~rival.wrote_same_value
        if access.mode is Mode.WRITE:
            yield Report(rival.wrote_same_value, self.shader.site(SAME_WRITES, at, "", ()))
        if self._may_signal:
            yield Report(is_race, gap_at(self.shader, RACES, at, _SIGNALS))
            return
        if self._has_subgroup_barriers or self._windows.patterns.memory.has_barriers:
            has_doubt = stamps.invocations.is_in_own_group(stamps.invocation.of(rival.low))
            if not self._has_subgroup_barriers:
                has_doubt &= epoch == MOST_EPOCHS
            yield Report(is_race & has_doubt, gap_at(self.shader, RACES, at, _BARRIERS))
            is_race &= ~has_doubt
        text = f"{access.mode.verb} {self._windows.patterns.place_format(access, shown)}"
        if access.medium.has_texels:
            indexes = self._coordinates(access, spot)
            text += f" at ({', '.join(['%_'] * len(indexes))})"
        number, first = stamps.pattern.of(rival.low), 0
        for (is_write, opening), of_sort in groupby(self._patterns, _sort_of):
            count = len(list(of_sort))
            if is_write or access.mode.writes:
                message = race_format(is_write, f"{AN_INVOCATION}%_", opening, text)
                site, extra = self._site(alike, message, _SHOWN_OF_RIVAL + len(indexes), spot)
                is_this = is_race & rival.is_named & (number - first < count)
                types = list(site.arguments)
                types[_WORKGROUP_PLACE] = _WORKGROUPS
                site = replace(site, memory=_MEMORY, arguments=tuple(types))
                yield Report(is_this, site, [rival.low, *indexes, *extra])
            first += count
        site, extra = self._site(
            alike, f"race with a distant invocation: {text}", len(indexes), spot
        )
        yield Report(
            is_race & rival.is_unnamed, replace(site, memory=_UNEXPANDED), [*indexes, *extra]
        )

    def _coordinates(self, access: MemoryAccess, spot: Spot) -> list[UInt]:
        kind = image_type_of(self.shader, access.through)
        if kind.dimension == Dim.Dim1D and kind.is_arrayed:
            return [spot.x, spot.z]
        count = 3 if kind.dimension == Dim.Cube else AXES[kind.dimension] + kind.is_arrayed
        return [spot.x, spot.y, spot.z][:count]

    def _site(self, alike: Alike, message: str, shown: int, spot: Spot) -> tuple[Site, list[UInt]]:
        """Returns it with the words that follow its `shown` values, and that locate the access."""
        use = alike.use
        byte: Sum | None
        if use.medium is Medium.ADDRESS:
            extra, element, byte = [spot.x, spot.y], None, Sum(0, (Term(shown, Scalar.POINTER),))
        else:
            extra = [spot.element, spot.x]
            element = Sum(0, (Term(shown, Scalar.UINT32),)) if use.is_list else None
            byte = None if use.medium.has_texels else Sum(0, (Term(shown + 1, Scalar.UINT32),))
        locator = Locator(use.binding, element, byte, extra_words=len(extra))
        site = replace(alike.pattern.site, kind=RACES, format=message, arguments=(WORD,) * shown)
        return replace(site, locator=locator), extra

    def _expand(self, words: list[UInt]) -> list[UInt]:
        stamps, (low, *others) = self._stamps, words
        lines = [Place.of(each.pattern.site).number for each in self._patterns]
        who = stamps.invocation.of(low)
        is_far = ~stamps.invocations.is_in_own_group(who)
        has_groups = all(e.model == ExecutionModel.GLCompute for e in self.module.entry_points)
        line = self.code.choose(stamps.pattern.of(low), lines)
        return [
            *stamps.invocations.global_id(who),
            is_far.select(int(has_groups), 0),
            line,
            *others,
        ]


def _writes(alike: Alike) -> bool:
    return alike.use.mode.writes


def _sort_of(alike: Alike) -> tuple[bool, str]:
    return _writes(alike), Place.of(alike.pattern.site).opening
