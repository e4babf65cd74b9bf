from pathlib import Path

import click

from gpusonde.cli.destination import Destination, file_options
from gpusonde.cli.pages import max_size_option, write_page
from gpusonde.cli.reading import open_traces, traces_argument


@click.command()
@traces_argument
@file_options("PAGE.html")
@max_size_option
def report(traces: tuple[Path, ...], destination: Destination, max_size: int) -> None:
    """Write saved traces as one web page that works offline.

    It has the verdicts, each finding in its code, printed values as pictures, the kernels, and a
    timeline of launches, memory and the log. Several traces are compared in one table.

    \b
    Example:
      gpusonde report run.trace -o page.html
    """
    readers = open_traces(traces)
    with destination.open() as stream:
        write_page(stream, readers, max_size)
