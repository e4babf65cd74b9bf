"""Verdicts as lines of text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpusonde.analysis.verdicts import CLEAN, INCOMPLETE, Judgement
from gpusonde.events.checks import DROP, MAX_MEMORY
from gpusonde.events.notices import Notice
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.text import counted

_SHOWN_GAPS = 5


def option_of(check: str) -> str:
    return "--max-memory" if check == MAX_MEMORY else f"--fail-on {check}"


def distinct_texts(notices: Iterable[Notice]) -> list[str]:
    """Several processes often have one problem."""
    return list(dict.fromkeys(notice.text for notice in notices))


def finding_lines(judgement: Judgement) -> list[str]:
    """For a reader who has seen the run's notices, which give each site and each loss."""
    check = judgement.check
    if not judgement.findings:
        return []
    if check in FINDING_KINDS:
        texts = [FINDING_KINDS[check].finding]
    elif check == DROP:
        texts = ["some messages or events did not arrive"]
    else:
        texts = [each.text for each in judgement.findings]
    return [f"{option_of(check)}: {text}" for text in texts]


def scope_lines(judgements: Iterable[Judgement]) -> Iterator[str]:
    """A line for each check that found nothing, and did not look at everything."""
    for judgement in judgements:
        if judgement.state == CLEAN and judgement.scope:
            yield f"the {judgement.check} check is clean{judgement.scope.clause}"
        elif judgement.state == INCOMPLETE and judgement.scope.outside:
            yield f"the {judgement.check} check found nothing{judgement.scope.clause}"


def incomplete_lines(judgements: Iterable[Judgement]) -> Iterator[str]:
    """A line for each gap, with all the checks that it leaves incomplete."""
    checks_by_gap: defaultdict[str, list[str]] = defaultdict(list)
    for judgement in judgements:
        if judgement.state == INCOMPLETE:
            for text in distinct_texts(judgement.gaps):
                checks_by_gap[text].append(judgement.check)
    for text, checks in list(checks_by_gap.items())[:_SHOWN_GAPS]:
        *others, last = checks
        if others:
            yield f"the {', '.join(others)} and {last} checks are incomplete: {text}"
        else:
            yield f"the {last} check is incomplete: {text}"
    if len(checks_by_gap) > _SHOWN_GAPS:
        yield f"and {counted(len(checks_by_gap) - _SHOWN_GAPS, 'more gap')}"
