"""Which workgroups get a shadow. All invocations of one workgroup get the same answer."""

from gpusonde.events.site_kinds import FIRST_GROUPS
from gpusonde.passes.device.entry import Prologue
from gpusonde.passes.filters import ANY, Filters
from gpusonde.spirv.ir.spec import BuiltIn, Op


def is_sampled(prologue: Prologue, filters: Filters, sizes: list[int]) -> int:
    """`sizes` are the workgroup's."""
    code, u32 = prologue.code, prologue.code.editor.u32
    group = prologue.load(BuiltIn.WorkgroupId)
    if not (filters.group or filters.only):
        return _is_first_or_last(prologue, group)
    boxes = [(filters.group, [u32(1)] * 3), (filters.only, sizes)]
    tests = []
    for box, divisors in boxes:
        for axis, divisor, ends in zip(group, divisors, box, strict=False):
            if ends != ANY:
                low, high = (code.uint(Op.UDiv, u32(end), divisor) for end in ends)
                tests.append(code.test(Op.UGreaterThanEqual, axis, low))
                tests.append(code.test(Op.ULessThanEqual, axis, high))
    return code.all(tests)


def _is_first_or_last(prologue: Prologue, group: list[int]) -> int:
    """The last is where a range that is no multiple of the workgroup's size goes wrong."""
    code, u32 = prologue.code, prologue.code.editor.u32
    number, is_last = u32(0), []
    for axis, count in reversed(
        list(zip(group, prologue.load(BuiltIn.NumWorkgroups), strict=True))
    ):
        # With vkCmdDispatchBase the ids do not start from 0.
        place = code.uint(Op.UMod, axis, count)
        number = code.uint(Op.IAdd, code.uint(Op.IMul, number, count), place)
        is_last.append(code.test(Op.IEqual, code.by(Op.IAdd, place, 1), count))
    return code.any([code.test(Op.ULessThan, number, u32(FIRST_GROUPS)), code.all(is_last)])
