"""Which workgroups get a shadow.

Some are *required*, and it is a gap if one of them gets none: those that the user chose, or else
the first and the last of each launch. If the user chose none, others are *extra*, and get a shadow
if one is to spare: all of a kernel's first launch of each size, up to a budget, and in later
launches a window that moves on from where the budget ended.
"""

from gpusonde.events.site_kinds import FIRST_GROUPS
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.launch_memo import LaunchMemo
from gpusonde.passes.device.words import all_words
from gpusonde.passes.filters import ANY
from gpusonde.spirv.ir.spec import BuiltIn, ExecutionModel, Op
from gpusonde.spirv.ir.values import Bool, UInt, Word

# The budget of a first launch: its followed invocations, and the words that their shadows have.
_MOST_INVOCATIONS = 1 << 20
_MOST_WORDS = 1 << 26
# The window passes over a launch's workgroups in at most so many launches, if the budget allows.
_LAUNCHES_PER_LAP = 256
_LEAST_WINDOW = 2
# These have no NumWorkgroups, and a draw's ids may begin anywhere. So any workgroup may be the
# first or the last.
_WITHOUT_COUNTS = (ExecutionModel.TaskNV, ExecutionModel.MeshNV)


class Sample:
    """For one entry point. All invocations of a workgroup agree on `is_required`."""

    def __init__(self, emitter: Emitter, start: Start, sizes: list[UInt]) -> None:
        """`sizes` are the workgroup's."""
        self._emitter = emitter
        self._code = emitter.code
        self._start = start
        self._sizes = sizes
        prologue, filters = start.prologue, start.filters
        is_chosen = filters.group or filters.only or filters.follows_all
        self.has_extras = not is_chosen and prologue.model not in _WITHOUT_COUNTS
        if self.has_extras:
            self._counts = prologue.load(BuiltIn.NumWorkgroups)
            self._place, self._total = self._place_in_launch()
            # The last is only partly used when the data is no multiple of a workgroup's size.
            self.is_required = (self._place < FIRST_GROUPS) | (self._place + 1 == self._total)
        else:
            self.is_required = self._passes_filters()

    def is_extra(self, shader: UInt, shadow_words: UInt) -> Bool:
        """One invocation of each workgroup must ask. `shader` tells its module from all others."""
        total, (x, y, z) = self._total, self._sizes
        entry = self._code.word(self._start.prologue.entry.function)
        key = [shader, entry, *self._constants(), *self._counts]
        is_first, turn = LaunchMemo(self._emitter).look_up(key, self._start.marker, total)
        by_invocations = self._code.word(_MOST_INVOCATIONS) // (x * y * z)
        budget = _least(_least(by_invocations, self._code.word(_MOST_WORDS) // shadow_words), total)
        window = _least(total // _LAUNCHES_PER_LAP + _LEAST_WINDOW, budget + 1)
        window_start = (budget + turn % (total // window + 1) * window) % total
        is_in_window = (self._place + total - window_start) % total < window
        return is_first.select(self._place < budget, is_in_window)

    def _constants(self) -> list[UInt]:
        """Each specialisation of a module is a kernel of its own."""
        found = self._code.module.all(Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse)
        return all_words(self._code.value(each.result) for each in found)

    def _place_in_launch(self) -> tuple[UInt, UInt]:
        """Returns the workgroup's number, from 0, and how many its launch has."""
        place, group = self._code.word(0), self._start.prologue.load(BuiltIn.WorkgroupId)
        for axis, count in zip(reversed(group), reversed(self._counts), strict=True):
            # With vkCmdDispatchBase the ids do not start from 0.
            place = place * count + axis % count
        x, y, z = self._counts
        return place, x * y * z

    def _passes_filters(self) -> Bool:
        code, filters, tests = self._code, self._start.filters, []
        group = self._start.prologue.load(BuiltIn.WorkgroupId)
        for box, divisors in ((filters.group, [code.word(1)] * 3), (filters.only, self._sizes)):
            for axis, divisor, ends in zip(group, divisors, box, strict=False):
                if ends != ANY:
                    low, high = (code.word(end) // divisor for end in ends)
                    tests += [axis >= low, axis <= high]
        return code.all(tests)


def _least(left: UInt, right: Word) -> UInt:
    return (left < right).select(left, right)
