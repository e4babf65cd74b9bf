"""Looks up the launches, the descriptors and the resources of the few examples that are shown."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.comparison.bindings.columns import column, keys_of
from gpusonde.analysis.comparison.bindings.result import (
    BindingDifference,
    Bound,
    ConstantDifference,
    Difference,
    Reason,
)
from gpusonde.analysis.comparison.bindings.tally import Example, Slot
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.saved_resources import saved_resources
from gpusonde.events.bindings import ArrayElement, Binding, State
from gpusonde.events.resource_ranges import range_of
from gpusonde.trace.binding_tables import BINDING_SCHEMAS, tuples_of

_CONTENTS = ArrayElement._fields[ArrayElement._fields.index("state") :]


def describe(sides: Sequence[Side], examples: Sequence[Example]) -> dict[Example, Difference]:
    launches = [e.launches.details(_places(examples, n)) for n, e in enumerate(sides)]
    rows = [_rows(side, _slots(examples, n)) for n, side in enumerate(sides)]
    bindings = {e: _descriptors(sides, rows, e) for e in examples if e.slots}
    resources = [
        saved_resources(
            side.reader,
            {e.resource for e in (*rows[n].values(), *(b[n] for b in bindings.values()))},
        )
        for n, side in enumerate(sides)
    ]

    def bound(side: int, slot: Slot, row: Binding) -> Bound:
        held = range_of(row, row.kind)
        known = resources[side].get(row.resource)
        return Bound(launches[side][slot.place], row, held and held.with_facts(known))

    described: dict[Example, Difference] = {}
    for each in examples:
        if each.slots:
            own, other = map(bound, (0, 1), each.slots, bindings[each])
            own_met, other_met = (e and bound(n, e, rows[n][e]) for n, e in enumerate(each.meets))
            reason = each.reason
            if reason == Reason.STATE and own.binding.state == other.binding.state:
                reason = Reason.VIEW
            described[each] = BindingDifference(
                reason, (own, other), (own_met, other_met), each.stores, each.outside
            )
        elif each.values:
            pair = launches[0][each.places[0]], launches[1][each.places[1]]
            described[each] = ConstantDifference(pair, each.values)
    return described


def _slots(examples: Sequence[Example], side: int) -> list[Slot]:
    slots = (slot for e in examples if e.slots for slot in (e.slots[side], e.meets[side]))
    return [each for each in slots if each]


def _places(examples: Sequence[Example], side: int) -> list[int]:
    return [e.places[side] for e in examples] + [e.place for e in _slots(examples, side)]


def _rows(side: Side, slots: Sequence[Slot]) -> dict[Slot, Binding]:
    found: dict[Slot, Binding] = {}
    keys = side.launches.keys[[each.place for each in slots]]
    for batch in side.reader.batches("bindings") if slots else ():
        wanted = batch.filter(np.isin(keys_of(batch), keys))
        places = np.searchsorted(side.launches.keys, keys_of(wanted)).tolist()
        numbers = (column(wanted, e).astype(np.int32).tolist() for e in Slot._fields[1:])
        rows = map(Binding._make, tuples_of(wanted))
        found.update(zip(map(Slot, places, *numbers), rows, strict=True))
        if found.keys() >= set(slots):
            break
    return found


def _descriptors(
    sides: Sequence[Side], rows: Sequence[dict[Slot, Binding]], example: Example
) -> list[Binding]:
    """Two large arrays are shown by their first element that differs."""
    assert example.slots
    pair = [own[slot] for own, slot in zip(rows, example.slots, strict=True)]
    if not all(each.array for each in pair):
        return pair
    tables = [_elements(side, row) for side, row in zip(sides, pair, strict=True)]
    keys = ["element", "level", "layer"]
    keys += [] if example.reason == Reason.STATE else ["offset", "range"]
    own, other = (e.filter(pc.equal(e["state"], State.BOUND)).select(keys) for e in tables)
    changes = pa.concat_tables(
        [own.join(other, keys, join_type="left anti"), other.join(own, keys, join_type="left anti")]
    )
    if not len(changes):
        return pair
    element = pc.min(changes["element"]).as_py()
    return [_as_element(row, table, element) for row, table in zip(pair, tables, strict=True)]


def _elements(side: Side, row: Binding) -> pa.Table:
    """The last change to each element of the row's array, up to its launch."""
    is_wanted = (pc.field("process") == row.process) & (pc.field("array") == row.array)
    is_wanted &= pc.field("launch") <= pa.scalar(row.launch, pa.uint64())
    parts = [each.filter(is_wanted) for each in side.reader.batches("array_elements")]
    table = pa.Table.from_batches(parts, BINDING_SCHEMAS["array_elements"])
    _, from_the_end = np.unique(table["element"].to_numpy()[::-1], return_index=True)
    return table.take(len(table) - 1 - from_the_end)


def _as_element(row: Binding, table: pa.Table, element: int) -> Binding:
    held = table.filter(pc.equal(table["element"], element)).select(_CONTENTS).to_pylist()
    return row._replace(element=element, **(held[0] if held else {"state": State.UNWRITTEN}))
