"""Which launch each record of a dump belongs to."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from gpusonde.analysis.launches.index import NOWHERE, LaunchIndex, find, launch_keys
from gpusonde.events.messages import Messages, rows_by_value
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader


class DumpLaunches:
    """Draws that share a shader in a render pass have their values where their digest is."""

    def __init__(self, reader: TraceReader) -> None:
        self._reader = reader

    @cached_property
    def _digested_draws(self) -> dict[str, Array]:
        """For each shader, the launches that have a digest from it, in order."""
        digests, index = self._reader.digests(), LaunchIndex(self._reader)
        places = index.places(digests)
        sites, places = digests["site"][places != NOWHERE], places[places != NOWHERE]
        parts = defaultdict(list)
        for site, rows in rows_by_value(sites):
            parts[self._reader.journal.sites[site].shader].append(places[rows])
        launches = {e: index.rows[np.unique(np.concatenate(own))] for e, own in parts.items()}
        return {shader: rows[rows["render_pass"] != 0] for shader, rows in launches.items()}

    def of(self, records: Messages) -> Array:
        """The launch of each record, or 0 if that is not known."""
        if not records.origins:
            return np.zeros(len(records), np.uint64)
        launches = records.origins.column("launch").astype(np.uint64)
        passes = records.origins.column("render_pass")
        shared = np.flatnonzero((launches == 0) & (passes != 0))
        for site, rows in rows_by_value(records.site[shared]):
            own, draws = shared[rows], self._digested_draws.get(records.sites[site].shader)
            if draws is not None:
                digested = launch_keys(draws["process"], draws["render_pass"])
                places = find(launch_keys(records.process[own], passes[own]), digested)
                launches[own[places != NOWHERE]] = draws["launch"][places[places != NOWHERE]]
        return launches
