import os
from pathlib import Path

import click

from gpusonde.cli import parameters
from gpusonde.cli.live_run import LiveRun, Views
from gpusonde.cli.parameters import BOX, LOG_FILTER, Parsed
from gpusonde.collector.options import Options, parse_ring_size, ring_size_option
from gpusonde.errors import Error
from gpusonde.events.checks import Checks
from gpusonde.events.log_filter import (
    FILTER_VARIABLE,
    LLVM_FILTER_VARIABLE,
    SAVED_BY_DEFAULT,
    LogFilter,
    parse_log_filter,
)
from gpusonde.passes.filters import MAX_LIMIT, Box, Filters
from gpusonde.passes.inspection import Inspection, Watch, choose_traps, parse_watch
from gpusonde.report.console import say
from gpusonde.runtimes.context import Interest
from gpusonde.wire.ring import DEFAULT_SLOTS


@click.command(context_settings={"allow_interspersed_args": False})
@parameters.no_prefix_option
@parameters.only_option
@click.option("--group", type=BOX, help="Keep these workgroups, written as for --only.")
@click.option(
    "--limit",
    type=click.IntRange(0, MAX_LIMIT),
    metavar="N",
    help="Keep the first N messages of each site.",
)
@click.option(
    "--ring-size",
    type=Parsed("SIZE", parse_ring_size),
    default=ring_size_option(DEFAULT_SLOTS),
    show_default=True,
    help="Room for unread messages on each device. A short message takes 32 bytes.",
)
@click.option(
    "--sync",
    is_flag=True,
    help="Hold the program at each wait until its messages are written, so that they "
    "interleave correctly with its own prints.",
)
@click.option(
    "--dispatch-ids",
    is_flag=True,
    help="Show which dispatch made each compute message. This puts a barrier before every "
    "dispatch, which can hide one that the program is missing.",
)
@click.option(
    "--watch",
    "watches",
    type=Parsed("FILE:LINE[:a,b]", parse_watch),
    multiple=True,
    help="Print what this shader line assigns, or the variables named. May be repeated.",
)
@click.option("--trap-nan", is_flag=True, help="Report each operation that makes a NaN.")
@click.option("--trap-inf", is_flag=True, help="Report each operation that makes an infinity.")
@click.option(
    "--trap-outputs",
    is_flag=True,
    help="Trap only values that leave the shader, which changes its arithmetic least.",
)
@parameters.summary_option
@parameters.sort_option
@click.option("--no-messages", is_flag=True, help="Print no messages. -o still saves them.")
@click.option("--no-memory", is_flag=True, help="Keep no memory statistics.")
@click.option(
    "--log",
    type=LOG_FILTER,
    help=f"Print the runtime log: all, or types such as Alloc,Kernel:2,-Sync. "
    f"[default: ${FILTER_VARIABLE}, or else ${LLVM_FILTER_VARIABLE}]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="TRACE",
    help="Save messages, memory events and the log in this folder. {rank} stands for the MPI rank.",
)
@click.option("--force", is_flag=True, help="Let -o replace an earlier trace.")
@parameters.fail_on_option
@parameters.max_memory_option
@click.option(
    "-q",
    "--quiet",
    is_flag=True,
    help="Print no advice and no memory table. Losses and faults are still reported.",
)
@click.argument("command", nargs=-1, required=True, metavar="-- PROGRAM [ARGS]...")
def run(
    command: tuple[str, ...],
    no_prefix: bool,
    only: Box | None,
    group: Box | None,
    limit: int | None,
    ring_size: int,
    sync: bool,
    dispatch_ids: bool,
    watches: tuple[Watch, ...],
    trap_nan: bool,
    trap_inf: bool,
    trap_outputs: bool,
    summary: bool,
    sort: bool,
    no_messages: bool,
    no_memory: bool,
    log: LogFilter | None,
    output: Path | None,
    force: bool,
    fail_on: tuple[frozenset[str], ...],
    max_memory: int | None,
    quiet: bool,
) -> int:
    """Run a program, and show its shaders' prints and its memory use.

    Messages go to stdout; the log, the memory table and notices go to stderr. The exit status is
    the program's.

    \b
    Example:
      gpusonde run --only 0..3 -- ./app
    """
    checks = Checks(frozenset().union(*fail_on), max_memory)
    if no_memory and checks.need_memory:
        raise click.UsageError("--fail-on leak and --max-memory need what --no-memory turns off")
    if sync and (sort or summary):
        raise click.UsageError("--sync is for live messages, which --sort and --summary hold back")
    log = _log_from_environment() if log is None else log
    saved_log = SAVED_BY_DEFAULT if output else LogFilter()
    # A check that could not fail would be worse than none.
    traps = choose_traps(
        trap_nan or "nan" in checks.fail_on, trap_inf or "inf" in checks.fail_on, trap_outputs
    )
    options = Options(
        messages=not no_messages or bool(summary or output or traps or checks.fail_on - {"leak"}),
        inspection=Inspection(tuple(dict.fromkeys(watches)), traps, trap_outputs),
        lists_shaders=bool(output),
        filters=Filters(only or (), group or (), limit),
        ring_slots=ring_size,
        sync=sync,
        dispatch_ids=dispatch_ids,
        interest=Interest(
            saved_log if log is None else log, not no_memory, bool(output) and not no_memory
        ),
    )
    views = Views(not no_messages, not no_prefix, summary, sort, bool(log), quiet)
    return LiveRun(command, options, views, checks, output, force).run()


def _log_from_environment() -> LogFilter | None:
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
