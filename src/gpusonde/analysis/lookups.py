"""Turns a column of numbers into columns of what they stand for, such as names and lines."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from gpusonde.events.origins import Kernel
from gpusonde.printf.cells import Array
from gpusonde.text import one_line

PLACE_FIELDS = {"function": pa.string(), "file": pa.string(), "line": pa.uint32()}


def look_up(
    numbers: Array, fields: Mapping[str, pa.DataType], values_of: Callable[[int], Sequence[object]]
) -> dict[str, pa.Array]:
    """A column for each field. `values_of` gives their values, once for each distinct number."""
    distinct, choice = np.unique(numbers, return_inverse=True)
    rows = [values_of(number) for number in distinct.tolist()]
    return {
        name: pa.array([row[index] for row in rows], kind).take(choice)
        for index, (name, kind) in enumerate(fields.items())
    }


def kernel_names(numbers: Array, kernels: Mapping[int, Kernel]) -> dict[str, pa.Array]:
    """The column `kernel`, which is null where a number is not known."""
    return look_up(
        numbers,
        {"kernel": pa.string()},
        lambda number: [one_line(kernels[number].name) if number in kernels else None],
    )
