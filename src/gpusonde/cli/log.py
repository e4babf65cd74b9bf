from collections.abc import Iterator
from pathlib import Path

import click
import pyarrow as pa

from gpusonde.cli.parameters import LOG_FILTER
from gpusonde.cli.reading import (
    Destination,
    open_traces,
    output_options,
    progress_bar,
    traces_argument,
)
from gpusonde.events.arrow import joined
from gpusonde.events.log import LOG_SCHEMA, log_lines
from gpusonde.events.log_filter import MAX_LEVEL, LogFilter
from gpusonde.report.console import say
from gpusonde.report.formats import write_table
from gpusonde.report.queries import filter_log, timed_lines


@click.command()
@traces_argument
@click.option(
    "--type",
    "--log",
    "types",
    type=LOG_FILTER,
    default=str(MAX_LEVEL),
    help="Keep these types and levels, written as for run --log. [default: all that was saved]",
)
@click.option("--text", default="", help="Keep events that contain this text.")
@click.option("--times", is_flag=True, help="Begin each line with its UTC time and its thread.")
@output_options
def log(
    traces: tuple[Path, ...],
    types: LogFilter,
    text: str,
    times: bool,
    format_name: str | None,
    output: Path | None,
    force: bool,
) -> None:
    """Show or export the runtime log in saved traces.

    \b
    Example:
      gpusonde log run.trace --type Kernel,Sync --times
    """
    readers, destination = open_traces(traces), Destination(format_name, output, force)
    shown = 0

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal shown
        for reader in readers:
            for batch in reader.batches("log"):
                kept = filter_log(batch, types, text)
                shown += len(kept)
                yield kept

    with destination.open() as stream, progress_bar(readers, "log", destination.is_terminal):
        if destination.format == "text":
            stream.writelines(map(joined, map(timed_lines if times else log_lines, batches())))
        else:
            write_table(destination.format, LOG_SCHEMA, batches(), stream)
    if not shown:
        say("no event passes the filters; a trace has level 1 of each type, or what --log chose")
