"""How `messages` and `decode` show what they have read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO, NamedTuple

import click
import pyarrow as pa

from gpusonde.analysis.excerpts import Excerpts
from gpusonde.analysis.launches.sieve import LaunchSieve
from gpusonde.analysis.message_table import MESSAGE_SCHEMA, DispatchLabels, message_table
from gpusonde.analysis.queries import MessageQuery, require_sites
from gpusonde.analysis.sorting import sort_messages
from gpusonde.analysis.summary import Summary
from gpusonde.cli import parameters
from gpusonde.cli.bundles import bundled, stacked
from gpusonde.cli.destination import Destination, output_options
from gpusonde.events.messages import Messages
from gpusonde.events.sites import Site
from gpusonde.passes.filters import Box
from gpusonde.report.console import say
from gpusonde.report.excerpts import site_excerpts
from gpusonde.report.formats import write_table
from gpusonde.report.ranks import TOTAL_HEADING
from gpusonde.report.summary import summary_text
from gpusonde.report.text_table import terminal_width
from gpusonde.text import counted, utf8


class Source(NamedTuple):
    sites: Sequence[Site]
    batches: Iterable[Messages]
    labels: Callable[[], DispatchLabels] = DispatchLabels
    rank: int | None = None
    heading: str = ""
    shows_origins: bool = False
    sieve: LaunchSieve | None = None
    excerpts: Excerpts | None = None
    # The sites that found something, as the run's closing lines had them: the origin first.
    findings: Sequence[Site] = ()
    # Rows for those of them that have no message. Text leaves them to the closing lines.
    unshown: Iterable[Messages] = ()


@dataclass
class MessageView:
    sites: Sequence[str]
    only: Box
    text: str
    summary: bool
    sort: bool
    no_prefix: bool
    destination: Destination

    def show(
        self, sources: Sequence[Source], progress: Callable[[bool], AbstractContextManager[None]]
    ) -> None:
        """`progress` is told whether to hide."""
        self._shown = 0
        require_sites(self.sites, [site for source in sources for site in source.sites])
        destination = self.destination
        self._by_rank = len(sources) > 1 and any(each.rank is not None for each in sources)
        with destination.open() as stream:
            if self.summary:
                with progress(False):
                    own, total = self._summaries(sources)
                self._write_summaries(sources, own, total, stream)
            elif destination.format == "text":
                with progress(destination.is_terminal):
                    for source in sources:
                        if self._by_rank:
                            stream.write(utf8(source.heading))
                        for batch in self._batches(source):
                            stream.writelines(batch.lines(prefix=not self.no_prefix))
            else:
                with progress(destination.is_terminal):
                    parts = [(each.rank, self._tables(each)) for each in sources]
                    write_table(destination.format, MESSAGE_SCHEMA, parts, stream)
        sieves = [source.sieve for source in sources if source.sieve]
        if not self._shown and (self.sites or self.only or self.text or sieves):
            say("no message passes the filters")
        if undecided := sum(each.undecided for each in sieves):
            say(
                f"kept {counted(undecided, 'message')} that may not pass the filters: "
                "the exact kernel, launch or frame is not known"
            )

    def _summaries(self, sources: Sequence[Source]) -> tuple[list[Summary], Summary]:
        """A summary of each source, which is empty unless they are ranks, and one of them all."""
        own, total = [Summary() for _ in sources], Summary()
        for source, summary in zip(sources, own, strict=True):
            for batch in self._batches(source):
                total.messages(batch)
                if self._by_rank:
                    summary.messages(batch)
        return own, total

    def _write_summaries(
        self, sources: Sequence[Source], own: Sequence[Summary], total: Summary, stream: BinaryIO
    ) -> None:
        by_source = zip(sources, own, strict=True)
        if self.destination.format != "text":
            table = total.table()
            parts = [
                (source.rank, [each.table()] if self._by_rank else []) for source, each in by_source
            ]
            write_table(self.destination.format, table.schema, [*parts, (None, [table])], stream)
            return
        width = terminal_width(stream.fileno())
        if self._by_rank:
            for source, summary in by_source:
                stream.write(utf8(source.heading) + summary_text(summary, width) + b"\n")
            stream.write(utf8(TOTAL_HEADING))
        stream.write(summary_text(total, width))
        self._write_code(sources, total, stream)

    def _write_code(self, sources: Sequence[Source], summary: Summary, stream: BinaryIO) -> None:
        shown: set[Site] = set()
        for source in sources:
            if source.excerpts is None:
                continue
            in_order = dict.fromkeys([*source.findings, *source.sites])
            sites = [each for each in in_order if each in summary.counts and each not in shown]
            shown.update(sites)
            for text in site_excerpts(sites, source.excerpts):
                stream.write(f"\n{text}".encode())
            for obstacle in source.excerpts.obstacles:
                say(obstacle)

    def _batches(self, source: Source) -> Iterator[Messages]:
        query = MessageQuery(self.sites, self.only, self.text, source.sieve)
        batches = query.apply(source.batches, source.sites)
        if source.shows_origins:
            batches = map(_with_origins_shown, batches)
        if self.sort and not self.summary:
            batches = sort_messages(batches)
        for batch in batches:
            self._shown += len(batch)
            yield batch

    def _tables(self, source: Source) -> Iterator[pa.RecordBatch]:
        labels, unshown = source.labels(), source._replace(batches=source.unshown)
        for batch in chain(self._batches(source), self._batches(unshown)):
            yield message_table(batch, labels)


def _with_origins_shown(batch: Messages) -> Messages:
    origins = batch.origins and replace(batch.origins, is_shown_for_prints=True)
    return replace(batch, origins=origins)


message_options = stacked(
    click.option(
        "--site",
        "sites",
        multiple=True,
        metavar="FILE[:LINE]",
        help="Keep this site, or all of this file's or shader's. May be repeated.",
    ),
    parameters.table_option("only"),
    click.option("--text", default="", help="Keep messages that contain this text."),
    parameters.summary_option,
    parameters.sort_option,
    parameters.no_prefix_option,
    output_options,
    bundled("view", MessageView),
)
