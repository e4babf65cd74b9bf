import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gpusonde.cli import parameters
from gpusonde.cli.bundles import bundled
from gpusonde.cli.grouped_help import GroupedCommand
from gpusonde.cli.live_run import Ending, LiveRun, Views, trace_request
from gpusonde.cli.sources import program_source, simulator_source
from gpusonde.cli.suppressing import write_suppressions_option
from gpusonde.events.checks import Checks
from gpusonde.events.log_filter import EVERYTHING
from gpusonde.request.reading import make_options
from gpusonde.request.table import OPTIONS, Group, flag
from gpusonde.runtimes.firmware.renode_command import is_renode

_FOR_SHADERS = {
    "sync",
    "sort",
    "write_suppressions",
    *(name for name, each in OPTIONS.items() if each.is_for_shaders),
}
# The options below are the command's own: the API saves a run, and neither prints nor judges it.
_GROUPS = {
    **dict.fromkeys(("output", "force"), Group.SAVE),
    **dict.fromkeys(
        ("fail_on", "max_memory", "allow_incomplete", "write_suppressions"), Group.FAIL
    ),
    **dict.fromkeys(("summary", "sort", "sync", "no_prefix"), Group.PRINT),
    **dict.fromkeys(("no_messages", "no_memory", "quiet"), Group.PRINT),
}


@click.command(
    cls=GroupedCommand, groups=_GROUPS, context_settings={"allow_interspersed_args": False}
)
@parameters.trace_options
@parameters.check_options
@parameters.summary_option
@parameters.sort_option
@click.option(
    "--sync",
    is_flag=True,
    help="Hold the program at each wait until its messages are written, so that they "
    "interleave correctly with its own prints.",
)
@parameters.no_prefix_option
@parameters.no_messages_option
@click.option("--no-memory", is_flag=True, help="Keep no memory statistics.")
@parameters.quiet_option
@parameters.all_table_options
@write_suppressions_option
@parameters.elf_option
@parameters.command_argument
@bundled("views", Views)
def run(
    command: tuple[str, ...],
    views: Views,
    sync: bool,
    elf: Path | None,
    output: Path | None,
    force: bool,
    checks: Checks,
    write_suppressions: Path | None,
    **values: Any,
) -> int:
    """Run a program, and show its shaders' bugs, their prints and its memory use.

    Messages go to stdout; the log, the memory table and notices go to stderr. The exit status is
    the program's.

    \b
    Examples:
      gpusonde run --trap-nan -- ./app
      gpusonde run --only 0..3 -- ./app
      gpusonde run --watch blur.comp:14 -- ./app
      gpusonde run --digest -o good.trace -- ./app
      gpusonde run --elf fw.elf -- qemu-system-riscv32 -M virt -nographic -bios fw.elf
      gpusonde run --elf fw.elf -- renode --disable-gui --console board.resc
    """
    if views.no_memory and checks.need_memory:
        raise click.UsageError("--fail-on leak and --max-memory need what --no-memory turns off")
    if sync and (views.sort or views.summary):
        raise click.UsageError("--sync is for live messages, which --sort and --summary hold back")
    log = values["log"] = parameters.chosen_log(values["log"])
    try:
        options = make_options(
            values,
            flag,
            checks=checks,
            is_saved=bool(output),
            shows_messages=views.summary or not views.no_messages,
            memory=not views.no_memory,
            sync=sync,
        )
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    inputs = [elf, *values["suppress"], *(each.file for each in options.replacements)]
    request = trace_request(output, command, force, inputs, not values["no_shaders"])
    live = LiveRun(views, checks, request, shows_log=bool(log))
    if elf or is_renode(command):
        _refuse_shader_options(checks, "--elf" if elf else "Renode")
        selection = options.selection
        if output and log is None:
            # Firmware has already paid for every line that it sends.
            selection = replace(selection, log=EVERYTHING)
        source = simulator_source(command, elf, selection, live.is_unread)
    else:
        source = program_source(command, options, live.is_unread)
    ending = Ending(
        command, options.inspection.suppressions, write_suppressions, bool(options.replacements)
    )
    status, own_status = live.run(source, options.plan(os.environ), ending)
    return status or own_status


def _refuse_shader_options(checks: Checks, cause: str) -> None:
    context = click.get_current_context()
    given = [f"--fail-on {each}" for each in checks.of_shaders]
    given += [
        each.opts[0]
        for each in context.command.params
        if each.name in _FOR_SHADERS
        and context.get_parameter_source(each.name) is ParameterSource.COMMANDLINE
    ]
    if given:
        raise click.UsageError(f"{min(given)} is for shaders, and does not go with {cause}")
