"""Brings two launches' dumps of one target to one float type."""

import numpy as np

from gpusonde.analysis.comparison.float_types.formats import FRACTION_BITS
from gpusonde.analysis.dumps import Channel, Dumped, values_of
from gpusonde.events.targets import ELEMENTS

Dumps = dict[Channel, Dumped]


def widened(own: Dumps, other: Dumps) -> Dumps:
    """Returns `own`, with each target that `other` has in a wider float type in that type."""
    result = dict(own)
    for channel in sorted(own.keys() - other.keys()):
        if channel.type not in FRACTION_BITS:
            continue
        for name, bits in FRACTION_BITS.items():
            wide = channel._replace(type=name)
            if bits > FRACTION_BITS[channel.type] and wide in other and wide not in result:
                moved = _aligned(result.pop(channel), channel.type, other[wide], name)
                result[wide] = _converted(moved, channel.type, name)
                break
    return result


def _aligned(narrow: Dumped, source: str, wide: Dumped, target: str) -> Dumped:
    """An index counts from its binding's start, so behind a header it depends on the type."""
    if narrow.axes != wide.axes or not narrow.axes:
        return narrow
    own_first, other_first = (int(each.indexes[:, -1].min()) for each in (narrow, wide))
    own_size, other_size = (np.dtype(ELEMENTS[each].dtype).itemsize for each in (source, target))
    if own_first * own_size != other_first * other_size:
        return narrow
    indexes = narrow.indexes.copy()
    indexes[:, -1] -= own_first - other_first
    return narrow._replace(indexes=indexes)


def _converted(dump: Dumped, source: str, target: str) -> Dumped:
    rows, kind = dump.rows.copy(), np.dtype(ELEMENTS[target].dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        values = values_of(rows["bits"], ELEMENTS[source]).astype(kind)
    rows["bits"] = values.view(f"u{kind.itemsize}")
    return dump._replace(rows=rows)
