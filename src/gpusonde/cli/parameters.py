"""Options that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from gpusonde.collector.observing import TraceRequest
from gpusonde.errors import Error
from gpusonde.events.checks import FINDINGS, Checks, parse_findings
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log_filter import (
    FILTER_VARIABLE,
    LLVM_FILTER_VARIABLE,
    LogFilter,
    parse_log_filter,
)
from gpusonde.passes.filters import parse_box, parse_span
from gpusonde.report.console import say
from gpusonde.text import parse_size
from gpusonde.trace.inputs import protect_inputs
from gpusonde.trace.ranks import with_rank

_Command = TypeVar("_Command", bound=Callable[..., Any])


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


def joined_log_filter(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> object:
    """The callback of an option whose repeats add up to one filter."""
    if not texts:
        return None
    return Parsed("FILTER", parse_log_filter).convert(",".join(texts), option, context)


BOX = Parsed("X[,Y[,Z]]", parse_box)

kernel_option = click.option(
    "--kernel",
    "kernels",
    multiple=True,
    metavar="GLOB",
    help="Keep the kernels that have a name like this, or with '!GLOB' leave them out. May be "
    "repeated.",
)
launch_option = click.option(
    "--launch",
    "launches",
    type=Parsed("A..B", parse_span),
    help="Keep these launches, which count from 1 in each process. Also N, A.. or ..B.",
)
frame_option = click.option(
    "--frame",
    "frames",
    type=Parsed("A..B", parse_span),
    help="Keep these frames. Frame 1 is all that is submitted before the first present.",
)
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
    shell_complete=lambda _context, _parameter, begun: [e for e in FINDINGS if e.startswith(begun)],
    help=f"Exit with 1 on any of these, separated by commas: {', '.join(FINDINGS)}.",
)
max_memory_option = click.option(
    "--max-memory",
    type=Parsed("SIZE", parse_size),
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
log_option = click.option(
    "--log",
    metavar="FILTER",
    multiple=True,
    callback=joined_log_filter,
    help=f"Print the runtime log: all, or types such as Alloc,Kernel:2,-Sync. May be repeated. "
    f"[default: ${FILTER_VARIABLE}, or else ${LLVM_FILTER_VARIABLE}]",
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


def trace_options(command: _Command) -> _Command:
    return _output_option(_force_option(command))


def trace_request(
    output: Path | None,
    command: Sequence[str],
    force: bool,
    inputs: Sequence[str | Path | None],
    keeps_shaders: bool = True,
) -> TraceRequest | None:
    if not output:
        return None
    protect_inputs(with_rank(output), [*command, *inputs])
    return TraceRequest(with_rank(output), command, force, keeps_shaders)


def launch_filter_options(command: _Command) -> _Command:
    """The fields of a `LaunchFilter`."""
    return kernel_option(launch_option(frame_option(command)))


def dump_options(command: _Command) -> _Command:
    dump = click.option(
        "--dump",
        is_flag=True,
        help="Save every value that the launches of --launch, --kernel or --frame store.",
    )
    dump_loads = click.option(
        "--dump-loads", is_flag=True, help="Do as --dump does, and save what they read too."
    )
    return dump(dump_loads(command))


def require_launches_to_dump(dumps: bool, wanted: LaunchFilter) -> None:
    if dumps and not wanted:
        raise click.UsageError("--dump needs --launch, --kernel or --frame, since it saves so much")


def check_options(command: _Command) -> _Command:
    return fail_on_option(max_memory_option(allow_incomplete_option(command)))


def chosen_checks(
    fail_on: Sequence[frozenset[str]], max_memory: int | None, allow_incomplete: bool
) -> Checks:
    return Checks(frozenset().union(*fail_on), max_memory, allow_incomplete)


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
