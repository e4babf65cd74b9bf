"""Which workgroups get a shadow. All invocations of one workgroup get the same answer."""

from gpusonde.events.site_kinds import FIRST_GROUPS
from gpusonde.passes.device.entry import Prologue
from gpusonde.passes.filters import ANY, Filters
from gpusonde.spirv.ir.spec import BuiltIn, ExecutionModel
from gpusonde.spirv.ir.values import Bool, UInt


def is_sampled(prologue: Prologue, filters: Filters, sizes: list[UInt]) -> Bool:
    """`sizes` are the workgroup's."""
    code, group = prologue.code, prologue.load(BuiltIn.WorkgroupId)
    if not (filters.group or filters.only):
        if prologue.model in (ExecutionModel.TaskNV, ExecutionModel.MeshNV):
            # These have no NumWorkgroups, and a draw's ids may begin anywhere. So any workgroup
            # may be the first or the last.
            return code.boolean(True)
        return _is_first_or_last(prologue, group)
    tests = []
    for box, divisors in ((filters.group, [code.word(1)] * 3), (filters.only, sizes)):
        for axis, divisor, ends in zip(group, divisors, box, strict=False):
            if ends != ANY:
                low, high = (code.word(end) // divisor for end in ends)
                tests += [axis >= low, axis <= high]
    return code.all(tests)


def _is_first_or_last(prologue: Prologue, group: list[UInt]) -> Bool:
    """Whether the workgroup is among the first of its launch, or is the last.

    The last is sampled because it is only partly used when the data is no multiple of its size.
    """
    number, is_last = prologue.code.word(0), []
    counts = prologue.load(BuiltIn.NumWorkgroups)
    for axis, count in zip(reversed(group), reversed(counts), strict=True):
        # With vkCmdDispatchBase the ids do not start from 0.
        place = axis % count
        number = number * count + place
        is_last.append(place + 1 == count)
    return (number < FIRST_GROUPS) | prologue.code.all(is_last)
