"""What held one device's memory, what leaked, and what grows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.analysis.memory.census import Census, MemoryFilter, live_at
from gpusonde.analysis.memory.growth import Growth, growth, samples_of
from gpusonde.analysis.memory.holders import (
    ALLOCATION,
    IMPORT,
    Holders,
    holders,
    holdings,
    resource_holdings,
)
from gpusonde.analysis.memory.leaks import leaks_among
from gpusonde.analysis.memory.lives import covered_bytes
from gpusonde.analysis.memory.moments import Moment
from gpusonde.analysis.memory.segments import THE_END
from gpusonde.analysis.memory.survey import DeviceLocality, Survey
from gpusonde.events.accounting import Account
from gpusonde.events.memory import STRUCTURE, SWAPCHAIN
from gpusonde.events.origins import Locality
from gpusonde.printf.cells import Array

_MOST_SPANS = 200


class Peak(NamedTuple):
    locality: Locality
    size: int
    moment: Moment


class Contents(NamedTuple):
    """What was live at one moment. Where resources are not known, `held` has the blocks."""

    held: Holders
    slack: Holders  # the bytes of blocks that no live resource was bound to

    def __bool__(self) -> bool:
        return bool(self.held.largest or self.slack.largest)


class Binding(NamedTuple):
    label: str
    offset: int
    size: int


class BlockContents(NamedTuple):
    block: dict[str, Any]  # its row of the block table, without `resources`
    used: int
    spans: list[tuple[int, int]]  # the offset and size of each stretch that is bound
    bindings: list[Binding]  # the largest, in the order of their offsets
    other_bindings: int


def peaks_of(survey: Survey, account: Account) -> list[Peak]:
    """Of each locality that was used."""
    peaks = []
    for locality, totals in account.rows.items():
        mark = survey.peaks.get(DeviceLocality(account.device.number, locality.is_local))
        if totals.peak and mark:
            peaks.append(Peak(locality, totals.peak, Moment(mark.position, mark.time_ns)))
    return peaks


def take_census(survey: Survey, kept: MemoryFilter, more: tuple[int, ...] = ()) -> Census:
    """With all that `DeviceMemory` asks of it, and these further positions."""
    marks = (*survey.peaks.values(), *survey.most_apart.values())
    moments = {THE_END, *more, *(each.position for each in marks)}
    processes = {each.device.process for each in survey.accounts}
    series = (each for process in processes for each in samples_of(survey, process))
    samples = {position for each in series for position in each.positions}
    return Census(survey, moments, samples, kept)


class DeviceMemory:
    """Questions about one device. An answer names up to `top` holders."""

    def __init__(
        self, account: Account, survey: Survey, census: Census, kept: MemoryFilter, top: int
    ) -> None:
        self.account, self.device, self.survey = account, account.device, survey
        self.peaks = peaks_of(survey, account)
        self._census, self._filter, self._top = census, kept, top
        self._blocks, self._resources, self._imports = map(
            self._own, (census.blocks, census.resources, census.imports)
        )

    def _own(self, table: pa.Table) -> pa.Table:
        return table.filter(pc.field("device") == self.device.number)

    def _passing(self, table: pa.Table) -> pa.Table:
        return self._filter.apply(table, self.survey.journal)

    def _holders(self, *tables: pa.Table) -> Holders:
        return holders(pa.concat_tables(tables), self.survey.journal, self._top)

    def _blocks_at(self, position: int, locality: Locality | None) -> pa.Table:
        blocks = live_at(self._blocks, position).sort_by("block")
        return blocks.filter(pc.field("locality") == locality.value) if locality else blocks

    def _bindings_in(self, blocks: pa.Table, position: int) -> tuple[Array, Array]:
        """Those that held at that moment, and how many bytes of each block they cover."""
        bindings = self._census.bindings[position]
        places = find(bindings["block"], blocks["block"].to_numpy())
        bindings, places = bindings[places != NOWHERE], places[places != NOWHERE]
        sizes = blocks["size"].to_numpy()
        return bindings, covered_bytes(places, bindings["offset"], bindings["size"], sizes)

    def _slack(self, blocks: pa.Table, position: int) -> Holders:
        unused = blocks["size"].to_numpy() - self._bindings_in(blocks, position)[1]
        # What a block has held is told by the resources themselves.
        blocks = blocks.drop_columns("resources").append_column("unused", pa.array(unused))
        blocks = self._passing(blocks.filter(unused != 0))
        sizes = {"size": blocks["unused"], "whole": blocks["size"], "bound": None}
        return self._holders(holdings(blocks, kind=ALLOCATION, **sizes))

    def contents(self, position: int, locality: Locality | None = None) -> Contents:
        blocks = self._blocks_at(position, locality)
        if not self.device.has_resources:
            held = self._holders(holdings(self._passing(blocks), kind=ALLOCATION))
            return Contents(held, Holders([], 0, 0))
        bindings, _ = self._bindings_in(blocks, position)
        resources = self._passing(live_at(self._resources, position)).sort_by("resource")
        places = find(bindings["resource"], resources["resource"].to_numpy())
        sizes = np.zeros(len(resources), np.uint64)
        np.add.at(sizes, places[places != NOWHERE], bindings["size"][places != NOWHERE])
        own = resource_holdings(resources, sizes).filter(sizes != 0)
        return Contents(self._holders(own), self._slack(blocks, position))

    def leaks(self) -> Contents:
        leaks = leaks_among(self._census, pc.field("device") == self.device.number)
        blocks = leaks.blocks.sort_by("block")
        imports = holdings(self._passing(leaks.imports), kind=IMPORT)
        if not self.device.has_resources:
            held = self._holders(holdings(self._passing(blocks), kind=ALLOCATION), imports)
            return Contents(held, Holders([], 0, 0))
        resources = resource_holdings(self._passing(leaks.resources).sort_by("resource"))
        return Contents(self._holders(resources, imports), self._slack(blocks, THE_END))

    def apart(self, position: int | None = None) -> Holders:
        """What no counted block explains: at that moment, or where there was most of it."""
        if position is None:
            if self.device.number not in self.survey.most_apart:
                return Holders([], 0, 0)
            position = self.survey.most_apart[self.device.number].position
        bindings, _ = self._bindings_in(self._blocks_at(position, None), position)
        resources = self._passing(live_at(self._resources, position))
        serials = resources["resource"].to_numpy()
        is_bound = np.isin(serials, self._census.bindings[position]["resource"])
        is_apart = is_bound & ~np.isin(serials, bindings["resource"])
        is_apart |= np.isin(resources["kind"].to_numpy(), [SWAPCHAIN, STRUCTURE])
        imports = holdings(self._passing(live_at(self._imports, position)), kind=IMPORT)
        return self._holders(resource_holdings(resources.filter(is_apart)), imports)

    def growth(self) -> list[Growth]:
        """Blocks are named only if no resource explains them."""
        samples, journal = samples_of(self.survey, self.device.process), self.survey.journal
        resources, blocks, imports = map(
            self._passing, (self._resources, self._blocks, self._imports)
        )
        found: list[Growth] = []
        for lives, own in (
            (resources, resource_holdings(resources)),
            (blocks, holdings(blocks, kind=ALLOCATION, bound=None, resources=None)),
            (imports, holdings(imports, kind=IMPORT)),
        ):
            explained = sum(each.bytes_gained for each in found)
            more = growth(
                own, lives["position"].to_numpy(), lives["end"].to_numpy(), samples, journal
            )
            found += [each for each in more if not found or each.bytes_gained > 2 * explained]
        return found

    def within_one_frame(self) -> Holders:
        return self._holders(self._own(self._census.within_frame))

    def ever_bound(self) -> tuple[int, int, Holders]:
        """Without resources: the bytes ever bound, those allocated, and who left most unused."""
        own = self._own(self._census.ever_bound)
        bound, whole = (pc.sum(own[name]).as_py() or 0 for name in ("bound", "whole"))
        return bound, whole, self._holders(own.filter(pc.field("size") > 0))

    def failures(self) -> tuple[int, Array]:
        """How many allocations failed, and the memory rows of the first."""
        failed, number = self.survey.failures, self.device.number
        return self.survey.failure_counts[number], failed[failed["device"] == number][: self._top]

    def largest_blocks(
        self, peak: Peak, most_blocks: int, most_bindings: int
    ) -> tuple[int, list[BlockContents]]:
        """How many were live at the peak, and the largest, each with what was bound in it then."""
        position = peak.moment.position
        blocks = self._blocks_at(position, peak.locality).drop_columns("resources")
        bindings, used = self._bindings_in(blocks, position)
        largest = np.argsort(~blocks["size"].to_numpy(), kind="stable")[:most_blocks]
        found = zip(blocks.take(largest).to_pylist(), used[largest].tolist(), strict=True)
        return len(blocks), list(_with_bindings(found, bindings, most_bindings))


def _spans(bindings: Array, block_size: int) -> list[tuple[int, int]]:
    """Gaps that are too small to see are closed."""
    spans: list[tuple[int, int]] = []
    for offset, size in sorted(bindings[["offset", "size"]].tolist()):
        if spans and offset <= sum(spans[-1]) + block_size // _MOST_SPANS:
            start, earlier = spans.pop()
            offset, size = start, max(earlier, offset + size - start)
        spans.append((offset, size))
    return spans


def _with_bindings(
    blocks: Iterator[tuple[dict[str, Any], int]], bindings: Array, most: int
) -> Iterator[BlockContents]:
    for block, used in blocks:
        own = bindings[bindings["block"] == block["block"]]
        chosen = own[np.argsort(own["size"])[::-1][:most]]
        shown = [
            Binding(row["name"].decode(), int(row["offset"]), int(row["size"]))
            for row in chosen[np.argsort(chosen["offset"])]
        ]
        yield BlockContents(block, used, _spans(own, block["size"]), shown, len(own) - len(shown))
