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
from gpusonde.passes.device.shadow import MOST_INVOCATIONS, Shadow
from gpusonde.passes.device.sizes import Sizes
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import BuiltIn, Capability, MemorySemantics, Op, Scope

# The survey is one word: the OR of all lane numbers, and a bit for two subgroups with one id.
_LANE_BITS = 8
_CLASH = 1 << _LANE_BITS


class Subgroups:
    """Code that uses it must lie in a `when_followed` block of the shadow."""

    def __init__(self, emitter: Emitter, shadow: Shadow) -> None:
        editor = self._editor = emitter.editor
        self._emitter = emitter
        self._shadow = shadow
        self._survey_row = shadow.new_row()
        self._index_row = shadow.new_row()  # the local index of each slot
        self._arrival_row = shadow.new_row()  # how often each subgroup's lanes came to a barrier
        self._slot, self._width, self._subgroup, self._members, self._expected_arrivals = (
            emitter.variable(editor.uint) for _ in range(5)
        )
        editor.require_capability(Capability.GroupNonUniform)
        emitter.at_start.append(self._start)

    def slot(self, code: Code) -> int:
        return code.uint(Op.Load, self._slot)

    def is_first_lane(self, code: Code) -> int:
        lane = code.uint(Op.UMod, self.slot(code), code.uint(Op.Load, self._width))
        return code.negated(code.is_set(lane))

    def is_in_own(self, code: Code, slot: int) -> int:
        difference = code.uint(Op.BitwiseXor, slot, self.slot(code))
        return code.test(Op.ULessThan, difference, code.uint(Op.Load, self._width))

    def local_index(self, code: Code, slot: int) -> int:
        return self._shadow.load(code, self._in_row(code, self._index_row, slot))

    def own_word(self, code: Code, row: int) -> int:
        """Returns a pointer to this subgroup's word of a row."""
        return self._in_row(code, row, code.uint(Op.Load, self._subgroup))

    def arrive(self, code: Code) -> None:
        """Counts this lane, before a barrier."""
        pointer = self.own_word(code, self._arrival_row)
        self._emitter.atomic(code, Op.AtomicIAdd, pointer, self._editor.u32(1))

    def is_lane_missing(self, code: Code) -> int:
        """Whether some lanes did not come to the barrier just passed. Call `wait` afterwards."""
        earlier = code.uint(Op.Load, self._expected_arrivals)
        expected = code.uint(Op.IAdd, earlier, code.uint(Op.Load, self._members))
        code.do(Op.Store, self._expected_arrivals, expected)
        arrivals = self._shadow.load(code, self.own_word(code, self._arrival_row))
        return code.test(Op.INotEqual, arrivals, expected)

    def wait(self, code: Code) -> None:
        u32 = self._editor.u32
        semantics = MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory
        code.do(Op.ControlBarrier, u32(Scope.Subgroup), u32(Scope.Subgroup), u32(semantics))

    def _in_row(self, code: Code, row: int, index: int) -> int:
        return self._shadow.in_row(code, self._editor.u32(row), index)

    def _start(self, start: Start) -> None:
        prologue, code, shadow = start.prologue, start.prologue.code, self._shadow
        if prologue.stage not in WORKGROUP_STAGES:
            return
        with shadow.when_followed(code):
            self._take_slot(prologue, self._survey(prologue))
            pointer = self._in_row(code, self._index_row, self.slot(code))
            shadow.store(code, pointer, shadow.own_index(code))
            self.arrive(code)
            shadow.wait(code)
            members = shadow.load(code, self.own_word(code, self._arrival_row))
            code.do(Op.Store, self._members, members)
            code.do(Op.Store, self._expected_arrivals, members)
            shadow.wait(code)

    def _survey(self, prologue: Prologue) -> int:
        code, u32, atomic = prologue.code, self._editor.u32, self._emitter.atomic
        (lane,) = prologue.load(BuiltIn.SubgroupLocalInvocationId)
        subgroup = code.by(Op.UMod, prologue.load(BuiltIn.SubgroupId)[0], MOST_INVOCATIONS)
        # Until the slots are known, the row of indexes counts the first lanes of each id.
        is_first = code.negated(code.is_set(lane))
        claim = code.uint(Op.Select, is_first, u32(1), u32(0))
        claims = atomic(code, Op.AtomicIAdd, self._in_row(code, self._index_row, subgroup), claim)
        clash = code.uint(Op.Select, code.all([is_first, code.is_set(claims)]), u32(_CLASH), u32(0))
        survey = self._in_row(code, self._survey_row, u32(0))
        atomic(code, Op.AtomicOr, survey, code.uint(Op.BitwiseOr, lane, clash))
        self._shadow.wait(code)
        return self._shadow.load(code, survey)

    def _take_slot(self, prologue: Prologue, survey: int) -> None:
        code, u32 = prologue.code, self._editor.u32
        width = _power_of_two_above(code, code.by(Op.BitwiseAnd, survey, _CLASH - 1))
        has_clash = code.is_set(code.by(Op.BitwiseAnd, survey, _CLASH))
        given = [*prologue.load(BuiltIn.SubgroupId), *prologue.load(BuiltIn.NumSubgroups)]
        subgroup, count = (
            code.uint(Op.Select, has_clash, *pair)
            for pair in zip(self._by_rows(prologue, width), given, strict=True)
        )
        first = code.uint(Op.IMul, subgroup, width)
        slot = code.uint(Op.IAdd, first, *prologue.load(BuiltIn.SubgroupLocalInvocationId))
        slots = code.uint(Op.IMul, count, width)
        fits = code.test(Op.ULessThanEqual, slots, u32(MOST_INVOCATIONS))
        # If they do not fit, all take one slot, and so nothing races.
        code.do(Op.Store, self._slot, code.uint(Op.Select, fits, slot, u32(0)))
        code.do(Op.Store, self._width, width)
        code.do(Op.Store, self._subgroup, code.by(Op.UMod, subgroup, MOST_INVOCATIONS))
        is_leader = code.negated(code.is_set(self._shadow.own_index(code)))
        gap = self._shadow.gap(RACES, "they have too many subgroups")
        self._emitter.defer(code, [Report(code.all([is_leader, code.negated(fits)]), gap, [])])

    def _by_rows(self, prologue: Prologue, width: int) -> list[int]:
        """Returns the subgroup's id and the number of subgroups, if each row starts a new one.

        lavapipe 22.3.6 forms them so, but numbers them as if all were full.
        """
        code = prologue.code
        length = Sizes(self._editor).of_workgroup(prologue.entry)[0]
        index = self._shadow.own_index(code)
        row, column = code.uint(Op.UDiv, index, length), code.uint(Op.UMod, index, length)
        per_row = code.by(Op.IAdd, code.uint(Op.UDiv, code.by(Op.ISub, length, 1), width), 1)
        before = code.uint(Op.IMul, row, per_row)
        rows = code.uint(Op.UDiv, self._shadow.invocations(code), length)
        return [
            code.uint(Op.IAdd, before, code.uint(Op.UDiv, column, width)),
            code.uint(Op.IMul, rows, per_row),
        ]


def _power_of_two_above(code: Code, lane: int) -> int:
    for shift in (1, 2, 4):
        lane = code.uint(Op.BitwiseOr, lane, code.by(Op.ShiftRightLogical, lane, shift))
    return code.by(Op.IAdd, lane, 1)
