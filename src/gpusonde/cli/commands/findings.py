from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.verdicts import shader_verdicts
from gpusonde.cli import parameters, suppressing
from gpusonde.cli.destination import Destination, file_options, format_option
from gpusonde.cli.judging import judge
from gpusonde.cli.reading import read_traces, traces_argument
from gpusonde.events.checks import Checks
from gpusonde.report.answer import answer_lines
from gpusonde.report.console import say
from gpusonde.report.finding_records import json_lines
from gpusonde.report.findings import findings_text, note_lines, unmatched_lines
from gpusonde.report.ranks import heading
from gpusonde.report.sarif import sarif_log
from gpusonde.report.verdicts import gap_lines
from gpusonde.request.reading import suppressions_in
from gpusonde.text import one_line, utf8
from gpusonde.trace.inputs import protect_inputs

_FORMATS = ("text", "jsonl", "sarif")


@click.command()
@traces_argument
@parameters.fail_on_option
@parameters.allow_incomplete_option
@parameters.as_checks
@parameters.table_option("suppress")
@suppressing.write_suppressions_option
@format_option(_FORMATS)
@file_options()
def findings(
    traces: tuple[Path, ...],
    checks: Checks,
    suppress: Sequence[str],
    write_suppressions: Path | None,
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
    protect_inputs(destination.output, [*suppress, write_suppressions])
    suppressions = suppressions_in(suppress)
    runs = [SavedRun(reader, suppressions) for reader in read_traces(traces)]
    format_name = destination.format_among(_FORMATS)
    with destination.open() as stream:
        if format_name == "sarif":
            stream.write(sarif_log(runs))
        elif format_name == "jsonl":
            stream.writelines(json_lines(runs))
        else:
            for run in runs:
                stream.write(utf8(heading(run.reader) * (len(runs) > 1) + "".join(_text(run))))
    for run in runs:
        for line in (*unmatched_lines(run.findings.record), *run.findings.excerpts.obstacles):
            say(line)
    if write_suppressions:
        suppressing.write_suppressions(write_suppressions, [run.findings.record for run in runs])
    return judge([(f"{run.reader.folder}: ", run.record) for run in runs if checks], checks)


def _text(run: SavedRun) -> Iterator[str]:
    findings, record = run.findings, run.findings.record
    judgements = shader_verdicts(record).values()
    yield findings_text([*findings.found, *findings.suppressed], is_brief=False)
    lines = [*note_lines(findings.notes, is_brief=False), *gap_lines(judgements)]
    yield from (f"{one_line(line)}\n" for line in (*lines, *answer_lines(findings, judgements)))
