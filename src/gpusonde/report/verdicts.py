"""Verdicts as lines of text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpusonde.analysis.verdicts import CLEAN, INCOMPLETE, Judgement
from gpusonde.events.checks import DROP, MAX_MEMORY
from gpusonde.events.notices import Notice
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.text import counted, joined_by_and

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


def checks_by_gap(judgements: Iterable[Judgement]) -> dict[str, list[str]]:
    """By each gap's sentence."""
    checks: defaultdict[str, list[str]] = defaultdict(list)
    for judgement in judgements:
        for text in distinct_texts(judgement.gaps):
            checks[text].append(judgement.check)
    return checks


def gap_lines(judgements: Iterable[Judgement], most: int | None = None) -> Iterator[str]:
    """A line for each gap, with all the checks that it touches."""
    gaps = list(checks_by_gap(judgements).items())
    for text, checks in gaps[:most]:
        if set(checks) == FINDING_KINDS.keys():
            yield f"every check of shaders is incomplete: {text}"
        elif len(checks) > 1:
            yield f"the {joined_by_and(checks)} checks are incomplete: {text}"
        else:
            yield f"the {checks[0]} check is incomplete: {text}"
    if rest := len(gaps) - len(gaps[:most]):
        yield f"and {counted(rest, 'more gap')}; gpusonde findings lists those of a trace"


def incomplete_lines(judgements: Iterable[Judgement]) -> Iterator[str]:
    """The first gaps of the checks that found nothing."""
    return gap_lines((each for each in judgements if each.state == INCOMPLETE), _SHOWN_GAPS)
