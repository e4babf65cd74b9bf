"""A SARIF rule for each check, with every text that GitHub requires of one."""

from typing import Any

from gpusonde.events.checks import DROP, LEAK, MAX_MEMORY
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.report.sarif.messages import message

GAP_RULE = "incomplete"
_SUMMARIES = {
    **{name: kind.finding for name, kind in FINDING_KINDS.items()},
    LEAK: "the program never freed some device memory",
    MAX_MEMORY: "the program's device memory went over the limit",
    DROP: "some messages or events did not arrive",
    GAP_RULE: "a check could not see all that the program did",
}
_SUPPRESSING = "If it is harmless, gpusonde check --write-suppressions FILE sets it aside."


def rule(name: str) -> dict[str, Any]:
    summary = _SUMMARIES.get(name, f"the {name} check found something")
    summary = summary[0].upper() + summary[1:]
    if name == GAP_RULE:
        meaning = "So the run may have a bug that was not found."
        advice = "Remove the cause that the message names, and repeat the run."
    elif name in FINDING_KINDS:
        meaning = f"The {name} check saw it happen while the program ran."
        advice = f"The command that ends the message shows more. {_SUPPRESSING}"
    else:
        meaning = "It was seen while the program ran."
        advice = "gpusonde report makes a page of the run's trace, with the details."
    return {
        "id": name,
        "name": name,
        "shortDescription": message(summary),
        "fullDescription": message(f"{summary}. {meaning}"),
        "help": message(f"{summary}. {advice}"),
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": ["correctness"], "problem.severity": "error"},
    }
