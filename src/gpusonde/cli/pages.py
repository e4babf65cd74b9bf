"""What the commands that write a page share."""

from collections.abc import Sequence
from typing import BinaryIO

import click

from gpusonde.cli.parameters import parsed_by
from gpusonde.cli.reading import progress_bar
from gpusonde.report.console import say
from gpusonde.report.html.budget import DEFAULT_SIZE, parse_page_size
from gpusonde.report.html.difference import DifferenceView
from gpusonde.report.html.page import page
from gpusonde.text import readable_size, size_option
from gpusonde.trace.reader import TraceReader

max_size_option = click.option(
    "--max-size",
    metavar="SIZE",
    callback=parsed_by(parse_page_size),
    default=size_option(DEFAULT_SIZE),
    show_default=True,
    help="The page's size budget. A larger page has more values exactly, and more of the log.",
)


def write_page(
    stream: BinaryIO,
    readers: Sequence[TraceReader],
    size: int,
    difference: DifferenceView | None = None,
) -> None:
    # The messages are read for their summary, their range and their pictures.
    with progress_bar(readers, "messages", hidden=False, passes=3):
        data = page(readers, size, difference)
    stream.write(data)
    if len(data) > size:
        say(
            f"the page has {readable_size(len(data))}, over its budget of {readable_size(size)}, "
            "since it leaves out no finding and no extreme"
        )
