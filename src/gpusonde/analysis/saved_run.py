"""A trace, with the answers that several views need worked out once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from gpusonde.analysis.findings.entries import Findings
from gpusonde.analysis.findings.suppressing import with_suppressions
from gpusonde.analysis.memory.capture import captured_live, captured_peaks, peak_bounds
from gpusonde.analysis.memory.survey import Survey
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.summary import Summary
from gpusonde.events import codes
from gpusonde.events.accounting import Account
from gpusonde.events.live_rows import undestroyed
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.suppressions import Suppression
from gpusonde.trace.reader import TraceReader


class SavedRun:
    def __init__(self, reader: TraceReader, suppressions: Sequence[Suppression] = ()) -> None:
        """`suppressions` are in addition to those that the run had."""
        self._suppressions = suppressions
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
    def findings(self) -> Findings:
        return Findings(self._record_of_shaders)

    @cached_property
    def _record_of_shaders(self) -> RunRecord:
        """The record without memory, which takes longest to read."""
        reader, manifest = self.reader, self.reader.manifest
        record = RunRecord(
            self.journal.coverage,
            reader.notices,
            manifest.status,
            sites=self.journal.sites,
            kernels=self.journal.kernels,
            module_of=reader.module,
            command=manifest.command if manifest.is_command_whole else (),
        )
        # An open capture is not cut short, and its reader has been given the counts so far.
        if any(each.code == codes.TRACE_UNFINISHED for each in record.notices):
            record.notices += self._uncounted_findings()
        if any(each.weight is Weight.FINDING for each in record.notices):
            for batch in reader.messages(large=True):
                record.samples.add(batch)
        return with_suppressions(record, self._suppressions) if self._suppressions else record

    @cached_property
    def record(self) -> RunRecord:
        record, rest = replace(self._record_of_shaders), self.survey.rest
        if record.coverage.plan_or_default.is_capture:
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
