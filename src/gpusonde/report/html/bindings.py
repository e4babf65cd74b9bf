"""What a few launches bound: those of the findings, and the first of each kernel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gpusonde.analysis.bindings.by_launch import bound_launches
from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.analysis.launches.index import launch_keys
from gpusonde.printf.cells import Array
from gpusonde.report.bindings import BindingTexts
from gpusonde.report.html.budget import PageBudget
from gpusonde.report.overview import Overview
from gpusonde.trace.reader import TraceReader

_Key = tuple[int | None, int | None]  # a process and a launch
# What the page's markup adds to the text.
_ROW_CHARACTERS, _TABLE_CHARACTERS = 60, 400


@dataclass(frozen=True)
class BoundView:
    launch: int
    title: str
    rows: Sequence[Sequence[str]]
    rows_left_out: int

    @property
    def characters(self) -> int:
        cells = sum(sum(map(len, row)) + _ROW_CHARACTERS for row in self.rows)
        return _TABLE_CHARACTERS + len(self.title) + cells


class BoundViews:
    """The findings are served first. `None` stands for a launch that has no room, or no rows."""

    def __init__(self, overview: Overview, budget: PageBudget) -> None:
        reader, self._room = overview.reader, budget.binding_characters
        findings: list[_Key] = [(each.process, each.launch) for each in overview.findings.found]
        # A highlight does not say which process its launch is of.
        processes = {each.process for each in reader.journal.kernels.values()}
        only_process = processes.pop() if len(processes) == 1 else None
        highlights: list[_Key] = [(only_process, each.launch) for each in overview.highlights]
        firsts = _first_launches(reader) if reader.has_bindings else []
        wanted = findings[: budget.findings] + highlights + firsts[: budget.table_rows]
        self._views = _views(reader, wanted, budget) if reader.has_bindings else {}
        self.is_cut = len(firsts) > budget.table_rows
        self.of_findings = [self._take(each) for each in findings]
        self.of_highlights = [self._take(each) for each in highlights]
        self.of_kernels = [view for each in firsts if (view := self._take(each))]

    def _take(self, key: _Key) -> BoundView | None:
        view = self._views.get(key)
        if view is None:
            return None
        if view.characters > self._room:
            self.is_cut = True
            return None
        self._room -= view.characters
        return view


def _first_launches(reader: TraceReader) -> list[_Key]:
    firsts: dict[int, tuple[int, int]] = {}
    for rows in reader.launches():
        ordered = rows[["kernel", "process", "launch"]][np.argsort(rows["launch"])]
        places = np.unique(ordered["kernel"], return_index=True)[1]
        for kernel, process, launch in ordered[places].tolist():
            firsts[kernel] = min(firsts.get(kernel, (process, launch)), (process, launch))
    return sorted(firsts.values())


def _views(reader: TraceReader, keys: Iterable[_Key], budget: PageBudget) -> dict[_Key, BoundView]:
    known = np.array([each for each in keys if None not in each], np.uint64).reshape(-1, 2)
    wanted = launch_keys(known[:, 0], known[:, 1])

    def keeps(rows: Array) -> Array:
        return np.isin(launch_keys(rows["process"], rows["launch"]), wanted)

    saved = SavedBindings(reader, keeps)
    texts, views = BindingTexts(saved), dict[_Key, BoundView]()
    for launch in bound_launches(saved):
        if cells := texts.cells(launch):
            rows = [(*each.head, each.holds) for each in cells[: budget.binding_rows]]
            number = launch.origin.launch
            view = BoundView(number, texts.title(launch), rows, len(cells) - len(rows))
            views[launch.process, number] = view
    return views
