"""Some consecutive pairs of launches, with their bindings side by side."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import is_kind, is_state
from gpusonde.analysis.comparison.bindings.identities import Likeness, likeness
from gpusonde.analysis.comparison.bindings.saved import SavedBindings
from gpusonde.analysis.comparison.bindings.stores import Stores, may_store_through, stores_of
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.events.bindings import WHOLE_ARRAY, Kind, State
from gpusonde.printf.cells import Array

# In launches and their bindings together. A margin shows what came before a launch, and after it.
_WINDOW_ROWS = 1 << 17
_MARGIN_ROWS = 1 << 14
_BUFFERS = (Kind.STORAGE_BUFFER, Kind.UNIFORM_BUFFER, Kind.TEXEL_BUFFER, Kind.ADDRESS)


def window_spans(rows: Array) -> Iterator[tuple[slice, slice]]:
    """Each window's launches without its margins and with them, given each launch's rows."""
    ends, start = np.cumsum(rows + 1), 0
    while start < len(ends):
        stop = int(np.searchsorted(ends, ends[start] + _WINDOW_ROWS))
        before, after = np.searchsorted(
            ends, [ends[start] - _MARGIN_ROWS, ends[stop - 1] + _MARGIN_ROWS]
        )
        yield slice(start, stop), slice(int(before), int(after))
        start = stop


class Half:
    """One run's part of a window."""

    def __init__(self, saved: SavedBindings, places: Array) -> None:
        self.saved = saved
        self.places = places
        # Of BINDING_ROW, and the index of each one's launch in `places`.
        self.all_rows = saved.rows.read(places)
        self.all_launches = np.repeat(np.arange(len(places)), saved.rows.counts[places])
        self.rows, self.launches = self.all_rows, self.all_launches

    def keep(self, chosen: Array) -> None:
        """Leaves in `rows` and `launches` those that the other run has too."""
        self.rows, self.launches = self.all_rows[chosen], self.all_launches[chosen]

    def slots(self) -> Array:
        rows = self.all_rows
        # A binding that has no descriptors has one row, of element 0.
        elements = np.maximum(rows["element"], 0)
        is_buffer = is_kind(rows, *_BUFFERS)
        return scrambled(self.all_launches, rows["set"], rows["binding"], elements, is_buffer)

    def of_launch(self, name: str) -> Array:
        """A column of each binding's launch."""
        values: Array = self.saved.side.launches.rows[name][self.places][self.launches]
        return values

    @cached_property
    def order(self) -> Array:
        """When each binding's launch came in this run."""
        places: Array = self.places[self.launches]
        return places

    @cached_property
    def has_bytes(self) -> Array:
        """Marks the bindings that are one range of a buffer."""
        rows = self.rows
        is_bound = is_state(rows, State.BOUND) & (rows["resource"] != 0)
        marks: Array = is_kind(rows, *_BUFFERS) & is_bound
        return marks

    @cached_property
    def memory(self) -> Array:
        """Each binding's block. A sparse buffer has none, and stands for itself."""
        return np.where(self.rows["block"] != 0, self.rows["block"], -self.rows["resource"])

    @cached_property
    def starts(self) -> Array:
        """Within its memory."""
        starts: Array = self.rows["block_offset"] + self.rows["offset"]
        return starts

    @cached_property
    def stores(self) -> Stores:
        return stores_of(self.saved.side, self.places, self.launches, self.rows)

    @cached_property
    def is_output(self) -> Array:
        """Marks the bindings through which something was stored, or may have been."""
        # Draws share their digests.
        is_unknown = self.of_launch("render_pass") != 0
        is_unknown |= ~self.saved.side.is_digested[self.order]
        # A row says of every address that it may be written.
        unknown = np.flatnonzero(is_unknown & is_kind(self.rows, Kind.ADDRESS))
        if len(unknown):
            kernels, offsets = self.of_launch("kernel")[unknown], self.rows["binding"][unknown]
            is_unknown[unknown] = may_store_through(self.saved.side, kernels, offsets)
        marks: Array = self.rows["writes"] & (is_unknown | (self.stores.size > 0))
        return marks

    @cached_property
    def extents(self) -> Array:
        """How many bytes from its start an output is known to have stored, and at least one.

        Its range would not do: a program may bind far more than it uses.
        """
        stored = np.where(self.stores.leading > 0, self.stores.size, 0)
        extents: Array = np.maximum(np.minimum(stored, self.rows["range"]), 1)
        return extents


