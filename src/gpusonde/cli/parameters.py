"""Options that several commands share."""

from collections.abc import Callable

import click

from gpusonde.events.checks import FINDINGS, parse_findings
from gpusonde.events.log_filter import parse_log_filter
from gpusonde.passes.filters import parse_box
from gpusonde.text import parse_size


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """An option read by a function whose ValueError says what is wrong."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


BOX = Parsed("X[,Y[,Z]]", parse_box)
LOG_FILTER = Parsed("FILTER", parse_log_filter)

no_prefix_option = click.option(
    "--no-prefix", is_flag=True, help="Print message text alone, with no file or id."
)
only_option = click.option(
    "--only",
    type=BOX,
    help="Keep these global invocations or pixels. Each part is N, A..B or empty for any.",
)
summary_option = click.option(
    "--summary",
    is_flag=True,
    help="In place of the messages, give each argument's count, min, max, mean and NaNs.",
)
sort_option = click.option(
    "--sort", is_flag=True, help="Order messages by invocation, so that runs can be diffed."
)
fail_on_option = click.option(
    "--fail-on",
    type=Parsed("FINDINGS", parse_findings),
    multiple=True,
    help=f"Exit with 1 on any of these, separated by commas: {', '.join(FINDINGS)}.",
)
max_memory_option = click.option(
    "--max-memory",
    type=Parsed("SIZE", parse_size),
    help="Exit with 1 if a row of any device's memory table peaks above this.",
)
