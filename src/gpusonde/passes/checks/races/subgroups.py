"""Numbers the subgroups of a followed workgroup, and the invocations within them.

Vulkan promises neither that a subgroup is full nor that its local indexes lie together. Intel's
driver may report a size of 32 and run 8 lanes. So the workgroup measures its subgroups before the
shader begins. Each gets `width` slots, the least power of two that holds every lane in use:

    slot = subgroup * width + lane

Two invocations are then in one subgroup if their slots differ only in the bits below `width`.
"""

from gpusonde.events.site_kinds import RACES
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.entry import WORKGROUP_STAGES, Prologue
from gpusonde.passes.device.memory import SharedWord
from gpusonde.passes.device.shadow import Shadow
from gpusonde.passes.device.sizes import Sizes
from gpusonde.spirv.ir.spec import BuiltIn, Capability, MemorySemantics, Op, Scope
from gpusonde.spirv.ir.values import Bool, UInt

# The survey is one word: the OR of all lane numbers, and a bit for two subgroups with one id.
_LANE_BITS = 8
_CLASH = 1 << _LANE_BITS


class Subgroups:
    """Code that uses it must lie in a `when_followed` block of the shadow."""

    def __init__(self, emitter: Emitter, shadow: Shadow) -> None:
        self._code = emitter.code
        self._emitter = emitter
        self._shadow = shadow
        # The second has each slot's local index, and the third a subgroup's arrivals at barriers.
        self._survey_row, self._index_row, self._arrival_row = shadow.new_rows(3, has_lanes=True)
        self.slot, self._width, self._subgroup, self._members, self._expected_arrivals = (
            emitter.variable() for _ in range(5)
        )
        emitter.editor.require_capability(Capability.GroupNonUniform)
        emitter.at_start.append(self._start)

    def is_first_lane(self) -> Bool:
        return self.slot.load() % self._width.load() == 0

    def is_in_own(self, slot: UInt) -> Bool:
        return (slot ^ self.slot.load()) < self._width.load()

    def local_index(self, slot: UInt) -> UInt:
        return self._shadow.in_row(self._index_row, slot).atomic_load()

    def own_word(self, row: int) -> SharedWord:
        """Returns this subgroup's word of a row."""
        return self._shadow.in_row(row, self._subgroup.load())

    def arrive(self) -> None:
        """Counts this lane, before a barrier."""
        self.own_word(self._arrival_row).atomic_add(1)

    def is_lane_missing(self) -> Bool:
        """Whether some lanes did not come to the barrier just passed. Call `wait` afterwards."""
        expected = self._expected_arrivals.load() + self._members.load()
        self._expected_arrivals.store(expected)
        return self.own_word(self._arrival_row).atomic_load() != expected

    def wait(self) -> None:
        semantics = MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory
        operands = map(self._code.word, (Scope.Subgroup, Scope.Subgroup, semantics))
        self._code.do(Op.ControlBarrier, *operands)

    def _start(self, start: Start) -> None:
        prologue, shadow = start.prologue, self._shadow
        if prologue.stage not in WORKGROUP_STAGES:
            return
        with shadow.when_followed():
            self._take_slot(prologue, self._survey(prologue))
            shadow.in_row(self._index_row, self.slot.load()).atomic_store(shadow.own_index())
            self.arrive()
            shadow.wait()
            members = self.own_word(self._arrival_row).atomic_load()
            self._members.store(members)
            self._expected_arrivals.store(members)
            shadow.wait()

    def _survey(self, prologue: Prologue) -> UInt:
        (lane,) = prologue.load(BuiltIn.SubgroupLocalInvocationId)
        subgroup = prologue.load(BuiltIn.SubgroupId)[0] % self._shadow.row_length()
        # Until the slots are known, the row of indexes counts the first lanes of each id.
        is_first = lane == 0
        claims = self._shadow.in_row(self._index_row, subgroup).atomic_add(is_first.select(1, 0))
        survey = self._shadow.in_row(self._survey_row, self._code.word(0))
        survey.atomic(Op.AtomicOr, lane | (is_first & (claims != 0)).select(_CLASH, 0))
        self._shadow.wait()
        return survey.atomic_load()

    def _take_slot(self, prologue: Prologue, survey: UInt) -> None:
        width, has_clash = _power_of_two_above(survey & (_CLASH - 1)), survey & _CLASH != 0
        given = [*prologue.load(BuiltIn.SubgroupId), *prologue.load(BuiltIn.NumSubgroups)]
        subgroup, count = map(has_clash.select, self._by_rows(prologue, width), given)
        slot = subgroup * width + prologue.load(BuiltIn.SubgroupLocalInvocationId)[0]
        fits = count * width <= self._shadow.row_length()
        # If they do not fit, all take one slot, and so nothing races.
        self.slot.store(fits.select(slot, 0))
        self._width.store(width)
        self._subgroup.store(subgroup % self._shadow.row_length())
        gap = self._shadow.gap(RACES, "they have too many subgroups")
        self._emitter.defer(Report((self._shadow.own_index() == 0) & ~fits, gap))

    def _by_rows(self, prologue: Prologue, width: UInt) -> list[UInt]:
        """Returns the subgroup's id and the number of subgroups, if each row starts a new one.

        lavapipe 22.3.6 forms them so, but numbers them as if all were full.
        """
        length, index = Sizes(self._code).of_workgroup(prologue.entry)[0], self._shadow.own_index()
        row, column, per_row = index // length, index % length, (length - 1) // width + 1
        return [row * per_row + column // width, self._shadow.invocations() // length * per_row]


def _power_of_two_above(lane: UInt) -> UInt:
    for shift in (1, 2, 4):
        lane |= lane >> shift
    return lane + 1
