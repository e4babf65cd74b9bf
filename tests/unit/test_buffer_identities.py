"""How `diff` tells unnamed buffers apart by the calls that made them."""

from types import SimpleNamespace

import numpy as np
import pytest

from gpusonde.analysis.comparison.bindings.columns import BINDING_ROW
from gpusonde.analysis.comparison.bindings.identities import Identities, likeness
from gpusonde.events.memory import MEMORY_ROW, MemoryEvent


def bound(resource, lines):
    """A run that makes a buffer at each of these lines, and its row that binds one."""
    made = np.zeros(len(lines), MEMORY_ROW)
    made["event"], made["name"], made["stack"] = MemoryEvent.CREATE, b"buffer", lines
    made["resource"] = np.arange(len(lines)) + 1
    journal = SimpleNamespace(places=lambda stack: [("main", "app.c", stack)])
    reader = SimpleNamespace(memory=lambda: [made], journal=journal)
    row = np.zeros(1, BINDING_ROW)
    row["resource"] = resource
    return Identities(reader, row["name"]), row


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((2, [41, 42, 43]), (2, [41, 42, 43]), ["is_same"]),
        ((2, [41, 42, 43]), (1, [42, 41, 43]), ["is_same"]),
        ((2, [41, 42, 43]), (3, [41, 42, 43]), ["is_other"]),
        ((2, [41, 42, 42]), (3, [41, 42, 42]), ["is_sibling"]),
        ((2, [41, 42, 43]), (2, [42, 43, 44]), []),
        ((2, [41, 41]), (3, [41, 41, 41]), []),
        ((2, []), (3, []), []),
    ],
)
def test_likeness(first, second, expected):
    found = likeness(*bound(*first), *bound(*second))
    assert [name for name, marks in found._asdict().items() if marks[0]] == expected
