"""Options that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from gpusonde.cli.bundles import Decorator, bundled, stacked
from gpusonde.errors import Error
from gpusonde.events.checks import FINDING_NAMES, FINDINGS, Checks, parse_findings
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log_filter import (
    FILTER_VARIABLE,
    LLVM_FILTER_VARIABLE,
    LogFilter,
    parse_log_filter,
)
from gpusonde.report.console import say
from gpusonde.request.table import OPTIONS, Option, flag
from gpusonde.text import parse_size


def parsed_by(parse: Callable[[Any], object], default: object = None) -> Callable[..., object]:
    """Returns the callback of an option whose parser's ValueError says what is wrong."""

    def callback(_context: click.Context, _option: click.Parameter, given: object) -> object:
        try:
            return default if given in (None, ()) else parse(given)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


class TableOption(click.Option):
    """A row of the table of options, as a flag."""

    def __init__(self, declarations: Sequence[str], row: Option, **settings: Any) -> None:
        self.advice_if_repeated = row.advice_if_repeated
        settings.setdefault("help", row.help)
        if row.parse:
            settings["callback"] = parsed_by(row.parse, row.default)
            settings["shell_complete"] = completing(row.completions)
            settings.update(metavar=row.metavar, multiple=row.repeats)
        # With is_flag=False, click would let the value be left out.
        super().__init__(declarations, is_flag=None if row.parse else True, **settings)


def table_option(name: str, parameter: str = "") -> Decorator:
    return click.option(flag(name), parameter or name, cls=TableOption, row=OPTIONS[name])


def completing(words: Sequence[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _context, _option, begun: [each for each in words if each.startswith(begun)]


no_prefix_option = click.option(
    "--no-prefix", is_flag=True, help="Print message text alone, with no file or id."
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
    metavar="FINDINGS",
    callback=parsed_by(parse_findings, frozenset()),
    multiple=True,
    shell_complete=completing(FINDING_NAMES),
    help=f"Exit with 1 on any of these, separated by commas: {', '.join(FINDINGS)}; or all, "
    "which is every check of shaders.",
)
max_memory_option = click.option(
    "--max-memory",
    metavar="SIZE",
    callback=parsed_by(parse_size),
    help="Exit with 1 if a row of any device's memory table peaks above this.",
)
allow_incomplete_option = click.option(
    "--allow-incomplete",
    is_flag=True,
    help="Accept a check that could not see everything. Otherwise that exits with 125.",
)
no_messages_option = click.option(
    "--no-messages", is_flag=True, help="Print no messages. -o still saves them."
)
quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    help="Print no advice and no memory table. Losses, faults and scopes are still reported.",
)
elf_option = click.option(
    "--elf",
    type=click.Path(path_type=Path, readable=False),
    metavar="FIRMWARE",
    help="Decode the frames of the firmware that was linked as this file.",
)
_output_option = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="TRACE",
    help="Save messages, memory events and the log in this folder. {rank} stands for the MPI rank.",
)
_force_option = click.option("--force", is_flag=True, help="Let -o replace an earlier trace.")

command_argument = click.argument(
    "command",
    nargs=-1,
    required=True,
    metavar="-- PROGRAM [ARGS]...",
    shell_complete=lambda _context, _parameter, begun: [CompletionItem(begun, type="file")],
)

trace_options = stacked(_output_option, _force_option)
all_table_options = stacked(*map(table_option, OPTIONS))
kernel_option, frame_option = table_option("kernel", "kernels"), table_option("frame", "frames")
as_launch_filter = bundled("wanted", LaunchFilter)
launch_filter_options = stacked(
    kernel_option, table_option("launch", "launches"), frame_option, as_launch_filter
)
as_checks = bundled("checks", Checks)
check_options = stacked(fail_on_option, max_memory_option, allow_incomplete_option, as_checks)


def chosen_log(option: LogFilter | None) -> LogFilter | None:
    """The option, or else what the environment asks for."""
    if option is not None:
        return option
    for variable in (FILTER_VARIABLE, LLVM_FILTER_VARIABLE):
        if text := os.environ.get(variable, "").strip():
            try:
                log = parse_log_filter(text)
            except ValueError as error:
                if variable == FILTER_VARIABLE:
                    raise Error(f"{variable}: {error}") from error
                # This one is the program's, so it must not keep the program from running.
                say(f"{variable} is ignored: {error}")
                return None
            return log if log or variable == FILTER_VARIABLE else None
    return None
