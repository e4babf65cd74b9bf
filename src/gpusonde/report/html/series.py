"""The page's tables of what happened through a run. Times are nanoseconds from its start."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.launches.index import find, launch_keys
from gpusonde.analysis.log_excerpt import count_by_type, log_excerpt
from gpusonde.analysis.memory.call_sites import CallSites
from gpusonde.analysis.memory.device import peaks_of
from gpusonde.analysis.memory.levels import Outline, ThinnedLevel, thinned_levels
from gpusonde.analysis.memory.spans import life_spans
from gpusonde.analysis.prominence import prominence_ranks
from gpusonde.events.accounting import Account
from gpusonde.events.launches import UNKNOWN
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.origins import Detail
from gpusonde.printf.cells import Array
from gpusonde.report.holders import frame_texts
from gpusonde.report.html.budget import PageBudget
from gpusonde.report.html.packing import Column, Json, RankedRows
from gpusonde.report.overview import Overview
from gpusonde.text import one_line, shortened

_LONGEST_NAME = 200
_LAUNCH_COLUMNS = ("process", "launch", "kernel", "frame", "submitted", "start", "duration")
_KEPT_NON_FINITE = 1000


def _names(texts: Iterable[str]) -> pa.Array:
    return pa.array([shortened(one_line(each), _LONGEST_NAME) for each in texts], pa.string())


class _LevelRows(RankedRows):
    """A row that stays also tells how far the level went in the rows that are left out after it."""

    def __init__(self, outline: Outline, total: int, most: int) -> None:
        self._outline = outline
        super().__init__({}, outline.ranks(), total, most)

    def _columns_at(self, kept: Array) -> Mapping[str, Column]:
        times, live, least, greatest = self._outline.keeping(kept)
        # As distances, which are zeros and take no room where nothing is left out.
        return {"time": times, "live": live, "below": live - least, "above": greatest - live}


class RunSeries:
    """Each method gives the data of one of the page's scripts, and notes the tables in it."""

    def __init__(self, overview: Overview, accounts: Sequence[Account], budget: PageBudget) -> None:
        self.tables: list[RankedRows] = []
        self._overview, self._accounts, self._most = overview, accounts, budget.series_rows
        self._reader, self._journal = overview.reader, overview.journal

    def _table(self, columns: dict[str, Column], ranks: Array, total: int = 0) -> Json:
        self.tables.append(RankedRows(columns, ranks, total or len(ranks), self._most))
        return self.tables[-1].packed

    @cached_property
    def _launches(self) -> dict[str, Array]:
        """By process and by number. `label` has indexes of `_labels`."""
        parts: dict[str, list[Array]] = {name: [] for name in (*_LAUNCH_COLUMNS, "label")}
        self._labels: dict[bytes, int] = {}
        for rows in self._reader.launches():
            for name in _LAUNCH_COLUMNS:
                parts[name].append(rows[name].copy())
            labels = pa.array(rows["label"], pa.binary()).dictionary_encode()
            known = labels.dictionary.to_pylist()
            numbers = [self._labels.setdefault(each, len(self._labels)) for each in known]
            parts["label"].append(np.array(numbers, np.uint32)[labels.indices.to_numpy()])
        columns = {n: np.concatenate(own or [np.zeros(0, int)]) for n, own in parts.items()}
        order = np.argsort(launch_keys(columns["process"], columns["launch"]), kind="stable")
        return {name: column[order] for name, column in columns.items()}

    @cached_property
    def start_ns(self) -> int:
        submitted = self._launches["submitted"]
        return self._overview.start_ns or (int(submitted.min()) if len(submitted) else 0)

    @cached_property
    def log_totals(self) -> dict[str, int]:
        return count_by_type(self._reader)

    def _about_launches(self, rows: Array | slice) -> dict[str, Column]:
        """The columns that name these launches. A row of -1 is a launch that the trace lacks."""
        kernels, labels, frames = (
            np.append(self._launches[name], nothing)[rows]
            for name, nothing in (("kernel", 0), ("label", len(self._labels)), ("frame", 0))
        )
        distinct, choice = np.unique(kernels, return_inverse=True)
        known = (self._journal.kernels.get(number) for number in distinct.tolist())
        label_texts = _names([*(each.decode(errors="replace") for each in self._labels), ""])
        names = _names(each.name if each else "unknown" for each in known)
        # As dictionaries, so that a million launches do not repeat their names.
        return {
            "kernel": pa.DictionaryArray.from_arrays(choice, names),
            "label": pa.DictionaryArray.from_arrays(labels.astype(np.int64), label_texts),
            "frame": frames,
        }

    def timeline(self) -> Json | None:
        """None if nothing in the trace has a time."""
        launches, survey = self._launches, self._overview.survey
        times = np.where(launches["start"] == UNKNOWN, launches["submitted"], launches["start"])
        ends = [end for _, end in survey.time_spans.values()]
        if len(times):
            ends.append(int((times + np.maximum(launches["duration"], 0)).max()))
        if not ends and not self.log_totals:
            return None
        columns: dict[str, Column] = {
            "time": times - self.start_ns,
            **{name: launches[name] for name in ("duration", "launch", "process")},
            **self._about_launches(slice(len(times))),
        }
        processes = sorted({each.device.process for each in self._accounts})
        presents = [survey.marks(each, MemoryEvent.FRAME)["time_ns"] for each in processes]
        frames = np.sort(np.concatenate([np.zeros(0, int), *presents])) - self.start_ns
        devices = [each.device for each in self._accounts]
        levels = thinned_levels(self._reader, self._most)
        return {
            "end": max(ends, default=self.start_ns) - self.start_ns,
            "kernels": _names(
                each or "unknown" for each in self._overview.kernel_sums["kernel"].to_pylist()
            ).to_pylist(),
            "launches": self._table(columns, prominence_ranks(launches["duration"]) - 1),
            "frames": self._table({"time": frames}, prominence_ranks(np.zeros(len(frames)))),
            "levels": [
                self._level(e) for e in levels if e.device in devices and e.outline.live.max() > 0
            ],
        }

    def _level(self, level: ThinnedLevel) -> Json:
        outline = level.outline._replace(times=level.outline.times - self.start_ns)
        self.tables.append(_LevelRows(outline, level.changes, self._most))
        has_one_device = len(self._accounts) == 1
        return {
            "name": level.name if has_one_device else f"device {level.device.number}, {level.name}",
            "peakTimes": [
                peak.time_ns - self.start_ns
                for (device, _), peak in self._overview.survey.peaks.items()
                if device == level.device.number
            ],
            "isReadings": level.device.detail is Detail.TOTALS,
            "changes": self.tables[-1].packed,
        }

    def lives(self) -> Json | None:
        """None if no device tells of its allocations."""
        if all(each.device.detail is Detail.TOTALS for each in self._accounts):
            return None
        spans, total = life_spans(self._overview.survey, self._most)
        order = pc.sort_indices(spans["time_ns"]).to_numpy()
        spans = spans.take(order)
        stacks, choice = np.unique(spans["stack"].to_numpy(), return_inverse=True)
        sites = CallSites(self._journal, stacks.tolist())
        places = pa.array(["\n".join(frame_texts(sites, e)) for e in stacks.tolist()], pa.string())
        columns = {
            "start": spans["time_ns"].to_numpy() - self.start_ns,
            # -1 for what was never given back.
            "length": pc.subtract(spans["end_ns"], spans["time_ns"]).fill_null(-1).to_numpy(),
            **{name: spans[name].to_numpy() for name in ("size", "device")},
            **{name: spans[name] for name in ("kind", "name")},
            "place": pa.DictionaryArray.from_arrays(choice, places),
        }
        return {"lives": self._table(columns, order, total)}

    def log(self, moments: Collection[int]) -> Json | None:
        """It keeps the events at these moments and at the peaks, whatever else it leaves out."""
        if not self.log_totals:
            return None
        survey = self._overview.survey
        peaks = (each for account in self._accounts for each in peaks_of(survey, account))
        moments = {*moments, *(each.moment.time_ns for each in peaks)}
        events = log_excerpt(self._reader, self.log_totals, moments, self._most)
        columns = {
            "time": events["time_ns"].fill_null(0).to_numpy() - self.start_ns,
            **{e: events[e].fill_null(0).to_numpy() for e in ("process", "thread", "level")},
            **{name: events[name].fill_null("") for name in ("type", "text")},
        }
        ranks = events["rank"].to_numpy() - 1
        return {"events": self._table(columns, ranks, sum(self.log_totals.values()))}

    def digests(self) -> Json | None:
        rows = self._reader.digests()
        if not len(rows):
            return None
        keys = launch_keys(self._launches["process"], self._launches["launch"])
        places = find(launch_keys(rows["process"], rows["launch"]), keys)
        sites, choice = np.unique(rows["site"], return_inverse=True)
        targets = (self._journal.sites[number].target for number in sites.tolist())
        target_texts = _names(f"{each}, {each.type}" if each else "" for each in targets)
        columns: dict[str, Column] = {
            **{name: rows[name] for name in ("process", "launch", "count", "nans", "infinities")},
            **{name: rows[name] for name in ("least", "greatest", "mean", "rms")},
            **self._about_launches(places),
            "target": pa.DictionaryArray.from_arrays(choice, target_texts),
        }
        ranks = np.minimum(prominence_ranks(rows["greatest"]), prominence_ranks(-rows["least"]))
        for name in ("nans", "infinities"):
            has_some = rows[name] > 0
            ranks[has_some] = np.minimum(ranks, prominence_ranks(has_some * 1))[has_some]
            ranks[np.flatnonzero(has_some)[: min(_KEPT_NON_FINITE, self._most)]] = 0
        return {"digests": self._table(columns, ranks - 1)}
