from pathlib import Path

import click

from gpusonde.cli.destination import Destination, file_options
from gpusonde.cli.reading import open_traces, progress_bar, traces_argument
from gpusonde.report.html.page import page


@click.command()
@traces_argument
@file_options("PAGE.html")
def report(traces: tuple[Path, ...], output: Path, force: bool) -> None:
    """Write saved traces as one web page that works offline.

    It has the findings, printed values as pictures, memory over time, and the log.

    \b
    Example:
      gpusonde report run.trace -o page.html
    """
    readers = open_traces(traces)
    # The messages are read for their summary, their range and their pictures.
    with (
        Destination(None, output, force).open() as stream,
        progress_bar(readers, "messages", hidden=False, passes=3),
    ):
        stream.write(page(readers))
