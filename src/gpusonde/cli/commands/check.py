import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.verdicts import INCOMPLETE, Judgement, overall_state, verdicts
from gpusonde.cli import parameters
from gpusonde.cli.bundles import stacked
from gpusonde.cli.grouped_help import GroupedCommand
from gpusonde.cli.judging import exit_status
from gpusonde.cli.live_run import Ending, trace_request
from gpusonde.cli.sources import program_source
from gpusonde.cli.suppressing import write_suppressions_option
from gpusonde.collector.observing import observe
from gpusonde.errors import OWN_FAILURE
from gpusonde.events import codes
from gpusonde.events.checks import ALL, FINDING_NAMES, LEAK, Checks, parse_findings
from gpusonde.events.notices import Weight
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.report.check_console import CheckConsole
from gpusonde.report.console import begin_line, say, show_findings
from gpusonde.report.findings import note_lines, unmatched_lines
from gpusonde.report.verdicts import distinct_texts, finding_lines, gap_lines
from gpusonde.request.reading import make_options, read_keywords
from gpusonde.request.table import Group, flag
from gpusonde.text import counted

_TABLE_OPTIONS = (
    *("loop_limit", "precision_limit", "replace", "kernel", "launch", "frame", "only", "group"),
    *("suppress", "subgroup_size", "no_shaders", "ring_size"),
)
_GROUPS = {
    "chosen": Group.FIND,
    **dict.fromkeys(("output", "force"), Group.SAVE),
    **dict.fromkeys(
        ("fail_on", "max_memory", "allow_incomplete", "write_suppressions"), Group.FAIL
    ),
    **dict.fromkeys(("notes", "quiet"), Group.PRINT),
}
_MOST_GAPS = 10


@click.command(
    cls=GroupedCommand, groups=_GROUPS, context_settings={"allow_interspersed_args": False}
)
@click.option(
    "--checks",
    "chosen",
    metavar="CHECKS",
    multiple=True,
    callback=parameters.parsed_by(parse_findings, parse_findings(ALL)),
    shell_complete=parameters.completing(FINDING_NAMES),
    help=f"Run only these, separated by commas: {', '.join(FINDING_KINDS)}. [default: all]",
)
@click.option(
    "--fail-on",
    metavar="FINDINGS",
    multiple=True,
    callback=parameters.parsed_by(parse_findings, frozenset()),
    shell_complete=parameters.completing(FINDING_NAMES),
    help="Exit with 1 on these too, such as leak.",
)
@parameters.max_memory_option
@parameters.allow_incomplete_option
@parameters.as_checks
@parameters.trace_options
@stacked(*map(parameters.table_option, _TABLE_OPTIONS))
@write_suppressions_option
@click.option("--notes", is_flag=True, help="List the bad values that nothing used, too.")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress and no advice.")
@parameters.command_argument
def check(
    command: tuple[str, ...],
    chosen: frozenset[str],
    checks: Checks,
    output: Path | None,
    force: bool,
    write_suppressions: Path | None,
    notes: bool,
    quiet: bool,
    **values: Any,
) -> int:
    """Run a program with every check of shaders, and report each bug once.

    Stdout is the program's alone. The exit status is 0 if the run is clean, 1 for a finding, 125 if
    a check could not see everything, or the program's own if that fails.

    \b
    Examples:
      gpusonde check -- ./app
      gpusonde check --checks nan,bounds --kernel 'blur*' -- ./app
      gpusonde check --write-suppressions known.toml -- ./app
      gpusonde check --suppress known.toml -o run.trace -- ./app
    """
    checks = replace(checks, fail_on=checks.fail_on | chosen)
    values = {**read_keywords({}), **values}
    try:
        options = make_options(values, flag, checks=checks, is_saved=bool(output))
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    inputs = [*values["suppress"], *(each.file for each in options.replacements)]
    trace = trace_request(output, command, force, inputs, not values["no_shaders"])
    suppressions = options.inspection.suppressions
    ending = Ending(command, suppressions, write_suppressions, bool(options.replacements))
    console = CheckConsole(quiet)
    source = program_source(command, options, is_unread=lambda: False)
    outcome = observe(source, options.plan(os.environ), trace, console, suppressions)
    record = ending.with_command(outcome.record)
    judgements = verdicts(record, checks).values()
    _answer(record, judgements, checks, notes, quiet, console.prints)
    status = exit_status(judgements, checks)
    if not ending.finish(record) or outcome.trace_failure:
        status = OWN_FAILURE
    return record.status or status


def _answer(
    record: RunRecord,
    judgements: Collection[Judgement],
    checks: Checks,
    shows_notes: bool,
    quiet: bool,
    prints: int,
) -> None:
    # Slow to import, so not before the program has started.
    from gpusonde.analysis.findings.entries import Findings
    from gpusonde.report.answer import answer_lines

    findings = Findings(record)
    begin_line()
    asked = findings.failing(checks.fail_on)
    show_findings(asked, findings.excerpts)
    lines = note_lines(findings.notes, is_brief=False) if shows_notes else []
    lines += [line for e in judgements if e.check not in FINDING_KINDS for line in finding_lines(e)]
    lines += _remarks(record, with_advice=bool(asked) and not quiet)
    lines += [*gap_lines(judgements, _MOST_GAPS), *unmatched_lines(record)]
    lines += answer_lines(findings, judgements)
    is_in_shaders = any(gap.fields.get("shader") for each in judgements for gap in each.gaps)
    if overall_state(judgements) == INCOMPLETE and not checks.allow_incomplete and is_in_shaders:
        lines.append("--write-suppressions FILE accepts these gaps, and --allow-incomplete any")
    asides = list(_asides(record, checks, 0 if shows_notes else len(findings.notes), prints))
    if left_out := len(findings.found) - len(asked):
        # An assertion reports whether or not it is asked to.
        asides.append(f"{counted(left_out, 'failed assertion')}, which --checks leaves out")
    if asides:
        lines.append(f"also: {'; '.join(asides)}")
    for line in lines:
        say(line)


def _remarks(record: RunRecord, with_advice: bool) -> list[str]:
    """The notices that neither a finding nor a gap tells of."""
    said = (codes.TRAP_IS_CLEAN, *codes.NOTES)
    remarks = []
    for notice in record.notices:
        if notice.code in said or notice.code.is_urgent or notice.weight is Weight.FINDING:
            continue
        if notice.code.explains_silence:
            is_wanted = not record.coverage.uses
        elif notice.code.misses:
            is_wanted = False
        else:
            is_wanted = with_advice or notice.is_trouble or notice.code == codes.SHADER_REPLACED
        if is_wanted:
            remarks.append(notice)
    return distinct_texts(remarks)


def _asides(record: RunRecord, checks: Checks, notes: int, prints: int) -> Iterator[str]:
    if notes:
        yield f"{counted(notes, 'note')}, which --notes lists"
    leaks = verdicts(record, Checks(frozenset([LEAK])))[LEAK].findings
    if leaks and LEAK not in checks.fail_on:
        others = f" (and {counted(len(leaks) - 1, 'more device')})" if leaks[1:] else ""
        yield f"{leaks[0].text}{others}, which --fail-on leak fails"
    if prints:
        yield f"{counted(prints, 'printf message')}, which gpusonde run shows"
