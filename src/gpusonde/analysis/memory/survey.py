"""What one reading of a trace's memory events tells: totals, peaks, frames and failures."""

from collections import Counter, defaultdict
from typing import NamedTuple, TypeVar

import numpy as np

from gpusonde.analysis.memory.lives import RESOURCES, Lives
from gpusonde.analysis.memory.segments import Segment, segments
from gpusonde.events.accounting import Account, Ledger, in_use
from gpusonde.events.live_rows import is_event, live_rows
from gpusonde.events.memory import MEMORY_ROW, STRUCTURE, SWAPCHAIN, TOTALS, MemoryEvent
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

_Key = TypeVar("_Key")
_APART_KINDS = np.array([SWAPCHAIN.encode(), STRUCTURE.encode()], object)
_KEPT_FAILURES = 10_000
_MARK = np.dtype([("position", np.int64), ("time_ns", np.int64)])


class DeviceLocality(NamedTuple):
    device: int
    is_local: bool


class HighWaterMark(NamedTuple):
    """The event at which a locality's blocks were most, and of such events their fullest."""

    size: int
    bound: int
    position: int
    time_ns: int


def _signed(rows: Array, rise: MemoryEvent, fall: MemoryEvent) -> Array:
    signs = is_event(rows, rise).astype(np.int64) - is_event(rows, fall)
    changes: Array = rows["size"].astype(np.int64) * signs
    return changes


def _until_destroyed(changes: Array, resources: Lives) -> Array:
    """The changes, with those that belong to a resource taken back at its end."""
    found, own = resources.rows_of(MemoryEvent.CREATE, MemoryEvent.BIND, MemoryEvent.UNBIND)
    ends = np.searchsorted(resources.rows["position"], resources.ends)[own]
    result = np.append(changes, 0)
    np.subtract.at(result, ends, changes[found])
    return result[:-1]


def _keep_highest(
    peaks: dict[_Key, HighWaterMark],
    key: _Key,
    segment: Segment,
    changes: Array,
    bound_changes: Array,
) -> None:
    own = segment.own
    level, bound = (np.cumsum(each)[-len(own) :] for each in (changes, bound_changes))
    at = int(np.where(level == level.max(), bound, -1).argmax())
    peak = HighWaterMark(*map(int, (level[at], bound[at], own[at]["position"], own[at]["time_ns"])))
    if key not in peaks or peak[:2] > peaks[key][:2]:
        peaks[key] = peak


class Survey:
    def __init__(self, reader: TraceReader) -> None:
        self.reader, self.journal = reader, reader.journal
        self.peaks: dict[DeviceLocality, HighWaterMark] = {}
        # By device: where it had most in imports, swapchains and acceleration structures.
        self.most_apart: dict[int, HighWaterMark] = {}
        self.failures = np.zeros(0, MEMORY_ROW)  # the first of them
        self.failure_counts: Counter[int] = Counter()
        self.imports = np.zeros(0, np.uint64)
        self.time_spans: dict[int, tuple[int, int]] = {}  # of each device's events
        self.accounts: list[Account] = []
        self.events = 0
        self._marks: defaultdict[tuple[int, MemoryEvent], list[Array]] = defaultdict(list)
        ledger, readings = Ledger(Sink()), []
        for device in self.journal.devices:
            ledger.device(device)
        for segment in segments(reader):
            own = segment.own
            self.events += len(own)
            ledger.memory(own)
            self._note_peaks(segment)
            self._note_rare_events(own)
            self._note_times(own)
            if self.journal.coverage.plan_or_default.is_capture:
                readings.append(own[is_event(own, *TOTALS)])
        # What was live at the end, and for a capture each reading of a device's totals.
        self.rest = np.concatenate([live_rows(segment.rows), *readings])
        if len(segment.rows):
            self.accounts = in_use(ledger.accounts.values())

    def _note_times(self, rows: Array) -> None:
        for device in np.unique(rows["device"]).tolist():
            times = rows["time_ns"][rows["device"] == device]
            times = np.append(times, self.time_spans.get(device, times[:1]))
            self.time_spans[device] = int(times.min()), int(times.max())

    def _note_rare_events(self, rows: Array) -> None:
        failed = rows[is_event(rows, MemoryEvent.FAIL)]
        self.failure_counts.update(failed["device"].tolist())
        self.failures = np.concatenate([self.failures, failed])[:_KEPT_FAILURES]
        self.imports = np.append(self.imports, rows["block"][is_event(rows, MemoryEvent.IMPORT)])
        for event in (MemoryEvent.FRAME, MemoryEvent.SUBMIT):
            marks = rows[is_event(rows, event)]
            for process in np.unique(marks["process"]).tolist():
                own = marks[marks["process"] == process]
                self._marks[process, event].append(own[["position", "time_ns"]].astype(_MARK))

    def _note_peaks(self, segment: Segment) -> None:
        """The rows that a segment carries over add up to the levels at which it begins."""
        rows, resources = segment.rows, Lives(segment, RESOURCES)
        blocks = _signed(rows, MemoryEvent.ALLOCATE, MemoryEvent.FREE)
        held = _signed(rows, MemoryEvent.BIND, MemoryEvent.UNBIND)
        for device in np.unique(rows["device"][blocks != 0]).tolist():
            for is_local in (False, True):
                key = DeviceLocality(device, is_local)
                is_own = (rows["device"] == device) & (rows["local"] == is_local)
                if blocks[is_own].any():
                    bound = _until_destroyed(held * is_own, resources)
                    _keep_highest(self.peaks, key, segment, blocks * is_own, bound)
        is_apart = is_event(rows, MemoryEvent.CREATE)
        is_apart[is_apart] = np.isin(rows["name"][is_apart], _APART_KINDS)
        apart = _signed(rows, MemoryEvent.IMPORT, MemoryEvent.RELEASE)
        apart[is_apart] = rows["size"][is_apart]
        for device in np.unique(rows["device"][apart != 0]).tolist():
            is_own = rows["device"] == device
            changes, bound = (_until_destroyed(e * is_own, resources) for e in (apart, held))
            _keep_highest(self.most_apart, device, segment, changes, bound)

    def marks(self, process: int, event: MemoryEvent) -> Array:
        """The `position` and `time_ns` of each of the process's frames, or of its submits."""
        parts = self._marks[process, event]
        if len(parts) != 1:
            parts[:] = [np.concatenate([np.zeros(0, _MARK), *parts])]
        return parts[0]

    def is_at_peak(self, lives: Lives, local: Array) -> Array:
        """Each locality of each device has its own."""
        marks = np.zeros(len(lives), bool)
        for (device, is_local), peak in self.peaks.items():
            is_own = (lives["device"] == device) & (local == is_local)
            marks |= is_own & lives.is_live_at_any([peak.position])
        return marks

    def is_within_frame(self, lives: Lives) -> Array:
        """What comes before the first present is start-up, and after the last is shutdown."""
        marks = np.zeros(len(lives), bool)
        for process in {device.process for device in self.journal.devices}:
            if len(frames := self.marks(process, MemoryEvent.FRAME)["position"]):
                born, died = frames.searchsorted(lives["position"]), frames.searchsorted(lives.ends)
                is_inside = (born == died) & (born > 0) & (born < len(frames))
                marks |= is_inside & (lives["process"] == process)
        return marks
