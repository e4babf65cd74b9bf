import os
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from gpusonde.cli import parameters
from gpusonde.cli.grouped_help import GroupedCommand
from gpusonde.cli.live_run import LiveRun, Views
from gpusonde.cli.parameters import BOX, Parsed
from gpusonde.collector.observing import Source
from gpusonde.collector.options import Options, parse_replacement, parse_ring_size, ring_size_option
from gpusonde.events.checks import LEAK, Checks
from gpusonde.events.launch_filter import LaunchFilter, Span
from gpusonde.events.log_filter import (
    EVERYTHING,
    SAVED_BY_DEFAULT,
    LogFilter,
)
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import CHECK_KINDS, LOOPS, SiteKind
from gpusonde.passes.filters import MAX_LIMIT, Box, Filters
from gpusonde.passes.inspection import (
    DEFAULT_LOOP_LIMIT,
    MAX_LOOP_LIMIT,
    Inspection,
    Watch,
    choose_traps,
    parse_check_kinds,
    parse_watch,
)
from gpusonde.passes.watches.condition import Condition, parse_condition
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware.renode_command import is_renode
from gpusonde.runtimes.registry import require_linux, require_probes
from gpusonde.wire.ring import DEFAULT_SLOTS

if TYPE_CHECKING:
    from gpusonde.collector.shaders.replacement import Replacement

_FOR_SHADERS = {"only", "group", "limit", "ring_size", "sync", "dispatch_ids", "watches", "sort"}
_FOR_SHADERS |= {"trap_nan", "trap_inf", "trap_outputs", "timing", "kernels", "launches", "frames"}
_FOR_SHADERS |= {"replacements", "check_kinds", "loop_limit", "digest", "dump", "dump_loads"}
_HELP_GROUPS = {
    "Find a bug": "--trap-nan --trap-inf --trap-outputs --check --loop-limit",
    "Look inside a shader": "--watch --when --replace",
    "Compare runs, or time one": "--digest --dump --dump-loads --timing",
    "Narrow it down": "--kernel --launch --frame --only --group --limit",
    "Save the run": "--output --force --no-shaders",
    "Fail a build": "--fail-on --max-memory --allow-incomplete",
    "Choose what is printed": "--summary --sort --sync --dispatch-ids --no-prefix --no-messages "
    "--no-memory --log --quiet",
}


