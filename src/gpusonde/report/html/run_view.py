"""All that the page shows of one trace."""

from itertools import accumulate

from gpusonde.analysis.digest_table import value_ranges
from gpusonde.analysis.findings.finding import Finding
from gpusonde.analysis.verdicts import FOUND, Judgement
from gpusonde.analysis.waste import find_waste
from gpusonde.analysis.work import work_table
from gpusonde.events.checks import DROP
from gpusonde.report.bindings import BINDING_COLUMNS
from gpusonde.report.digests import range_cells
from gpusonde.report.html.bindings import BoundViews
from gpusonde.report.html.budget import PageBudget
from gpusonde.report.html.dumps import dump_views
from gpusonde.report.html.memory import DeviceView
from gpusonde.report.html.packing import Json
from gpusonde.report.html.picture_view import PictureView, command_text
from gpusonde.report.html.series import RunSeries
from gpusonde.report.html.sites import site_views
from gpusonde.report.overview import Highlight, Overview
from gpusonde.report.waste import waste_lines
from gpusonde.report.work import work_cells


class RunView:
    def __init__(self, index: int, overview: Overview, title: str, budget: PageBudget) -> None:
        self.id, self.title, self.budget = f"run{index}", title, budget
        self.overview, reader = overview, overview.reader
        self.suppressed_sites = overview.record.suppressed_sites
        self.sites, site_gallery = site_views(overview, budget, self.id)
        self.dumps = dump_views(reader, budget, self.id)
        self.galleries = [site_gallery, self.dumps.gallery]
        accounts = overview.accounts[: budget.devices]
        self.devices = {
            each.device.number: DeviceView(
                f"{self.id}-device{each.device.number}",
                overview,
                each,
                budget.divided(len(accounts)),
            )
            for each in accounts
        }
        self.work = work_cells(work_table(reader.batches("log"), reader.journal))
        self.ranges = range_cells(value_ranges(reader))
        self.bound, self.binding_columns = BoundViews(overview, budget), BINDING_COLUMNS
        self.waste = waste_lines(find_waste(reader))
        self.series = RunSeries(overview, accounts, budget)
        self.data = self._data()

    def _data(self) -> dict[str, Json]:
        """By key, all but that of the pictures, which get what room is left."""
        moments = [time for view in self.devices.values() for time in view.linked_moments]
        data = {
            f"{self.id}-timeline": self.series.timeline(),
            f"{self.id}-lives": self.series.lives(),
            f"{self.id}-log": self.series.log(moments),
            f"{self.id}-digests": self.series.digests(),
        }
        for view in self.devices.values():
            data |= {each.key: each.flame for each in view.holdings}
        return {key: each for key, each in data.items() if each}

    def has(self, name: str) -> bool:
        return f"{self.id}-{name}" in self.data

    @property
    def pictures(self) -> list[PictureView]:
        of_sites = (each.picture for each in self.sites.values() if each.picture)
        return [*of_sites, *(each.picture for each in self.dumps.views)]

    @property
    def sites_left_out(self) -> int:
        """Of those that have messages."""
        return len(self.overview.summary.counts) - sum(e.count > 0 for e in self.sites.values())

    @property
    def findings_without_code(self) -> int:
        listed: list[Finding | Highlight] = [
            *self.overview.findings.found,
            *self.overview.highlights,
        ]
        sites = [each.site for each in listed if each.site is not None]
        return sum(each not in self.sites for each in sites)

    @property
    def commands_with_room(self) -> int:
        """How many of the first findings have room for their commands."""
        found = self.overview.findings.found
        ends = accumulate(len(each.next_command) + len(each.cut_command) for each in found)
        return max(sum(end <= self.budget.command_characters for end in ends), 1)

    def links_of(self, judgement: Judgement) -> list[tuple[str, str]]:
        """The anchor and the name of each finding that fails the check."""
        if judgement.state != FOUND:
            return []
        links = [
            (f"{self.id}-finding{number}", each.location)
            for number, each in enumerate(self.overview.findings.found)
            if judgement.check in each.checks
        ]
        kind = "lost" if judgement.check == DROP else judgement.check
        for number, each in enumerate(self.overview.highlights):
            if each.kind == kind:
                name = "what was lost" if each.device is None else f"device {each.device}"
                links.append((f"{self.id}-highlight{number}", name))
        return links

    @property
    def lacks_some_values(self) -> bool:
        return bool(self.sites_left_out) or any(each.unpictured for each in self.sites.values())

    def command(self, name: str, *options: str) -> str:
        return command_text([name, str(self.overview.reader.folder), *options])

    def anchor_of(self, highlight: Highlight) -> str:
        """Empty if the page has no more on it."""
        if highlight.site in self.sites:
            return f"{self.id}-site{highlight.site}"
        if highlight.launch is not None:
            return f"{self.id}-digests&{self.id}-digests.launch={highlight.launch}"
        if highlight.device in self.devices:
            return f"{self.id}-device{highlight.device}"
        return ""

    def moment(self, time_ns: int) -> str:
        """A link's address for that moment of the timeline."""
        return (
            f"#{self.id}-timeline&{self.id}.time={time_ns - self.series.start_ns}&{self.id}.span="
        )
