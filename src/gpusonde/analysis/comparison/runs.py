"""Compares two traces."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gpusonde.analysis.comparison.bindings.compare import Pairs, compare_bindings
from gpusonde.analysis.comparison.bindings.result import Row
from gpusonde.analysis.comparison.blind_spots import blind_spots
from gpusonde.analysis.comparison.costs import peak_costs, time_costs
from gpusonde.analysis.comparison.dump_pairs import DumpPairs, only_unequal
from gpusonde.analysis.comparison.elements import ChannelDifference
from gpusonde.analysis.comparison.final_values import final_hashes, knows_final_values
from gpusonde.analysis.comparison.float_types.digests import join_float_targets
from gpusonde.analysis.comparison.float_types.jump import FoundJump, find_jump
from gpusonde.analysis.comparison.float_types.omissions import omissions
from gpusonde.analysis.comparison.float_types.pairing import PairsAcrossTypes, pair_across_types
from gpusonde.analysis.comparison.launch_pairs import (
    LaunchPairs,
    compared_launches,
    pair_by_kernels,
    pair_launches,
    unequal_digests,
)
from gpusonde.analysis.comparison.pairing import has_partner
from gpusonde.analysis.comparison.prints import compare_prints
from gpusonde.analysis.comparison.recast import judge_recast
from gpusonde.analysis.comparison.result import (
    Comparison,
    Jump,
    Parting,
    Run,
    Step,
    Strays,
    TargetDifference,
)
from gpusonde.analysis.comparison.side import Side, Vocabulary
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.comparison.write_order import order_dependent_elements
from gpusonde.analysis.digest_table import digest_table
from gpusonde.analysis.excerpts import Excerpt, Excerpts
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.analysis.verdicts import digest_gaps
from gpusonde.events import codes
from gpusonde.events.launches import UNKNOWN
from gpusonde.events.origins import Device
from gpusonde.events.sites import Site
from gpusonde.events.targets import Target
from gpusonde.printf.cells import Array
from gpusonde.text import counted, one_line
from gpusonde.trace.reader import TraceReader

_SHOWN_STRAYS = 5
_MOST_STEPS = 12
_NEIGHBOURS = 2


def compare(
    first: TraceReader, second: TraceReader, names: tuple[str, str], tolerance: Tolerance
) -> Comparison:
    vocabulary = Vocabulary()
    own, other = Side(first, names[0], vocabulary), Side(second, names[1], vocabulary)
    result = Comparison((_run(own), _run(other)), tolerance)
    if own.plan.invocation_filters != other.plan.invocation_filters:
        result.obstacles.append(
            "the runs kept different invocations; give both the same --only and --group"
        )
        return result
    has_final_values = knows_final_values(own) and knows_final_values(other)
    if has_final_values:
        own.final_hashes, other.final_hashes = final_hashes(own), final_hashes(other)
    across = pair_across_types(own, other) if tolerance else None
    pairs = across.pairs if across else pair_launches(own, other, pair_by_kernels)
    digested = _Launches(own, other, pairs, tolerance, across).fill(result)
    result.bindings = compare_bindings(own, other, digested, tolerance)
    if not result.compared and not result.gaps and not result.has_difference:
        result.obstacles.append("the runs have no digested launch in common")
    elif not (len(own.digests) or len(other.digests) or result.gaps):
        result.obstacles.append("no launch of either run stored anything")
    if _have_comparable_prints(own, other):
        result.shared_prints, result.prints, too_many = compare_prints(first, second, tolerance)
        result.obstacles += (
            f"{location} printed too much to be held to a tolerance; narrow both runs with --only"
            for location in too_many
        )
    elif _has_prints(own) and _has_prints(other) and not result.gaps:
        result.obstacles.append(
            "prints were not compared, since the runs kept different ones; give both the same "
            "filters, and no --limit"
        )
    if has_final_values and result.moved and not result.has_difference:
        result.obstacles += (
            f"launches that changed places leave different values in {counted(count, 'element')} "
            f"at {one_line(target)}; they may bind the same memory there, and then the runs differ"
            for target, count in order_dependent_elements(own, pairs.partners).items()
        )
    result.peaks, result.times = peak_costs(own, other), time_costs(own, other, pairs.partners)
    result.untimed = sum(int((e.launches.rows["duration"] == UNKNOWN).sum()) for e in (own, other))
    has_draws = any(side.launches.rows["render_pass"].any() for side in (own, other))
    result.blind_spots = list(blind_spots(result, has_final_values, has_draws))
    return result


def _described(device: Device) -> str:
    size = device.subgroup_size
    return f"{device.name}, with subgroups of {size}" if size else device.name


def _run(side: Side) -> Run:
    reader = side.reader
    gaps = list(dict.fromkeys(each.text for each in digest_gaps(side.run.record)))
    manifest, sites = reader.manifest, reader.journal.sites
    devices = tuple(dict.fromkeys(_described(each.device) for each in side.run.accounts))
    command = manifest.command if manifest.is_command_whole else []
    return Run(side.name, reader.folder, command, manifest.status, side.plan, sites, gaps, devices)


def _has_prints(side: Side) -> bool:
    sites = side.reader.journal.sites
    numbers = (n for batch in side.reader.messages(large=True) for n in np.unique(batch.site))
    return any(not sites[number].kind.is_trap for number in numbers)


def _have_comparable_prints(*sides: Side) -> bool:
    """--limit and a full ring keep whichever messages come first."""
    notices = (notice for side in sides for notice in side.reader.notices)
    is_limited = any(each.code in (codes.PAST_LIMIT, codes.MESSAGES_DROPPED) for each in notices)
    return not is_limited and len({side.plan.filters for side in sides}) == 1


class _Launches:
    def __init__(
        self,
        first: Side,
        second: Side,
        pairs: LaunchPairs,
        tolerance: Tolerance,
        across: PairsAcrossTypes | None,
    ) -> None:
        self._first, self._second, self._tolerance = first, second, tolerance
        self._partners, self._is_moved, self._is_swapped = pairs
        self._is_compared = compared_launches(first, second, self._partners)
        unequal = unequal_digests(first, second, self._partners, self._is_compared, tolerance)
        self._across = across
        self._omissions: list[str] = []
        if across:
            joined = join_float_targets(first, second, unequal, tolerance)
            unequal, self._omissions = joined.unequal, omissions((first, second), across, joined)
        rows = unequal.own, unequal.other
        is_same, is_unknown = judge_recast((first, second), unequal.place, rows, bool(tolerance))
        self._unequal = unequal.select(~is_same & ~is_unknown)
        self._recast = unequal.select(is_unknown)
        self._has_dumps = first.plan.dumps and second.plan.dumps
        if self._has_dumps and tolerance:
            self._admit_by_elements()

    @cached_property
    def _dumps(self) -> DumpPairs:
        places = np.unique(self._unequal.place)
        wanted = places if self._tolerance else places[:1]
        return DumpPairs(self._first, self._second, wanted, self._partners, bool(self._across))

    def _admit_by_elements(self) -> None:
        """Dumps show what a summary cannot, such as one wrong element of a million."""
        unequal = self._unequal
        for place in np.unique(unequal.place).tolist():
            compared = self._dumps.compare(place, False, self._tolerance)
            keys = {(each.channel.text, each.channel.type) for each in compared}
            keys -= {(each.channel.text, each.channel.type) for each in only_unequal(compared)}
            for row in range(*np.searchsorted(unequal.place, [place, place + 1])):
                targets = self._targets(row)
                # The dumps of two bindings are not paired, so their digests decide.
                if len({each.text for each in targets}) == 1:
                    unequal.is_admitted[row] = any(each.key in keys for each in targets)

    def _targets(self, row: int) -> list[Target]:
        """Of each run that has this digest."""
        digests = (self._first, self._unequal.own[row]), (self._second, self._unequal.other[row])
        sites = (e.reader.journal.sites[e.digests["site"][n]] for e, n in digests if n != NOWHERE)
        return [each.target for each in sites if each.target]

    def _has_unresolved_doubles(self) -> bool:
        rows = self._first.digests[self._unequal.own[self._unequal.is_admitted]]
        sites = self._first.reader.journal.sites
        doubles = [n for n, e in enumerate(sites) if e.target and e.target.type == "float64"]
        return bool(self._tolerance.is_too_fine_for(rows[np.isin(rows["site"], doubles)]).any())

    def fill(self, result: Comparison) -> Pairs:
        unequal = self._unequal
        result.is_across_types, result.omissions = bool(self._across), self._omissions
        found = self._across and find_jump(self._first, self._second, unequal, self._tolerance)
        if found:
            result.jump = self._jump(found)
            if found.rounding and result.jump.first_beyond:
                # The digests of this launch hide its error, which those of a later one have shown.
                unequal.distance[found.row], unequal.is_admitted[found.row] = found.after, False
        beyond = np.unique(unequal.place[~unequal.is_admitted])
        # Smaller errors that come before a jump are the narrower type's usual ones.
        from_parting = beyond[beyond >= unequal.place[found.row]] if found else beyond
        result.compared, result.differing = int(self._is_compared.sum()), len(beyond)
        result.admitted = len(np.unique(unequal.place)) - len(beyond)
        admitted = unequal.distance[unequal.is_admitted]
        result.farthest_admitted = float(np.nan_to_num(admitted).max(initial=0))
        if not self._has_dumps and self._has_unresolved_doubles():
            result.obstacles.append(
                "digests sum doubles as floats, which cannot tell so small a tolerance; "
                "give a larger one, or save both runs with --dump"
            )
        if len(self._recast.place):
            result.obstacles.append(self._recast_text())
        result.swapped = int(self._is_swapped.sum())
        steps = self._steps(int(from_parting[0])) if len(from_parting) else []
        strays = dict(self._strays())
        pairs = [(int(place), int(self._partners[place])) for place in unequal.place[steps]]
        pairs += [each for _, shown in strays.values() for each in shown]
        own, other = (
            side.launches.details([each[number] for each in pairs if each[number] != NOWHERE])
            for number, side in enumerate((self._first, self._second))
        )
        for kind, (count, shown) in strays.items():
            rows = [(own.get(place), other.get(partner)) for place, partner in shown]
            result.strays.append(Strays(kind, count, rows))  # type: ignore[arg-type]
        for row in steps:
            launch, is_admitted = own[int(unequal.place[row])], bool(unequal.is_admitted[row])
            result.growth.append(Step(launch, self._site(row), self._distance(row), is_admitted))
        if len(from_parting):
            place = int(from_parting[0])
            result.parting = self._parting(place, (own[place], other[int(self._partners[place])]))
        is_unequal = np.zeros(len(self._partners), bool)
        is_unequal[from_parting] = True
        is_retyped = self._across.is_retyped if self._across else None
        return Pairs(self._partners, self._is_compared, is_unequal, is_retyped)

    def _jump(self, found: FoundJump) -> Jump:
        place = int(self._unequal.place[found.row])
        beyond = self._unequal.place[~self._unequal.is_admitted][:1].tolist()
        launches = self._first.launches.details([place, *beyond])
        first_beyond = launches[beyond[0]] if beyond else None
        return Jump(launches[place], found.before, found.after, found.rounding, first_beyond)

    def _recast_text(self) -> str:
        recast = self._recast
        launch = self._first.launches.rows["launch"][recast.place[0]]
        return (
            f"the runs store as many bytes but cast them otherwise in "
            f"{counted(len(np.unique(recast.place)), 'launch')}, from launch {launch}, so their "
            "digests cannot be compared; optimise the shaders of both alike"
        )

    def _strays(self) -> Iterator[tuple[str, tuple[int, list[tuple[int, int]]]]]:
        """Each kind that there is, with its count and the places of the first few."""
        partners, is_paired = self._partners, self._partners != NOWHERE
        is_renamed = is_paired.copy()
        is_renamed[is_paired] = (
            self._first.names[is_paired] != self._second.names[partners[is_paired]]
        )
        is_missing, is_extra = ~is_paired, ~has_partner(partners, len(self._second.launches))
        if self._across:
            is_cast, is_other_cast = self._across.lone_casts
            is_missing, is_extra = is_missing & ~is_cast, is_extra & ~is_other_cast
            casts = [(each, NOWHERE) for each in np.flatnonzero(is_cast).tolist()]
            casts += [(NOWHERE, each) for each in np.flatnonzero(is_other_cast).tolist()]
            if casts:
                yield "cast", (len(casts), casts[:_SHOWN_STRAYS])
        for kind, marks in (
            ("missing", is_missing),
            ("moved", self._is_moved),
            ("renamed", is_renamed),
        ):
            if marks.any():
                shown = np.flatnonzero(marks)[:_SHOWN_STRAYS].tolist()
                yield kind, (int(marks.sum()), [(each, int(partners[each])) for each in shown])
        extra = np.flatnonzero(is_extra)
        if len(extra):
            yield "extra", (len(extra), [(NOWHERE, e) for e in extra[:_SHOWN_STRAYS].tolist()])

    def _steps(self, parting: int) -> list[int]:
        """Rows of `_unequal`: where the runs part, where the distance has doubled, and the last."""
        unequal = self._unequal
        # A change of counts, such as a first NaN, is the greatest.
        sizes = np.where(np.isnan(unequal.distance), np.inf, unequal.distance)
        order = np.lexsort((-sizes, unequal.is_admitted, unequal.place))
        rows = order[np.unique(unequal.place[order], return_index=True)[1]]
        highest, rises, at = np.maximum.accumulate(sizes[rows]), [], 0
        while at < len(rows):
            rises.append(at)
            at = int(np.searchsorted(highest, 2 * highest[at], "right"))
        spaced = (
            np.linspace(0, len(rises) - 1, min(len(rises), _MOST_STEPS - 2)).round().astype(int)
        )
        at_parting = int(np.searchsorted(unequal.place[rows], parting))
        chosen = {*np.array(rises)[spaced].tolist(), at_parting, len(rows) - 1}
        return [int(rows[each]) for each in sorted(chosen)]

    def _site(self, row: int) -> Site:
        side, digest = self._first, self._unequal.own[row]
        if digest == NOWHERE:
            side, digest = self._second, self._unequal.other[row]
        site: Site = side.reader.journal.sites[side.digests["site"][digest]]
        return site

    def _distance(self, row: int) -> float | None:
        distance = float(self._unequal.distance[row])
        return None if np.isnan(distance) else distance

    def _parting(self, place: int, launches: tuple[Row, Row]) -> Parting:
        first, second, unequal = self._first, self._second, self._unequal
        rows = np.flatnonzero((unequal.place == place) & ~unequal.is_admitted).tolist()
        targets = [
            TargetDifference(
                self._site(row),
                (_digest(first, unequal.own[row]), _digest(second, unequal.other[row])),
                self._distance(row),
            )
            for row in rows
        ]
        shaders = (
            _shader(first, unequal.own[rows], launches[0]),
            _shader(second, unequal.other[rows], launches[1]),
        )
        stores = loads = None
        if self._has_dumps:
            stores = only_unequal(self._dumps.compare(place, False, self._tolerance))
        if first.plan.dumps_loads and second.plan.dumps_loads:
            loads = self._dumps.compare(place, True, self._tolerance)
        stack = first.reader.journal.places(launches[0]["stack"] or 0)
        return Parting(launches, shaders, stack, targets, stores, loads, self._code(stores or []))

    def _code(self, stores: list[ChannelDifference]) -> Excerpt | None:
        """For a shader that has no source."""
        if not stores:
            return None
        for side, moved in zip((self._first, self._second), stores[0].first[0].sides, strict=True):
            if moved and (site := side.reader.journal.sites[moved.site]).lacks_source:
                excerpts = Excerpts(side.reader.module)
                return excerpts.around(site.shader, site.instruction, _NEIGHBOURS)
        return None


def _digest(side: Side, row: int) -> Row | None:
    if row == NOWHERE:
        return None
    rows = side.digests[row : row + 1]
    kernels = side.launches.rows["kernel"][side.launches.places(rows)]
    digest: Row = digest_table(rows, kernels, side.reader.journal).to_pylist()[0]
    return digest


def _shader(side: Side, digests: Array, launch: Row) -> str:
    for row in digests[digests != NOWHERE].tolist():
        return str(side.reader.journal.sites[side.digests["site"][row]].shader)
    return str(next(iter(launch["shaders"]), ""))
