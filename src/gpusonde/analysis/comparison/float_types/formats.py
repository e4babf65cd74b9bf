"""The float type of each digest."""

import numpy as np

from gpusonde.analysis.comparison.side import Side
from gpusonde.printf.cells import Array

# The bits after the leading one. Both kinds of float8 have one name, so it has the finer one's.
FRACTION_BITS = {"float8": 3, "bfloat16": 7, "float16": 10, "float32": 23, "float64": 52}
TYPE_NAMES = {bits: name for name, bits in FRACTION_BITS.items()}
NOT_A_FLOAT = 0


def fraction_bits(side: Side) -> Array:
    """Those of each digest's type, or NOT_A_FLOAT. No two types have as many."""
    types = (each.target.type if each.target else "" for each in side.reader.journal.sites)
    of_sites = np.array([FRACTION_BITS.get(each, NOT_A_FLOAT) for each in types], np.int8)
    bits: Array = of_sites[side.digests["site"]]
    return bits


def epsilon(bits: Array) -> Array:
    """The distance from 1 to the next float."""
    steps: Array = np.exp2(-bits.astype(np.float64))
    return steps