@click.command(
    cls=GroupedCommand, groups=_HELP_GROUPS, context_settings={"allow_interspersed_args": False}
)
@parameters.no_prefix_option
@parameters.only_option
@click.option("--group", type=BOX, help="Keep these workgroups, written as for --only.")
@parameters.launch_filter_options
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
    help="Show which launch made each message. This puts a barrier before every "
    "dispatch, which can hide one that the program is missing.",
)
@click.option(
    "--watch",
    "watches",
    type=Parsed("PLACE[:a,b]", parse_watch),
    multiple=True,
    help="Print the values at this place, or the variables named. It is FILE:LINE, "
    "SHADER#INSTRUCTION, SHADER.glsl:LINE of the decompiled text, or a kernel, for all that it "
    "stores. May be repeated.",
)
@click.option(
    "--when",
    "conditions",
    type=Parsed("EXPR", parse_condition),
    multiple=True,
    help="Let watches print only where this holds, such as 'i == 7 && x > 1e4'.",
)
@click.option(
    "--replace",
    "replacements",
    type=Parsed("NAME=FILE", parse_replacement),
    multiple=True,
    help="Run this GLSL or .spv file in place of the shader with this id, debug name, source file "
    "or kernel name. May be repeated.",
)
@click.option("--trap-nan", is_flag=True, help="Report each operation that makes a NaN.")
@click.option("--trap-inf", is_flag=True, help="Report each operation that makes an infinity.")
@click.option(
    "--trap-outputs",
    is_flag=True,
    help="Trap only values that leave the shader, which changes its arithmetic least.",
)
@click.option(
    "--check",
    "check_kinds",
    type=Parsed("CHECKS", parse_check_kinds),
    multiple=True,
    shell_complete=lambda _context, _parameter, begun: [
        each for each in (*CHECK_KINDS, "all") if each.startswith(begun)
    ],
    help=f"Report these bugs of shaders, separated by commas: {', '.join(CHECK_KINDS)}; or all.",
)
@click.option(
    "--loop-limit",
    type=click.IntRange(1, MAX_LOOP_LIMIT),
    metavar="N",
    help=f"Report a loop that goes past N turns. It turns --check loops on. "
    f"[default: {DEFAULT_LOOP_LIMIT}]",
)
@click.option(
    "--digest",
    is_flag=True,
    help="Save a summary of what each launch stores in each buffer or image, for gpusonde diff.",
)
@parameters.dump_options
@click.option(
    "--timing",
    is_flag=True,
    help="Measure each launch on the device, and end with a table of the time by kernel.",
)
@parameters.elf_option
@parameters.summary_option
@parameters.sort_option
@parameters.no_messages_option
@click.option("--no-memory", is_flag=True, help="Keep no memory statistics.")
@parameters.log_option
@parameters.trace_options
@click.option(
    "--no-shaders",
    is_flag=True,
    help="Keep the program's shaders and their source out of the trace, so that it can be shared.",
)
@parameters.check_options
@parameters.quiet_option
@click.argument(
    "command",
    nargs=-1,
    required=True,
    metavar="-- PROGRAM [ARGS]...",
    shell_complete=lambda _context, _parameter, begun: [CompletionItem(begun, type="file")],
)
def run(
    command: tuple[str, ...],
    no_prefix: bool,
    only: Box | None,
    group: Box | None,
    kernels: tuple[str, ...],
    launches: Span | None,
    frames: Span | None,
    limit: int | None,
    ring_size: int,
    sync: bool,
    dispatch_ids: bool,
    watches: tuple[Watch, ...],
    conditions: tuple[Condition, ...],
    replacements: tuple[tuple[str, str], ...],
    trap_nan: bool,
    trap_inf: bool,
    trap_outputs: bool,
    check_kinds: tuple[tuple[SiteKind, ...], ...],
    loop_limit: int | None,
    digest: bool,
    dump: bool,
    dump_loads: bool,
    timing: bool,
    elf: Path | None,
    summary: bool,
    sort: bool,
    no_messages: bool,
    no_memory: bool,
    log: LogFilter | None,
    output: Path | None,
    force: bool,
    no_shaders: bool,
    fail_on: tuple[frozenset[str], ...],
    max_memory: int | None,
    allow_incomplete: bool,
    quiet: bool,
) -> int:
    """Run a program, and show its shaders' bugs, their prints and its memory use.

    Messages go to stdout; the log, the memory table and notices go to stderr. The exit status is
    the program's.

    \b
    Examples:
      gpusonde run --trap-nan -- ./app
      gpusonde run --only 0..3 -- ./app
      gpusonde run --check all -- ./app
      gpusonde run --digest -o good.trace -- ./app
      gpusonde run --elf fw.elf -- qemu-system-riscv32 -M virt -nographic -bios fw.elf
      gpusonde run --elf fw.elf -- renode --disable-gui --console board.resc
    """
    checks = parameters.chosen_checks(fail_on, max_memory, allow_incomplete)
    if no_memory and checks.need_memory:
        raise click.UsageError("--fail-on leak and --max-memory need what --no-memory turns off")
    if sync and (sort or summary):
        raise click.UsageError("--sync is for live messages, which --sort and --summary hold back")
    if len(conditions) > 1:
        raise click.UsageError("one --when applies to every watch; join conditions with && or ||")
    when = conditions[0] if conditions else None
    if when and not watches:
        raise click.UsageError("--when is a condition for --watch, which is missing")
    dump = dump or dump_loads
    if (digest or dump) and not output:
        raise click.UsageError(f"--{'dump' if dump else 'digest'} saves to a trace; add -o TRACE")
    if dump and limit is not None:
        raise click.UsageError("--limit would leave holes in a dump; narrow it with --only")
    launch_filter = LaunchFilter(kernels, launches, frames)
    parameters.require_launches_to_dump(dump, launch_filter)
    log = parameters.chosen_log(log)
    is_firmware = bool(elf) or is_renode(command)
    # Firmware has already paid for every line that it sends.
    saved_log = EVERYTHING if is_firmware else SAVED_BY_DEFAULT
    unprinted_log = saved_log if output else LogFilter()
    # A check that could not fail would be worse than none.
    asked = [*checks.traps, *chain.from_iterable(check_kinds)]
    if loop_limit:
        asked.append(LOOPS)
    traps = choose_traps(trap_nan, trap_inf, trap_outputs, asked)
    ring_size_source = click.get_current_context().get_parameter_source("ring_size")
    options = Options(
        messages=not no_messages
        or bool(summary or output or timing or traps or checks.fail_on - {LEAK})
        or bool(kernels or launches or frames or dispatch_ids or watches),
        inspection=Inspection(
            tuple(dict.fromkeys(watches)),
            traps,
            trap_outputs,
            when,
            loop_limit or DEFAULT_LOOP_LIMIT,
            digests=digest or dump,
            dumps=dump,
            dumps_loads=dump_loads,
        ),
        replacements=tuple(_loaded(*each) for each in dict.fromkeys(replacements)),
        lists_shaders=bool(output),
        checks_shaders=bool(checks.of_shaders),
        is_checked=bool(checks or output),
        has_other_purpose=bool(log) or checks.need_memory,
        filters=Filters(only or (), group or (), limit),
        launch_filter=launch_filter,
        ring_slots=ring_size,
        is_ring_size_given=ring_size_source is not ParameterSource.DEFAULT,
        sync=sync,
        dispatch_ids=dispatch_ids,
        selection=EventSelection(
            log=unprinted_log if log is None else log,
            memory=not no_memory,
            memory_detail=bool(output) and not no_memory,
            launches=bool(output or timing),
            timing=timing,
        ),
    )
    views = Views(
        messages=not no_messages,
        prefix=not no_prefix,
        summary=summary,
        sort=sort,
        log=bool(log),
        memory=not no_memory,
        quiet=quiet,
        launch_filter=options.launch_filter,
    )
    inputs = [elf, *(file for _, file in replacements)]
    request = parameters.trace_request(output, command, force, inputs, not no_shaders)
    live = LiveRun(views, checks, request)
    if is_firmware:
        _refuse_shader_options(checks, "--elf" if elf else "Renode")
        source = _simulation(command, elf, options.selection, live.is_unread)
    else:
        source = _program(command, options, live.is_unread)
    status, own_status = live.run(source, options.plan(os.environ), bool(replacements))
    return status or own_status


