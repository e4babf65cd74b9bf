"""The changes to what a launch reads that may be why it stored other values."""

from collections.abc import Iterator

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import is_kind
from gpusonde.analysis.comparison.bindings.overlaps import overlap
from gpusonde.analysis.comparison.bindings.result import Reason
from gpusonde.analysis.comparison.bindings.rules import Found, Weight
from gpusonde.analysis.comparison.bindings.window import Half, Window
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.bindings import Kind, State
from gpusonde.printf.cells import Array


def suspects(window: Window, launch: int) -> Iterator[Found]:
    """`launch` is an index in the window."""
    first = window.first
    is_own = first.launches == launch
    is_ended = window.differs("state") & ~window.either_is(State.UNKNOWN)
    yield Found(Reason.STATE, Weight.SUSPECT, np.flatnonzero(is_own & is_ended))
    if not window.is_placed_otherwise.any():
        return
    is_moved = window.differs("offset")
    is_resized = window.differs("range") & ~(window.is_open_ended & is_moved)
    is_input = is_own & window.has_bytes & first.rows["reads"]
    # Every address counts as read, but one that is stored through is judged as an output.
    is_input &= ~(is_kind(first.rows, Kind.ADDRESS) & (first.is_output | window.second.is_output))
    yield Found(Reason.RANGE, Weight.SUSPECT, np.flatnonzero(is_input & is_resized))
    is_unexplained = is_own & window.is_buffer_array & window.differs("array_order")
    for row in np.flatnonzero(is_input).tolist():
        own, other = _sources(window, row)
        if own != other or (own != NOWHERE and _is_shifted(window, row)[own]):
            meets = np.array([own]), np.array([other])
            yield Found(Reason.SOURCE, Weight.SUSPECT, np.array([row]), meets)
        elif own == NOWHERE:
            # It holds what the host or a copy wrote, which may or may not have moved with it.
            is_unexplained[row] = is_moved[row]
            if window.likeness.is_other[row]:
                yield Found(Reason.BUFFER, Weight.SUSPECT, np.array([row]))
    yield Found(Reason.OFFSET, Weight.SUSPECT, np.flatnonzero(is_unexplained))


def _is_shifted(window: Window, row: int) -> Array:
    """Marks the bindings that do not lie at the same distance from this one in both runs."""
    own, other = (each.starts - each.starts[row] for each in window.halves)
    is_near, is_other_near = (each.memory == each.memory[row] for each in window.halves)
    marks: Array = (own != other) | (is_near != is_other_near)
    return marks


def _sources(window: Window, row: int) -> list[int]:
    """For each run, the last output that the binding reads, of those that tell most."""
    sources = [_last(half, _outputs_within(window, half, row, 1)) for half in window.halves]
    is_shifted = _is_shifted(window, row)
    if sources[0] != sources[1] or (sources[0] != NOWHERE and is_shifted[sources[0]]):
        return sources
    # Both begin with the same. A later output may still lie further on, unless the range says
    # nothing of how far the launch reads.
    if window.is_open_ended[row] and window.differs("offset")[row]:
        return sources
    length, later = min(int(each.rows["range"][row]) for each in window.halves), []
    for half, source in zip(window.halves, sources, strict=True):
        marks = _outputs_within(window, half, row, length) & is_shifted
        later.append(_last(half, marks & ((source == NOWHERE) | (half.order > half.order[source]))))
    return sources if later == [NOWHERE, NOWHERE] else later


def _outputs_within(window: Window, half: Half, row: int, length: int) -> Array:
    """Marks the outputs of earlier launches that reach into so many bytes of the binding."""
    stored, ranges = half.stores.size, half.rows["range"]
    lengths = np.where(stored > 0, np.minimum(stored, ranges), ranges)
    lengths[row] = length
    marks: Array = overlap(half, np.array(row), np.arange(len(lengths)), lengths)
    marks &= window.has_bytes & half.is_output & (half.order < half.order[row])
    return marks


def _last(half: Half, marks: Array) -> int:
    rows = np.flatnonzero(marks)
    return int(rows[np.argmax(half.order[rows])]) if len(rows) else NOWHERE
