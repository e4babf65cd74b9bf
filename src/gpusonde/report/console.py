"""The live view: messages on stdout, and all else on stderr."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from gpusonde.events.checks import finding_of
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.sink import Sink
from gpusonde.report.output import STDERR, STDOUT, Output
from gpusonde.text import counted, one_line

if TYPE_CHECKING:
    import pyarrow as pa

    from gpusonde.events.messages import Messages
    from gpusonde.passes.sites import Site

TERMINAL_LINES_PER_SITE = 1000


def say(text: str) -> None:
    Output(STDERR).write(f"gpusonde: {one_line(text)}\n".encode(errors="backslashreplace"))


class NoticePrinter(Sink):
    def __init__(self, quiet: bool) -> None:
        self.findings: set[str] = set()
        self.is_muted = False
        self._quiet = quiet

    def notice(self, notice: Notice) -> None:
        self.findings.add(finding_of(notice))
        if not self.is_muted and not (self._quiet and notice.weight is Weight.ADVICE):
            say(notice.text)


class MessagePrinter(Sink):
    def __init__(self, prefix: bool) -> None:
        self._prefix = prefix
        self._output = Output(STDOUT)
        self._seen: Counter[Site] = Counter()

    def messages(self, batch: Messages) -> None:
        if self._output.failure:
            return
        if self._output.is_terminal:
            batch = self._within_terminal_limit(batch)
        for lines in batch.lines(self._prefix):
            self._output.write(lines)

    @property
    def is_unread(self) -> bool:
        return isinstance(self._output.failure, BrokenPipeError)

    def _within_terminal_limit(self, batch: Messages) -> Messages:
        import numpy as np

        kept = np.zeros(len(batch), bool)
        every_row = np.arange(len(batch))
        for number, selection in batch.by_site():
            site, rows = batch.sites[number], every_row[selection]
            kept[rows[: max(TERMINAL_LINES_PER_SITE - self._seen[site], 0)]] = True
            self._seen[site] += len(rows)
        return batch.select(kept)

    def close(self) -> None:
        for site, seen in self._seen.items():
            if seen > TERMINAL_LINES_PER_SITE:
                more = counted(seen - TERMINAL_LINES_PER_SITE, "more message")
                say(f"{site.location}: {more} not shown; pipe or redirect the output to get all")
        self._output.check("the messages")


class LogPrinter(Sink):
    def __init__(self) -> None:
        self._output = Output(STDERR)

    def log(self, batch: pa.RecordBatch) -> None:
        from gpusonde.events.arrow import joined
        from gpusonde.events.log import log_lines

        self._output.write(joined(log_lines(batch)))
