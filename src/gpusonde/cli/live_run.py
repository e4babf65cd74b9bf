"""A run with a console attached: the views that the user chose, and the closing lines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.replacements import failed_replacements, replaced
from gpusonde.analysis.verdicts import verdicts
from gpusonde.cli.judging import judge
from gpusonde.cli.suppressing import write_suppressions
from gpusonde.collector.observing import RunOutcome, Source, TraceRequest, observe
from gpusonde.errors import OWN_FAILURE
from gpusonde.events.checks import LEAK, Checks
from gpusonde.events.codes import NOTES, TRAP_IS_CLEAN
from gpusonde.events.coverage import Plan
from gpusonde.events.notices import Weight
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.events.suppressions import Suppression
from gpusonde.report.console import (
    LogPrinter,
    MessagePrinter,
    NoticePrinter,
    OutputPrinter,
    begin_line,
    say,
    show_findings,
)
from gpusonde.report.findings import note_lines, suppressed_text, unmatched_lines
from gpusonde.report.output import STDERR, Output
from gpusonde.report.totals import totals_text
from gpusonde.report.verdicts import incomplete_lines, scope_lines
from gpusonde.text import utf8
from gpusonde.trace.inputs import protect_inputs
from gpusonde.trace.masking import masked_command
from gpusonde.trace.ranks import own_rank, with_rank

if TYPE_CHECKING:
    from gpusonde.report.kernels import KernelTimes


@dataclass(frozen=True, kw_only=True)
class Views:
    """The flags that choose what a run prints."""

    no_messages: bool
    no_prefix: bool
    summary: bool
    sort: bool = False
    no_memory: bool = False
    quiet: bool


def trace_request(
    output: Path | None,
    command: Sequence[str],
    force: bool,
    inputs: Sequence[str | Path | None],
    keeps_shaders: bool = True,
) -> TraceRequest | None:
    if not output:
        return None
    protect_inputs(with_rank(output), [*command, *inputs])
    return TraceRequest(with_rank(output), command, force, keeps_shaders)


@dataclass(frozen=True)
class Ending:
    """What the end of a run needs to know of the request, beside its checks."""

    command: Sequence[str] = ()
    suppressions: Sequence[Suppression] = ()
    new_suppressions: Path | None = None  # the file of --write-suppressions
    replaces: bool = False

    def with_command(self, record: RunRecord) -> RunRecord:
        """A command that has a secret in it is not shown."""
        is_whole = masked_command(self.command) == list(self.command)
        return replace(record, command=self.command if is_whole else ())

    def finish(self, record: RunRecord) -> bool:
        """Returns False, and says why, if something that was asked for was not done."""
        if self.new_suppressions:
            write_suppressions(self.new_suppressions, [record])
        if not (self.replaces and failed_replacements(record.notices)):
            return True
        failure = "--replace did not take effect"
        if replaced(record.notices):
            failure = "not every --replace took effect everywhere"
        say(f"error: {failure}, for the reason given above")
        return False


class LiveRun:
    def __init__(
        self, views: Views, checks: Checks, trace: TraceRequest | None, shows_log: bool
    ) -> None:
        self._views = views
        self._shows_log = shows_log
        self._checks = checks
        self._trace = trace
        self._notices = NoticePrinter(views.quiet)
        self._printer = MessagePrinter(not views.no_prefix)
        self._kernel_times: KernelTimes | None = None

    def _console(self, plan: Plan) -> Sink:
        console = Broadcast(self._notices)
        if self._shows_log:
            console.sinks.append(LogPrinter())
        message_view = self._message_view()
        console.sinks.append(message_view)
        if message_view is not self._printer:
            console.sinks.append(OutputPrinter())
        if plan.timing:
            from gpusonde.report.kernels import KernelTimes

            self._kernel_times = KernelTimes(plan.launch_filter)
            console.sinks.append(self._kernel_times)
        return console

    def _message_view(self) -> Sink:
        if self._views.summary:
            from gpusonde.report.summary import SummaryPrinter

            return SummaryPrinter()
        if self._views.no_messages:
            return Sink()
        if self._views.sort:
            from gpusonde.analysis.sorting import Sorter

            return Sorter(self._printer)
        return self._printer

    def is_unread(self) -> bool:
        """`head` has had enough, and no trace or check needs the rest of the run."""
        self._notices.is_muted = self._printer.is_unread and not (self._trace or self._checks)
        return self._notices.is_muted

    def run(self, source: Source, plan: Plan, ending: Ending) -> tuple[int | None, int]:
        """The program's status, and gpusonde's: its own failure comes before a verdict."""
        outcome = observe(source, plan, self._trace, self._console(plan), ending.suppressions)
        if outcome.view_failure:
            say(f"error: {outcome.view_failure}")
        if not self.is_unread():
            self._show_findings(ending.with_command(outcome.record))
            self._show_closing_lines(outcome, plan)
        status = judge([("", outcome.record)], self._checks, self._scopes_said(outcome))
        is_done = self.is_unread() or ending.finish(outcome.record)
        if outcome.trace_failure or outcome.view_failure or not is_done:
            status = OWN_FAILURE
        return outcome.record.status, status

    def _show_findings(self, record: RunRecord) -> None:
        has_any = any(e.weight is Weight.FINDING or e.code in NOTES for e in record.notices)
        if not (has_any or record.coverage.suppressed):
            return
        # Slow to import.
        from gpusonde.analysis.findings.entries import Findings

        findings = Findings(record)
        if findings.found:
            begin_line()
            show_findings(findings.found, findings.excerpts)
        notes = [] if self._views.quiet else note_lines(findings.notes, is_brief=True)
        for line in (
            *notes,
            suppressed_text(record, findings.suppressed),
            *unmatched_lines(record),
        ):
            if line:
                say(line)

    def _show_closing_lines(self, outcome: RunOutcome, plan: Plan) -> None:
        if not (self._views.no_memory or self._views.quiet):
            tables = (totals_text(each, own_rank()) for each in outcome.accounts)
            Output(STDERR).write("".join(tables).encode())
            self._show_hidden_leaks(outcome)
        if self._kernel_times:
            self._show_times(self._kernel_times, plan)
        # A trap that is no check must not pass for clean either.
        other_traps = Checks(frozenset(plan.traps) - self._checks.fail_on)
        judgements = verdicts(outcome.record, other_traps).values()
        said = self._scopes_said(outcome)
        for line in scope_lines(each for each in judgements if each.check not in said):
            say(line)
        for line in incomplete_lines(judgements):
            say(line)

    def _scopes_said(self, outcome: RunOutcome) -> set[str]:
        """The checks whose notice of being clean has been printed."""
        notices = [] if self._views.quiet else outcome.record.notices
        return {each.checks[0] for each in notices if each.code == TRAP_IS_CLEAN}

    def _show_hidden_leaks(self, outcome: RunOutcome) -> None:
        """A table with nothing live must not pass for a run with no leak."""
        if LEAK not in self._checks.fail_on:
            for leak in verdicts(outcome.record, Checks(frozenset([LEAK])))[LEAK].findings:
                if leak.fields.get("resources") and not leak.fields["blocks"]:
                    say(leak.text)

    def _show_times(self, times: KernelTimes, plan: Plan) -> None:
        from gpusonde.report.kernels import row_cells, what_is_missing
        from gpusonde.report.text_table import terminal_width, text_table

        rows, rank = times.rows(), own_rank()
        if rows:
            title = "time by kernel" if rank is None else f"time by kernel: rank {rank}"
            table = text_table(*row_cells("kernel", rows), terminal_width(STDERR))
            text = f"[[ {title} ]]\n{table}"
            Output(STDERR).write(utf8(text))
        count, timed = (sum(row[name] for row in rows) for name in ("count", "timed"))
        if missing := what_is_missing(count, timed, plan, bool(plan.launch_filter)):
            say(missing)
