"""Turns the markers in one process's messages into kernels and launches."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from gpusonde.events.message_origins import ORIGIN_ROW, Origins, run_starts
from gpusonde.events.messages import Messages, rows_by_value
from gpusonde.events.origins import Kernel
from gpusonde.events.reported_accesses import reported_access
from gpusonde.events.sightings import Sighting
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.request.options import Options
from gpusonde.runtimes.launches.shader_users import Fit
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.wire.ring import KEPT_PER_TRAP


class Attribution:
    def __init__(
        self,
        link: ProcessLink,
        kernels: Mapping[int, Kernel],
        options: Options,
        read_events: Callable[[], None],
    ) -> None:
        self.has_markers = options.numbers_launches
        self._link = link
        self._kernels = kernels
        self._filter = options.launch_filter
        self._shows_launches = options.shows_launches
        self._read_events = read_events
        self._is_for_prints = bool(
            options.selection.launches or options.numbers_launches or options.launch_filter
        )
        self._shaders: dict[str, int] = {}
        self._site_shaders = np.zeros(0, np.uint64)
        self._is_finding = np.zeros(0, bool)
        self._is_trap = np.zeros(0, bool)

    def apply(self, batch: Messages, markers: Array, is_dump: bool = False) -> Messages:
        """The messages with their origins, less those of kernels that --kernel leaves out.

        A dump's records go under the same launches as their digests do.
        """
        self._learn_sites(batch)
        has_findings = self._is_finding.any() and self._is_finding[batch.site].any()
        if not (len(batch) and (self._is_for_prints or has_findings)):
            return batch
        # A launch is reported before it runs, so this finds all that these messages came from.
        self._read_events()
        history = self._link.history
        if history is None:
            return batch
        keys = self._site_shaders.take(batch.site) << np.uint64(32) | markers
        starts = np.flatnonzero(run_starts(keys))
        distinct, choice = np.unique(keys[starts], return_inverse=True)
        choice = np.repeat(choice, np.diff(starts, append=len(keys)))
        ids = list(self._shaders)
        shaders = [ids[key >> 32] for key in distinct.tolist()]
        found = list(map(history.origin, distinct.astype(np.uint32).tolist(), shaders))
        rows = np.array([tuple(origin) for origin in found], ORIGIN_ROW)
        if is_dump:
            rows["launch"] = list(
                map(history.first_with, distinct.astype(np.uint32).tolist(), shaders)
            )
        origins = Origins(rows, choice, self._kernels, self._shows_launches)
        batch = replace(batch, origins=origins)
        if not self._filter.kernels:
            return batch
        kept = np.array(list(map(self._is_wanted, shaders, rows["kernel"].tolist())))
        return batch.select(kept.take(choice))

    def sightings(self, shown: Messages, unshown: Messages | None) -> list[tuple[int, Sighting]]:
        """The resources of the traps among these messages, each with its site's number.

        Both have their origins. The `unshown` have no values.
        """
        finder = self._link.resource_finder
        if not (finder and self._is_trap.any()):
            return []
        accesses = [
            reported_access(batch.select(slice(row, row + 1)), has_values=batch is shown)
            for batch in filter(None, (shown, unshown))
            for row in self._first_of_traps(batch)
        ]
        return list(finder.sightings(accesses))

    def _first_of_traps(self, batch: Messages) -> list[int]:
        """The device keeps only a few for each site, unless --limit asks for more."""
        rows = np.flatnonzero(self._is_trap.take(batch.site))
        groups = rows_by_value(batch.site[rows])
        return [row for _, own in groups for row in rows[own][:KEPT_PER_TRAP].tolist()]

    def is_left_out(self, shader: str) -> bool:
        """Whether the shader has run only in kernels that --kernel does not name."""
        if not self._filter.kernels:
            return False
        self._read_events()
        return not self._is_wanted(shader, 0)

    def has_foreign_findings(self, site: Site) -> bool:
        """Whether the device's counts for it may include a kernel that --kernel leaves out."""
        history = self._link.history
        if not (site.kind.finding and self._filter.kernels and history):
            return False
        reporters = history.users.candidates(site.shader) - self._link.kernels.plain
        return history.users.kept(reporters) != reporters

    def _is_wanted(self, shader: str, kernel: int) -> bool:
        """A pipeline that might still have been given a wanted name was instrumented too."""
        history = self._link.history
        return not history or history.users.fit(history.users.candidates(shader, kernel)) != Fit.NO

    def _learn_sites(self, batch: Messages) -> None:
        if new := batch.sites[len(self._site_shaders) :]:
            numbers = [self._shaders.setdefault(site.shader, len(self._shaders)) for site in new]
            self._site_shaders = np.append(self._site_shaders, np.array(numbers, np.uint64))
            self._is_finding = np.append(self._is_finding, [bool(e.kind.finding) for e in new])
            self._is_trap = np.append(self._is_trap, [each.kind.is_trap for each in new])
