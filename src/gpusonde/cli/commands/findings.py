import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from gpusonde.analysis.saved_run import SavedRun
from gpusonde.cli import parameters, suppressing
from gpusonde.cli.destination import Destination, file_options, format_option
from gpusonde.cli.reading import judge_traces, read_traces, traces_argument
from gpusonde.errors import Error
from gpusonde.events.checks import Checks
from gpusonde.report.console import say
from gpusonde.report.finding_records import json_lines
from gpusonde.report.ranks import heading
from gpusonde.report.sarif.log import sarif_log
from gpusonde.report.trace_findings import TraceFindings
from gpusonde.request.reading import suppressions_in
from gpusonde.request.suppressions import with_home
from gpusonde.text import utf8
from gpusonde.trace.inputs import protect_inputs

_FORMATS = ("text", "jsonl", "sarif")


@click.command()
@traces_argument
@parameters.fail_on_option
@parameters.allow_incomplete_option
@parameters.as_checks
@parameters.table_option("suppress")
@suppressing.write_suppressions_option
@click.option(
    "--hide-suppressed",
    is_flag=True,
    help="Leave out what is suppressed, for which GitHub would open alerts.",
)
@format_option(_FORMATS)
@file_options()
def findings(
    traces: tuple[Path, ...],
    checks: Checks,
    suppress: Sequence[str],
    write_suppressions: Path | None,
    hide_suppressed: bool,
    destination: Destination,
) -> int:
    """Show the findings in saved traces, or export them for CI.

    The exit status is 0, unless --fail-on is given.

    \b
    Examples:
      gpusonde findings run.trace
      gpusonde findings run.trace --suppress known.toml --fail-on all
      gpusonde findings run.trace -o gpusonde.sarif
    """
    _protect(destination.output, suppress, write_suppressions)
    suppressions = suppressions_in(suppress)
    runs = [SavedRun(reader, suppressions) for reader in read_traces(traces)]
    shown = [TraceFindings(run, checks, not hide_suppressed) for run in runs]
    with destination.open() as stream:
        stream.writelines(_formatted(shown, _format_of(destination)))
    for trace in shown:
        lead = f"{trace.run.reader.folder}: " if len(shown) > 1 else ""
        for _, text in trace.warnings:
            say(lead + text)
    if write_suppressions:
        suppressing.write_suppressions(write_suppressions, [each.record for each in shown])
    return judge_traces(runs, checks)


def _protect(output: Path | None, suppress: Sequence[str], written: Path | None) -> None:
    protect_inputs(output, [*map(with_home, suppress), written])
    # Neither need exist yet.
    if output and written and os.path.realpath(output) == os.path.realpath(written):
        raise Error(f"-o and --write-suppressions both name {output}; choose another name")


def _format_of(destination: Destination) -> str:
    # SARIF's specification allows this suffix too.
    if not destination.format_name and str(destination.output).lower().endswith(".sarif.json"):
        return "sarif"
    return destination.format_among(_FORMATS)


def _formatted(traces: Sequence[TraceFindings], format_name: str) -> Iterator[bytes]:
    if format_name == "sarif":
        yield sarif_log(traces)
    elif format_name == "jsonl":
        yield from json_lines(traces)
    else:
        for trace in traces:
            if len(traces) > 1:
                yield utf8(heading(trace.run.reader))
            yield from map(utf8, trace.text())
