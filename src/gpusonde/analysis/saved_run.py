"""A trace, with the answers that several views need worked out once."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from gpusonde.analysis.memory.capture import captured_live, captured_peaks, peak_bounds
from gpusonde.analysis.memory.survey import Survey
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.summary import Summary
from gpusonde.events import codes
from gpusonde.events.accounting import Account
from gpusonde.events.live_rows import undestroyed
from gpusonde.events.notices import Notice, Weight
from gpusonde.trace.reader import TraceReader


class SavedRun:
    def __init__(self, reader: TraceReader) -> None:
        self.reader = reader
        self.journal = reader.journal

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.reader)

    @property
    def accounts(self) -> list[Account]:
        return self.survey.accounts

    @cached_property
    def summary(self) -> Summary:
        summary = Summary()
        for batch in self.reader.messages(large=True):
            summary.messages(batch)
        return summary

    @cached_property
    def start_ns(self) -> int:
        """The time of the first event."""
        firsts = [next(self.reader.batches(table), None) for table in ("log", "memory")]
        return int(min((pc.min(each["time_ns"]).as_py() for each in firsts if each), default=0))

    @cached_property
    def record(self) -> RunRecord:
        manifest, coverage = self.reader.manifest, self.journal.coverage
        record = RunRecord(coverage, self.reader.notices, manifest.status)
        if not manifest.finished:
            record.notices += self._uncounted_findings()
        rest = self.survey.rest
        if coverage.plan_or_default.is_capture:
            record.peaks = captured_peaks(rest, self.accounts)
            record.peak_bounds = peak_bounds(rest, self.accounts)
            record.live = captured_live(rest, self.accounts, np.ones(len(rest), bool))
        else:
            record.set_memory(self.accounts, undestroyed(rest))
        return record

    def _uncounted_findings(self) -> Iterator[Notice]:
        """Each site's findings are counted at the end of a run, which this one did not reach."""
        sites = self.journal.sites
        if not any(site.kind.finding for site in sites):
            return
        counted = {e.fields.get("site") for e in self.journal.notices if e.weight is Weight.FINDING}
        counts: Counter[int] = Counter()
        for batch in self.reader.messages(large=True):
            counts.update(dict(enumerate(np.bincount(batch.site).tolist())))
        for number, count in counts.items():
            site = sites[number]
            if count and site.kind.finding and number not in counted:
                yield codes.SITE_FINDINGS_SO_FAR(
                    checks=[site.kind.name], site=number, location=site.location, count=count
                )
