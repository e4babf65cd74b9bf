"""How `messages` and `decode` show what they have read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import click

from gpusonde.cli import parameters
from gpusonde.cli.reading import Destination, output_options
from gpusonde.events.messages import Messages
from gpusonde.passes.filters import Box
from gpusonde.passes.sites import Site
from gpusonde.report.console import say
from gpusonde.report.formats import write_table
from gpusonde.report.message_table import MESSAGE_SCHEMA, DispatchLabels, message_table
from gpusonde.report.queries import MessageQuery, require_sites
from gpusonde.report.sorting import sort_messages
from gpusonde.report.summary import Summary

_Command = TypeVar("_Command", bound=Callable[..., Any])


class Source(NamedTuple):
    sites: Sequence[Site]
    batches: Iterable[Messages]
    labels: Callable[[], DispatchLabels] = DispatchLabels


def message_options(command: _Command) -> _Command:
    """The options that `MessageView` takes."""
    for option in (
        output_options,
        parameters.no_prefix_option,
        parameters.sort_option,
        parameters.summary_option,
        click.option("--text", default="", help="Keep messages that contain this text."),
        parameters.only_option,
        click.option(
            "--site",
            "sites",
            multiple=True,
            metavar="FILE[:LINE]",
            help="Keep this site, or all of this file's or shader's. May be repeated.",
        ),
    ):
        command = option(command)
    return command


@dataclass
class MessageView:
    sites: Sequence[str]
    only: Box | None
    text: str
    summary: bool
    sort: bool
    no_prefix: bool
    format_name: str | None
    output: Any
    force: bool

    def show(
        self, sources: Sequence[Source], progress: Callable[[bool], AbstractContextManager[None]]
    ) -> int:
        """Returns how many messages there were to show. `progress` is told whether to hide."""
        self._shown = 0
        require_sites(self.sites, [site for source in sources for site in source.sites])
        destination = Destination(self.format_name, self.output, self.force)
        with destination.open() as stream:
            if self.summary:
                summary = Summary()
                with progress(False):
                    for source in sources:
                        for batch in self._batches(source):
                            summary.messages(batch)
                if destination.format == "text":
                    stream.write(summary.text())
                else:
                    table = summary.table()
                    write_table(destination.format, table.schema, [table], stream)
            elif destination.format == "text":
                with progress(destination.is_terminal):
                    for source in sources:
                        for batch in self._batches(source):
                            stream.writelines(batch.lines(prefix=not self.no_prefix))
            else:
                with progress(destination.is_terminal):
                    write_table(destination.format, MESSAGE_SCHEMA, self._tables(sources), stream)
        if not self._shown and (self.sites or self.only or self.text):
            say("no message passes the filters")
        return self._shown

    def _batches(self, source: Source) -> Iterator[Messages]:
        query = MessageQuery(self.sites, self.only or (), self.text)
        batches = query.apply(source.batches, source.sites)
        for batch in sort_messages(batches) if self.sort and not self.summary else batches:
            self._shown += len(batch)
            yield batch

    def _tables(self, sources: Sequence[Source]) -> Iterator[Any]:
        for source in sources:
            labels = source.labels()
            yield from (message_table(batch, labels) for batch in self._batches(source))
