"""Compares the dumps of pairs of launches."""

from collections import defaultdict
from collections.abc import Sequence

from gpusonde.analysis.comparison.elements import ChannelDifference, compare_channel
from gpusonde.analysis.comparison.final_values import knows_final_values
from gpusonde.analysis.comparison.float_types.dumps import widened
from gpusonde.analysis.comparison.float_types.masks import MaskTolerance
from gpusonde.analysis.comparison.pushed_addresses import PushedAddresses
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.dumps import Channel, Dumped, dumped
from gpusonde.events.messages import rows_by_value
from gpusonde.printf.cells import Array


class DumpPairs:
    def __init__(
        self, first: Side, second: Side, places: Array, partners: Array, is_across_types: bool
    ) -> None:
        """It keeps the dumps of the first run's launches at `places`, and of their partners."""
        self._own = _by_launch(first, places)
        self._other = _by_launch(second, partners[places])
        self._partners, self._is_across_types = partners, is_across_types
        sides = (first, second)
        self._sites = [e.reader.journal.sites for e in sides if all(map(knows_final_values, sides))]

    def compare(self, place: int, is_load: bool, tolerance: Tolerance) -> list[ChannelDifference]:
        own, other = self._own[place], self._other[int(self._partners[place])]
        if self._is_across_types:
            own, other = widened(own, other), widened(other, own)
            tolerance = MaskTolerance(tolerance.rtol, tolerance.atol)
        return [
            compare_channel(channel, own.get(channel), other.get(channel), tolerance, self._sites)
            for channel in sorted(own.keys() | other.keys())
            if channel.is_load == is_load
        ]


def only_unequal(differences: Sequence[ChannelDifference]) -> list[ChannelDifference]:
    return [each for each in differences if each.differing or each.one_sided]


def _by_launch(side: Side, places: Array) -> defaultdict[int, dict[Channel, Dumped]]:
    found: defaultdict[int, dict[Channel, Dumped]] = defaultdict(dict)
    keys = side.launches.keys[places]
    addresses = PushedAddresses(side.reader, keys)
    for channel, moved in dumped(side.reader, keys).items():
        for place, rows in rows_by_value(side.launches.places(moved.rows)):
            found[place][channel] = addresses.counted_from_address(moved.select(rows))
    return found
