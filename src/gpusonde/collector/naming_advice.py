"""Decides whether a run is told how to get names for kernels that have only hashes."""

from collections.abc import Iterator, Sequence

from gpusonde.collector.tally import Tally
from gpusonde.events.notices import Notice
from gpusonde.events.sites import Site
from gpusonde.request.options import Options
from gpusonde.runtimes.vulkan.selection import COMPONENT
from gpusonde.wire.events import LogType


def naming_advice(tally: Tally, sites: Sequence[Site], options: Options) -> Iterator[Notice]:
    if tally.naming_advice and _shows_kernels(tally, sites, options):
        yield tally.naming_advice


def _shows_kernels(tally: Tally, sites: Sequence[Site], options: Options) -> bool:
    """A check that finds nothing shows none, and neither does a plain print."""
    if options.selection.timing or (options.launch_filter.kernels and not tally.has_wanted_launch):
        return True
    if options.inspection.traps:
        return any(sites[number].kind.finding for number in tally.delivered)
    is_logged = options.selection.log.level(COMPONENT, LogType.KERNEL.value)
    return bool(is_logged or (options.launch_filter.needs_numbers and tally.delivered))
