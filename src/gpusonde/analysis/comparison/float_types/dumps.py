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
                result[wide] = _converted(result.pop(channel), channel.type, name)
                break
    return result


def _converted(dump: Dumped, source: str, target: str) -> Dumped:
    rows, kind = dump.rows.copy(), np.dtype(ELEMENTS[target].dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        values = values_of(rows["bits"], ELEMENTS[source]).astype(kind)
    rows["bits"] = values.view(f"u{kind.itemsize}")
    return dump._replace(rows=rows)
