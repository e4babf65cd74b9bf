"""The live view: messages on stdout, and all else on stderr."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpusonde.events.codes import NOTES
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.sink import Sink
from gpusonde.report.findings import findings_text
from gpusonde.report.output import STDERR, STDOUT, Output
from gpusonde.text import counted, one_line, utf8

if TYPE_CHECKING:
    import pyarrow as pa

    from gpusonde.analysis.excerpts import Excerpts
    from gpusonde.analysis.findings.finding import Finding
    from gpusonde.events.messages import Messages
    from gpusonde.events.sites import Site
    from gpusonde.printf.cells import Array

TERMINAL_LINES_PER_SITE = 1000


def say(text: str) -> None:
    Output(STDERR).write(utf8(f"gpusonde: {one_line(text)}\n"))


def begin_line() -> None:
    """Ends a line that the program may have left open, where the two would run together."""
    output = Output(STDERR)
    if output.is_terminal:
        # A whole row of spaces wraps only if the cursor was past the first column.
        output.write(b" " * os.get_terminal_size(STDERR).columns + b"\r")
    elif not Output(STDOUT).failure and not output.failure and os.path.sameopenfile(STDOUT, STDERR):
        output.write(b"\n")


def show_findings(findings: Sequence[Finding], excerpts: Excerpts) -> None:
    Output(STDERR).write(utf8(findings_text(findings, is_brief=True)))
    for obstacle in excerpts.obstacles:
        say(obstacle)


class NoticePrinter(Sink):
    def __init__(self, quiet: bool) -> None:
        self.is_muted = False
        self._quiet = quiet
        self._gaps: set[str] = set()

    def progress(self, text: str) -> None:
        # A whole line, since the program writes to the same terminal.
        if Output(STDERR).is_terminal and not (self._quiet or self.is_muted):
            say(text)

    def notice(self, notice: Notice) -> None:
        if self.is_muted or (self._quiet and notice.weight is Weight.ADVICE):
            return
        if notice.weight is Weight.FINDING or notice.code in NOTES:
            # The closing lines have these, as findings.
            return
        text = notice.text
        # Each process that meets an obstacle records a gap, but once is enough to say.
        if text not in self._gaps:
            say(text)
        if notice.code.misses:
            self._gaps.add(text)


class MessagePrinter(Sink):
    def __init__(self, prefix: bool) -> None:
        self._prefix = prefix
        self._output = Output(STDOUT)
        self._seen: Counter[Site] = Counter()

    def messages(self, batch: Messages) -> None:
        if self._output.failure:
            return
        if self._output.is_terminal:
            batch = batch.select(self._within_terminal_limit(batch))
        for lines in batch.lines(self._prefix):
            self._output.write(lines)

    def interleaved(self, batch: Messages, output: Sequence[tuple[int, bytes]]) -> None:
        import numpy as np

        if not output:
            super().interleaved(batch, output)
            return
        is_limited = self._output.is_terminal
        kept = self._within_terminal_limit(batch) if is_limited else np.ones(len(batch), bool)
        lines = batch.select(kept).each_line(self._prefix, end="\n")
        places = np.append(0, kept.cumsum())[[row for row, _ in output]]
        merged = np.insert(
            np.array(lines, object), places, np.array([t for _, t in output], object)
        )
        self._output.write(b"".join(merged))

    @property
    def is_unread(self) -> bool:
        return isinstance(self._output.failure, BrokenPipeError)

    def _within_terminal_limit(self, batch: Messages) -> Array:
        import numpy as np

        kept = np.zeros(len(batch), bool)
        every_row = np.arange(len(batch))
        for number, selection in batch.by_site():
            site, rows = batch.sites[number], every_row[selection]
            kept[rows[: max(TERMINAL_LINES_PER_SITE - self._seen[site], 0)]] = True
            self._seen[site] += len(rows)
        return kept

    def close(self) -> None:
        for site, seen in self._seen.items():
            if seen > TERMINAL_LINES_PER_SITE:
                more = counted(seen - TERMINAL_LINES_PER_SITE, "more message")
                say(f"{site.location}: {more} not shown; pipe or redirect the output to get all")
        self._output.check("the messages")


class OutputPrinter(Sink):
    """Passes the program's own output on, where no messages are printed between its pieces."""

    def interleaved(self, batch: Messages, output: Sequence[tuple[int, bytes]]) -> None:
        Output(STDOUT).write(b"".join(text for _, text in output))


class LogPrinter(Sink):
    def __init__(self) -> None:
        self._output = Output(STDERR)

    def log(self, batch: pa.RecordBatch) -> None:
        from gpusonde.events.arrow import joined
        from gpusonde.events.log import log_lines

        self._output.write(joined(log_lines(batch)))
