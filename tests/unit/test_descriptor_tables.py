"""The table of a batch's descriptors, read back as a shader reads it."""

from array import array

import pytest

from gpusonde.events.bindings import WHOLE_ARRAY, ArrayElement, Binding, BindingRows, State
from gpusonde.runtimes.vulkan.bindings.batch_tables import BatchTables
from gpusonde.runtimes.vulkan.bindings.uses import Uses
from gpusonde.spirv.analysis.descriptor_slots import RecordLayout, Slot
from gpusonde.wire.descriptor_tables import (
    NO_LIMIT,
    TABLE_DIRECTORY,
    TABLE_PLACE_BITS,
    TABLE_WORDS,
    Status,
    TableRequest,
)

SINGLE, MANY = Slot(0, 0, 0, 0), Slot(0, 0, NO_LIMIT, 0)
FIRST = 5


class Launch:
    is_generated = False

    def __init__(self, slot, key):
        self.uses = Uses(records=(RecordLayout(key, (slot,)),))


def row(launch, state, element=0, count=1, number=0):
    return Binding(1, launch, 0, 0, "", "", True, False, element, count, number, state)


class Batches:
    def __init__(self):
        self.gaps = []
        self._tables = BatchTables(self.gaps.append)

    def table(self, states, keys=None, shared=(), may_overlap=False):
        """Has a launch for each state, which is that of its one descriptor."""
        keys = keys or [1] * len(states)
        launches = {number: Launch(SINGLE, key) for number, key in enumerate(keys, FIRST)}
        rows = BindingRows([row(number, each) for number, each in enumerate(states, FIRST)])
        self._tables.note_batch(FIRST, launches, rows)
        return array("I", self._tables.table(TableRequest(may_overlap=may_overlap), shared))

    def table_of_array(self, count, written):
        elements = [ArrayElement(1, FIRST, 1, each, State.BOUND) for each in written]
        rows = BindingRows([row(FIRST, State.BOUND, WHOLE_ARRAY, count, 1)], elements)
        self._tables.note_batch(FIRST, {FIRST: Launch(MANY, 1)}, rows)
        return self._tables.table(TableRequest(), ())


def status(table, launch, key=1):
    index = table[TABLE_DIRECTORY + launch]
    record = table[index % TABLE_WORDS + key % ((index >> TABLE_PLACE_BITS) + 1)]
    return table[record + 1] if table[record] == key else Status.FINE


def test_a_batch_with_nothing_wrong_has_no_table():
    assert not Batches().table([State.BOUND] * 3)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ([State.UNWRITTEN, State.UNWRITTEN], Status.UNWRITTEN),
        ([State.UNWRITTEN, State.DESTROYED], Status.INVALID),
        ([State.BOUND, State.DESTROYED], Status.IN_DOUBT),
        ([State.UNKNOWN, State.UNKNOWN], Status.IN_DOUBT),
        ([State.UNKNOWN, State.UNBOUND], Status.IN_DOUBT),
        ([State.BOUND, State.NULL], Status.SOMETIMES_NULL),
        ([State.NULL, State.UNBOUND], Status.NULL_OR_IN_DOUBT),
    ],
)
def test_launches_with_one_number_are_merged_and_no_others(states, expected):
    table = Batches().table([State.BOUND, *states, State.DISTURBED], shared=[(1, 2), (1, 3)])
    statuses = [status(table, launch) for launch in (0, 1, 3)]
    assert statuses == [Status.FINE, expected, Status.DISTURBED]


def test_each_shader_of_a_pass_finds_its_own_record():
    keys = [pow(0x9E3779B1, power, 1 << 32) for power in range(1, 121)]
    table = Batches().table([State.BOUND, State.UNBOUND, State.NULL] * 40, keys, [(0, 120)])
    assert [status(table, 0, key) for key in keys] == [
        Status.FINE,
        Status.UNBOUND,
        Status.NULL,
    ] * 40


def test_an_array_that_is_filled_from_its_start_takes_no_room():
    assert len(Batches().table_of_array(1 << 20, range(5000))) < 256


def test_a_table_that_does_not_fit_is_a_gap():
    batches = Batches()
    assert not batches.table_of_array(1 << 23, [TABLE_WORDS * 8])
    assert ["room" in each for each in batches.gaps] == [True]


def test_queues_that_may_overlap_get_no_table_which_is_a_gap_only_if_one_is_needed():
    batches = Batches()
    assert not batches.table([State.BOUND], may_overlap=True)
    assert not batches.gaps
    assert not batches.table([State.UNBOUND], may_overlap=True)
    assert ["another queue" in each for each in batches.gaps] == [True]