class Window:
    """Row n of each half is the same binding of the same pair of launches."""

    def __init__(self, first: Half, second: Half) -> None:
        self.halves = self.first, self.second = first, second
        own, other = first.slots(), second.slots()
        if np.array_equal(own, other):
            return
        order = np.argsort(other)
        found = find(own, other[order])
        first.keep(found != NOWHERE)
        second.keep(order[found[found != NOWHERE]])

    def differs(self, *names: str) -> Array:
        marks = np.zeros(len(self.first.rows), bool)
        for name in names:
            marks |= self.first.rows[name] != self.second.rows[name]
        return marks

    def both_are(self, state: str) -> Array:
        marks: Array = is_state(self.first.rows, state) & is_state(self.second.rows, state)
        return marks

    def either_is(self, state: str) -> Array:
        marks: Array = is_state(self.first.rows, state) | is_state(self.second.rows, state)
        return marks

    @cached_property
    def has_bytes(self) -> Array:
        marks: Array = self.first.has_bytes & self.second.has_bytes
        return marks

    @cached_property
    def is_buffer_array(self) -> Array:
        rows = self.first.rows
        is_array = (rows["element"] == WHOLE_ARRAY) & is_kind(rows, *_BUFFERS)
        marks: Array = is_array & self.both_are(State.BOUND)
        return marks

    @cached_property
    def is_open_ended(self) -> Array:
        """Marks ranges that go to the end of their buffer in both runs, as VK_WHOLE_SIZE does."""
        ends = [each.rows["offset"] + each.rows["range"] for each in self.halves]
        sizes = [each.saved.sizes(each.rows["resource"]) for each in self.halves]
        is_unknown = (sizes[0] == NOWHERE) | (sizes[1] == NOWHERE)
        reaches_end = (ends[0] == sizes[0]) & (ends[1] == sizes[1])
        marks: Array = np.where(is_unknown, ends[0] == ends[1], reaches_end)
        return marks

    def is_shuffled(self, name: str, among: Array) -> Array:
        """Marks buffers whose `resource` or `block` has more than one counterpart among these."""
        chosen = np.flatnonzero(among)
        own, other = (each.rows[name][chosen] for each in self.halves)
        marks: Array = np.zeros(len(self.has_bytes), bool)
        if np.array_equal(own, other):
            return marks
        _, pairs = np.unique(scrambled(own, other), return_index=True)
        for numbers in (own, other):
            distinct, counts = np.unique(numbers[pairs], return_counts=True)
            marks[chosen] |= np.isin(numbers, distinct[counts > 1])
        return marks

    @cached_property
    def likeness(self) -> Likeness:
        """Whether each binding has the same buffer in both runs."""
        own, other = self.first, self.second
        found = likeness(own.saved.identities, own.rows, other.saved.identities, other.rows)
        return Likeness._make(each & self.has_bytes for each in found)

    @cached_property
    def is_in_input_once(self) -> Array:
        """Marks outputs that are in the buffer of an input of their launch, in only one run."""
        is_output = self.has_bytes & (self.first.is_output | self.second.is_output)
        is_input = self.has_bytes & ~is_output
        marks: Array = np.zeros(len(is_output), bool)
        if self.differs("resource").any():
            keys = [scrambled(each.launches, each.rows["resource"]) for each in self.halves]
            own, other = (np.isin(each, each[is_input]) for each in keys)
            marks = is_output & (own != other) & ~self.likeness.is_same
        return marks

    @cached_property
    def is_relocated(self) -> Array:
        """Marks buffers that are bound at another offset, or that are another buffer."""
        is_moved = self.has_bytes & self.differs("offset")
        is_moved |= self.is_buffer_array & self.differs("array_ranges")
        # An output that strays into a buffer gives it a second counterpart, but moves nothing.
        is_shuffled = self.is_shuffled("resource", self.has_bytes & ~self.is_in_input_once)
        is_moved |= is_shuffled & ~self.likeness.is_same
        marks: Array = is_moved | self.likeness.is_other | self.likeness.is_sibling
        return marks

    @cached_property
    def is_placed_otherwise(self) -> Array:
        is_changed = self.differs("block_offset", "offset", "range", "array_order")
        is_changed &= self.both_are(State.BOUND)
        is_changed |= self.is_in_input_once | self.likeness.is_renamed
        marks: Array = is_changed | self.is_relocated | self.is_shuffled("block", self.has_bytes)
        return marks
