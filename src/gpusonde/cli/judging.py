"""Says the verdicts that the user asked for, and turns them into an exit status."""

from collections.abc import Collection, Iterable

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.verdicts import FOUND, INCOMPLETE, Judgement, overall_state, verdicts
from gpusonde.errors import OWN_FAILURE
from gpusonde.events.checks import Checks
from gpusonde.report.console import say
from gpusonde.report.verdicts import finding_lines, incomplete_lines, scope_lines

FINDING = 1


def judge(
    records: Iterable[tuple[str, RunRecord]], checks: Checks, scopes_said: Collection[str] = ()
) -> int:
    """Each record comes with what begins its lines. A finding in any check decides the status.

    `scopes_said` are the checks whose scope the user has just been told.
    """
    all_judgements: list[Judgement] = []
    for lead, record in records:
        judgements = verdicts(record, checks).values()
        all_judgements += judgements
        for judgement in judgements:
            for line in finding_lines(judgement):
                say(lead + line)
        for line in scope_lines(each for each in judgements if each.check not in scopes_said):
            say(lead + line)
        lines = [lead + line for line in incomplete_lines(judgements)]
        if lines and not checks.allow_incomplete:
            lines = [f"error: {line}" for line in lines]
            lines[-1] += " (--allow-incomplete accepts this)"
        for line in lines:
            say(line)
    return exit_status(all_judgements, checks)


def exit_status(judgements: Iterable[Judgement], checks: Checks) -> int:
    state = overall_state(judgements)
    if state == FOUND:
        return FINDING
    return OWN_FAILURE if state == INCOMPLETE and not checks.allow_incomplete else 0
