"""The one path of every run: from a source of events to a trace, the views and a record."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gpusonde.analysis.record import Recorder, RunRecord
from gpusonde.analysis.verdicts import clean_traps
from gpusonde.collector.resource_book import ResourceBook
from gpusonde.descriptors import require_spare_descriptors
from gpusonde.errors import Error
from gpusonde.events.accounting import Account, Ledger, in_use
from gpusonde.events.coverage import Plan
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.events.suppressions import Suppression

if TYPE_CHECKING:
    from gpusonde.trace.writer import TraceWriter

# Starts the sink, sends it a run's events, and returns the status as a shell would give it.
Source = Callable[[Sink], int | None]
# For one process with one device, while a shader is decompiled.
_DESCRIPTORS, _DESCRIPTORS_WITH_TRACE = 12, 20


@dataclass(frozen=True)
class TraceRequest:
    folder: Path
    command: Sequence[str]
    force: bool
    keeps_shaders: bool = True


@dataclass(frozen=True)
class RunOutcome:
    record: RunRecord
    accounts: list[Account]
    # Why the trace, or the views' output, lacks something. Empty if all was written.
    trace_failure: str = ""
    view_failure: str = ""


class Observation(Broadcast):
    """Creating it claims the trace's folder. Then call `start` and `finish`, or `abandon`."""

    def __init__(
        self,
        plan: Plan,
        trace: TraceRequest | None,
        views: Sink,
        suppressions: Sequence[Suppression] = (),
    ) -> None:
        require_spare_descriptors(_DESCRIPTORS_WITH_TRACE if trace else _DESCRIPTORS)
        self._plan = plan
        self._views = views
        self._suppressions = suppressions
        self._recorder = Recorder()
        self._writer: TraceWriter | None = None
        super().__init__(self._recorder)
        if trace:
            # Slow to import.
            from gpusonde.trace.writer import TraceWriter

            listener = Broadcast(self._recorder, views)
            self._writer = TraceWriter(
                trace.folder, trace.command, trace.force, listener, trace.keeps_shaders
            )
            self.sinks.append(self._writer)
        self.sinks.append(views)

    def start(self) -> None:
        super().start()
        self.coverage(self._plan)

    def flush(self) -> None:
        """Lets a reader see all that has come so far."""
        if self._writer:
            self._writer.flush()

    def abandon(self) -> None:
        if self._writer:
            self._writer.claim.abandon()

    def finish(
        self,
        status: int | None,
        accounts: Sequence[Account] = (),
        undestroyed: Mapping[int, tuple[int, str]] | None = None,
    ) -> RunOutcome:
        record = self._recorder.record
        record.status = status
        record.set_memory(accounts, undestroyed or {})
        if self._suppressions:
            from gpusonde.analysis.findings.suppressing import match_suppressions

            for entry in match_suppressions(record, self._suppressions):
                self.coverage(entry)
        for notice in list(clean_traps(record)):
            self.notice(notice)
        trace_failure = view_failure = ""
        if self._writer:
            self._writer.manifest.status = status
            self._writer.close()
            trace_failure = self._writer.failure
        try:
            self._views.close()
        except Error as error:
            view_failure = str(error)
        return RunOutcome(record, list(accounts), trace_failure, view_failure)


def observe(
    source: Source,
    plan: Plan,
    trace: TraceRequest | None,
    views: Sink,
    suppressions: Sequence[Suppression] = (),
) -> RunOutcome:
    """`gpusonde.run` is this with no views, and `gpusonde run` is this with a console."""
    observation = Observation(plan, trace, views, suppressions)
    ledger, resources = Ledger(observation), ResourceBook()
    try:
        status = source(Broadcast(observation, ledger, resources))
    except Error:
        observation.abandon()
        raise
    return observation.finish(status, in_use(ledger.accounts.values()), resources.undestroyed())