def _loaded(name: str, file: str) -> "Replacement":
    # Slow to import.
    from gpusonde.collector.shaders.replacement import load_replacement

    return load_replacement(name, file)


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


# These import what only Linux has.
def _program(command: tuple[str, ...], options: Options, is_unread: Callable[[], bool]) -> Source:
    require_probes()
    from gpusonde.collector.program import starting_environment
    from gpusonde.collector.run import Wish, run_program

    def wish() -> Wish:
        return Wish.UNREAD if is_unread() else Wish.GO_ON

    return partial(run_program, command, starting_environment(), options, wish)


def _simulation(
    command: tuple[str, ...],
    elf: Path | None,
    selection: EventSelection,
    is_unread: Callable[[], bool],
) -> Source:
    require_linux()
    from gpusonde.collector.program import hold_signals

    hold_signals()
    from gpusonde.collector.firmware.renode import run_renode
    from gpusonde.collector.firmware.simulator import run_simulator
    from gpusonde.runtimes.firmware.decoder import FirmwareDecoder
    from gpusonde.runtimes.firmware.image import Image
    from gpusonde.runtimes.firmware.renode_decoder import RenodeDecoder
    from gpusonde.runtimes.firmware.text_log import TextLogDecoder

    image = Image(elf) if elf else None

    def simulate(sink: Sink) -> int:
        firmware: FirmwareDecoder | TextLogDecoder
        if image:
            firmware = FirmwareDecoder(image, selection, sink)
        else:
            firmware = TextLogDecoder("Renode's log", selection, sink)
        decoder = RenodeDecoder(firmware, sink, is_renode=is_renode(command))
        if is_renode(command):
            return run_renode(command, decoder, sink, is_unread)
        return run_simulator(command, decoder, sink, is_unread)

    return simulate
