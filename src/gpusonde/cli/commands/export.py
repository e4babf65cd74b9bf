from pathlib import Path

import click

from gpusonde.cli.destination import Destination, file_options
from gpusonde.cli.reading import open_traces, progress_bar, traces_argument
from gpusonde.errors import Error


@click.command()
@traces_argument
@file_options("RUN.pftrace")
def export(traces: tuple[Path, ...], destination: Destination) -> None:
    """Write saved traces as a timeline for Perfetto.

    It has calls, frames and labels as slices, and memory as counters. After run --timing, each
    queue has a track of its launches, with what each bound if the run had a check or --digest. For
    tables, give -o to messages, memory, log or kernels.

    \b
    Example:
      gpusonde export run.trace -o run.pftrace
    """
    try:
        from gpusonde.report.perfetto import write_timeline
    except ImportError as error:
        raise Error(f"export needs Perfetto's library ({error}); pip install perfetto") from error
    if destination.format != "text":
        raise click.UsageError(
            f"export writes no {destination.format}; kernels, messages, memory and log do"
        )
    readers = open_traces(traces)
    with destination.open() as stream, progress_bar(readers, "log", hidden=False):
        if not write_timeline(readers, stream):
            raise Error("there is no log and no memory event to put on a timeline")
