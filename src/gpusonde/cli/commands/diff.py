import json
from contextlib import ExitStack
from pathlib import Path

import click

from gpusonde.analysis.comparison.runs import compare
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.cli import parameters
from gpusonde.cli.comparing import STATUSES, tolerance_options
from gpusonde.cli.destination import Destination, force_option
from gpusonde.cli.pages import max_size_option, write_page
from gpusonde.cli.repeating import compared_repeats
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.report.comparison.next_commands import after_repeats, after_traces
from gpusonde.report.comparison.records import comparison_records
from gpusonde.report.comparison.text import comparison_text
from gpusonde.report.html.difference import DifferenceView
from gpusonde.request.table import dump_without_launches, flag
from gpusonde.text import utf8
from gpusonde.trace.inputs import protect_inputs
from gpusonde.trace.reader import TraceReader


@click.command()
@click.argument(
    "arguments", nargs=-1, type=click.Path(), metavar="A B | --repeat N -- PROGRAM [ARGS]..."
)
@tolerance_options
@click.option(
    "--format",
    "format_name",
    type=click.Choice(("text", "jsonl"), case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="PAGE.html",
    help="Also write a web page with both runs side by side, opened at the first difference.",
)
@force_option
@max_size_option
@click.option(
    "--repeat",
    type=click.IntRange(min=2),
    metavar="N",
    help="Run the program N times, and compare each run with the first. The options below are "
    "for those runs.",
)
@parameters.table_option("dump")
@parameters.table_option("dump_loads")
@parameters.launch_filter_options
def diff(
    arguments: tuple[str, ...],
    rtol: float | None,
    atol: float | None,
    format_name: str,
    output: Path | None,
    force: bool,
    max_size: int,
    repeat: int | None,
    dump: bool,
    dump_loads: bool,
    wanted: LaunchFilter,
) -> int:
    """Find the first launch where two runs part.

    A and B are traces of run --digest. The exit status is 0 if they are the same, 1 if they
    differ, and 125 if they cannot be compared or one is incomplete.

    \b
    Examples:
      gpusonde diff good.trace bad.trace -o page.html
      gpusonde diff --rtol 1e-4 this_gpu.trace that_gpu.trace
      gpusonde diff --rtol 2e-2 float32.trace float16.trace
      gpusonde diff --repeat 5 -- ./app
    """
    tolerance = Tolerance(rtol or 0, atol or 0)
    dumping = [name for name, is_on in (("--dump", dump), ("--dump-loads", dump_loads)) if is_on]
    if repeat:
        if not arguments:
            raise click.UsageError("--repeat needs a program; write it as --repeat 5 -- ./app")
        if dumping and not wanted:
            raise click.UsageError(dump_without_launches(flag))
    elif dumping or wanted:
        raise click.UsageError(
            "--dump, --kernel, --launch and --frame are for --repeat, or for gpusonde run"
        )
    elif len(arguments) != 2:
        raise click.UsageError("give two traces, or --repeat N and a program")
    if output and str(output) in ("-", "/dev/stdout"):
        raise click.UsageError("the comparison goes to stdout, so -o needs a file for the page")
    protect_inputs(output, arguments)
    with ExitStack() as stack:
        # First, so that a page that cannot be written costs no runs.
        stream = output and stack.enter_context(Destination(output, force).open())
        if repeat:
            repeats = compared_repeats(arguments, repeat, dumping, wanted, tolerance)
            result, heading = stack.enter_context(repeats)
            commands = after_repeats(result, repeat)
        else:
            first, second = (TraceReader(Path(each)) for each in arguments)
            result = compare(first, second, (str(first.folder), str(second.folder)), tolerance)
            heading, commands = "", after_traces(result)
        if stream:
            readers = [TraceReader(run.folder) for run in result.runs]
            write_page(stream, readers, max_size, DifferenceView(result, commands, heading))
    if format_name == "jsonl":
        text = "".join(f"{json.dumps(each)}\n" for each in comparison_records(result, commands))
    else:
        text = heading + comparison_text(result, commands)
    with Destination().open() as stream:
        stream.write(utf8(text))
    return STATUSES[result.state]
