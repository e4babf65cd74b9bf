"""A comparison of two runs, as the top of their page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpusonde.analysis.comparison.bindings.result import Row
from gpusonde.analysis.comparison.elements import ChannelDifference
from gpusonde.analysis.comparison.result import Comparison
from gpusonde.analysis.dumps import Channel
from gpusonde.events.targets import ELEMENTS
from gpusonde.report.comparison.bindings import launch_text, side_text, subject_text
from gpusonde.report.comparison.text import comparison_text, value_text, verdict_lines
from gpusonde.report.digests import summary_cells
from gpusonde.report.html.dumps import DumpView
from gpusonde.report.html.run_view import RunView

_NEARBY = 16


class SideOfDump(NamedTuple):
    view: DumpView
    state: dict[str, int | str]  # that the picture opens in


@dataclass(frozen=True)
class DifferenceView:
    result: Comparison
    next_commands: Sequence[str]
    heading: str = ""

    @property
    def verdict(self) -> list[str]:
        return [*self.heading.strip().splitlines(), *verdict_lines(self.result)]

    @property
    def details(self) -> list[str]:
        """The lines that the command prints after its verdict."""
        return comparison_text(self.result, self.next_commands).partition("\n\n")[2].splitlines()

    @property
    def _channels(self) -> list[ChannelDifference]:
        parting = self.result.parting
        return [*(parting.stores or ()), *(parting.loads or ())] if parting else []

    @property
    def _launches(self) -> tuple[Row, Row] | None:
        """The pair that the page opens at."""
        if self.result.parting:
            return self.result.parting.launches
        return next((each.launches for each in self.result.bindings.differences), None)

    def launch(self, side: int) -> int | str:
        return self._launches[side]["launch"] if self._launches else ""

    def launch_text(self, side: int) -> str:
        return launch_text(self._launches[side]) if self._launches else ""

    def bound(self, side: int) -> list[list[str]]:
        """A row for each binding or push constant that differs, or that may be the cause."""
        bindings = self.result.bindings
        return [
            [str(e.launches[side]["launch"]), subject_text(e), e.reason.value, side_text(e, side)]
            for e in (*bindings.differences, *bindings.suspects)
        ]

    def stored(self, side: int) -> list[list[str]]:
        """A row for each target that differs at the first launch that does."""
        targets = self.result.parting.targets if self.result.parting else []
        return [[str(each.site.target), *summary_cells(each.digests[side])] for each in targets]

    def dumps(self, run: RunView, side: int) -> Iterator[SideOfDump]:
        """Each dump that differs there, at its first element that does."""
        for difference in self._channels:
            for view in run.dumps.views if difference.first else ():
                index = difference.first[0].index
                if view.component is not None:
                    *index, component = index
                    if component != view.component:
                        continue
                if self._is_of(view.channel, difference.channel):
                    x, y, z = [*reversed(index), 0, 0][:3]
                    state = {"step": self.launch(side), "at": f"{x},{y}", "z": z}
                    for axis, place in (("x", x), ("y", y)):
                        state[axis] = f"{place - _NEARBY},{place + _NEARBY}"
                    yield SideOfDump(view, state)

    def _is_of(self, own: Channel, compared: Channel) -> bool:
        """Across float types, a run's channel is compared in the wider type."""
        if self.result.is_across_types and all(ELEMENTS[e.type].is_float for e in (own, compared)):
            return own._replace(type=compared.type) == compared
        return own == compared

    def elements(self, side: int) -> Iterator[list[str]]:
        """A row for each of the first that differ. A picture may have no room for their values."""
        for difference in self._channels:
            channel = difference.channel
            for each in difference.first:
                moved = each.sides[side]
                access = f"{'loaded from' if channel.is_load else 'stored in'} {channel.text}"
                value = value_text(self.result.runs[side], moved) if moved else "-"
                yield [access, str(each.index), value]
