"""A second reading of a trace's memory events, for what was live at some moments."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.memory.blocks import binding_labels, block_table
from gpusonde.analysis.memory.holders import (
    ALLOCATION,
    HOLDING_SCHEMA,
    KEYS,
    SUMS,
    holdings,
    name_patterns,
    resource_holdings,
)
from gpusonde.analysis.memory.lives import BLOCKS, IMPORTS, RESOURCES, Lives, covered_bytes
from gpusonde.analysis.memory.resources import resource_table
from gpusonde.analysis.memory.segments import Segment, segments
from gpusonde.analysis.memory.survey import Survey
from gpusonde.analysis.work import group_sums
from gpusonde.events.live_rows import is_event, is_undone
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.origins import Detail
from gpusonde.printf.cells import Array
from gpusonde.trace.journal import Journal

_IMPORT_SCHEMA = pa.schema(
    {"device": pa.uint32(), "name": pa.string(), "size": pa.uint64(), "stack": pa.uint32()}
)


@dataclass(frozen=True)
class MemoryFilter:
    locality: str | None = None
    text: str = ""

    def __bool__(self) -> bool:
        return bool(self.locality or self.text)

    def apply(self, table: pa.Table, journal: Journal) -> pa.Table:
        """The blocks or resources of the locality that have the text in a name or a call stack."""
        if self.locality:
            if "locality" not in table.column_names:
                return table.slice(0, 0)
            table = table.filter(pc.field("locality") == self.locality)
        if not self.text:
            return table
        stacks = [
            stack
            for stack in table["stack"].unique().to_pylist()
            if any(self.text in "{} {}:{}".format(*place) for place in journal.places(stack))
        ]
        names = table["name"]
        if "#" in self.text:
            names = pc.binary_join_element_wise(names, name_patterns(names), "\n")
        if "resources" in table.column_names:
            labels = pc.binary_join(table["resources"], "\n")
            names = pc.binary_join_element_wise(names, labels, "\n")
        by_stack = pc.is_in(table["stack"], pa.array(stacks, pa.uint32()))
        return table.filter(pc.or_(by_stack, pc.match_substring(names, self.text)))


def live_at(table: pa.Table, position: int) -> pa.Table:
    return table.filter((pc.field("position") <= position) & (pc.field("end") > position))


class Census:
    """`blocks`, `resources` and `imports` have what was live at any of the positions."""

    def __init__(
        self, survey: Survey, moments: Collection[int], samples: Collection[int], kept: MemoryFilter
    ) -> None:
        """Only for `moments` does it also keep the bindings."""
        self._survey, self._filter = survey, kept
        self._positions = [*moments, *samples]
        devices = survey.journal.devices
        # Without its resources' lives, all that is known of a block is what it ever held.
        self._has_history = any(each.lacks_resources for each in devices)
        self.bindings: dict[int, Array] = {}  # BIND rows, with labels for names
        self.within_frame = self.ever_bound = HOLDING_SCHEMA.empty_table()
        parts = []
        for segment in segments(survey.reader, self._has_history):
            parts.append(self._read(segment))
            for position in filter(segment.span.__contains__, moments):
                self.bindings[position] = _bindings_at(segment, position, self._has_history)
        self.blocks, self.resources, self.imports = map(pa.concat_tables, zip(*parts, strict=True))

    def _read(self, segment: Segment) -> tuple[pa.Table, pa.Table, pa.Table]:
        survey = self._survey
        blocks, resources, imports = (Lives(segment, e) for e in (BLOCKS, RESOURCES, IMPORTS))
        brief = self._passing(block_table(blocks.only(survey.is_within_frame(blocks)), survey))
        self.within_frame = _summed(self.within_frame, holdings(brief, kind=ALLOCATION))
        brief = resource_table(resources.only(survey.is_within_frame(resources)), survey)
        brief = self._passing(brief)
        self.within_frame = _summed(self.within_frame, resource_holdings(brief))
        if self._has_history:
            each = self._passing(_table_with_bound(blocks, survey))
            unused = pc.subtract(each["size"], each["bound"].fill_null(0))
            own = holdings(each, kind=ALLOCATION, size=unused, whole=each["size"])
            self.ever_bound = _summed(self.ever_bound, own)
        blocks, resources, imports = (
            each.only(each.is_live_at_any(self._positions)) for each in (blocks, resources, imports)
        )
        return (
            self._with_true_labels(_table_with_bound(blocks, survey)),
            resource_table(resources, survey),
            imports.table(_IMPORT_SCHEMA, {"name": imports.names()}),
        )

    def _passing(self, table: pa.Table) -> pa.Table:
        return self._filter.apply(self._with_true_labels(table), self._survey.journal)

    def _with_true_labels(self, table: pa.Table) -> pa.Table:
        """Without history, a block's labels are only those that its last segment had."""
        if self._has_history or "resources" not in table.column_names:
            return table
        empty = pa.array([[]] * len(table), table["resources"].type)
        return table.set_column(table.schema.get_field_index("resources"), "resources", empty)


def _table_with_bound(blocks: Lives, survey: Survey) -> pa.Table:
    """Returns the blocks with the bytes that were ever bound, for traces that lack resources."""
    found, block = blocks.rows_of(MemoryEvent.BIND)
    offsets, sizes = blocks.rows["offset"][found], blocks.rows["size"][found]
    bound = covered_bytes(block, offsets, sizes, blocks["size"])
    with_bindings = [e.number for e in survey.journal.devices if e.detail is Detail.BINDINGS]
    column = pa.array(bound, mask=~np.isin(blocks["device"], with_bindings))
    return block_table(blocks, survey).append_column("bound", column)


def _summed(earlier: pa.Table, more: pa.Table) -> pa.Table:
    if not len(more):
        return earlier
    # Only many names need to give up their numbers so early.
    if len(more["name"].unique()) + len(earlier) > 1000:
        place = more.schema.get_field_index("name")
        more = more.set_column(place, "name", name_patterns(more["name"]))
    return holdings(group_sums([earlier, more], KEYS, SUMS))


def _bindings_at(segment: Segment, position: int, has_history: bool) -> Array:
    rows = segment.rows[: np.searchsorted(segment.rows["position"], position, "right")]
    has_ended = np.isin(rows["resource"], rows["resource"][is_event(rows, MemoryEvent.DESTROY)])
    if not has_history:
        # A capture is not told of the end of a resource that is older than it.
        created = rows["resource"][is_event(rows, MemoryEvent.CREATE)]
        has_ended |= ~np.isin(rows["resource"], created)
    bindings: Array = rows[is_event(rows, MemoryEvent.BIND) & ~has_ended & ~is_undone(rows)]
    bindings["name"] = binding_labels(segment.rows, bindings)
    return bindings
