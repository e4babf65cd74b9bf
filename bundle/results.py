"""The summary of a run, as text and as JSON."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bundle import journal
from bundle.devices import Device
from bundle.parts import Part, State

# The same as gpusonde's own.
EXIT_STATUSES = {"passed": 0, "failed": 1, "incomplete": 125}
_MOST_NAMED = 15


@dataclass
class Results:
    version: str
    system: str
    parts: list[Part]
    # The options that narrowed the run.
    scope: str = ""
    device: Device | None = None
    # Why the run did not start, or did not go on.
    problem: str = "the run has not ended"
    seconds: float = 0
    tests: list[journal.Entry] = field(default_factory=list)

    @property
    def status(self) -> str:
        states = {part.state for part in self.parts}
        if State.FAILED in states:
            return "failed"
        return "passed" if states == {State.PASSED} and not self.problem else "incomplete"

    def summary(self) -> str:
        scope = f", within {self.scope}" if self.scope else ""
        lines = [f"{self.status.upper()}{scope}, after {self.seconds:.0f} s"]
        lines += [self.problem] if self.problem else []
        lines += [f"device: {self.device or 'none'}"]
        if self.device and self.device.kind == "cpu":
            lines += ["This is a CPU driver, so no GPU was tested."]
        lines += [f"gpusonde {self.version} on {self.system}", ""]
        lines += map(part_line, self.parts)
        for outcome in (journal.FAILED, journal.CUT_OFF):
            names = [each.test for each in self.tests if each.outcome == outcome]
            if names:
                lines += ["", f"{outcome}:", *(f"  {each[:160]}" for each in names[:_MOST_NAMED])]
            if len(names) > _MOST_NAMED:
                lines += [f"  and {len(names) - _MOST_NAMED} more, which results.json lists"]
        for outcome in (journal.SKIPPED, journal.LEFT_OUT):
            reasons = Counter(each.detail for each in self.tests if each.outcome == outcome)
            if reasons:
                lines += ["", f"{outcome}:"]
                lines += [f"{count:6}  {why}" for why, count in reasons.most_common()]
        return "\n".join(lines) + "\n"

    def write(self, folder: Path) -> None:
        everything = {"status": self.status, "totals": journal.totals(self.tests), **asdict(self)}
        (folder / "results.json").write_text(json.dumps(everything, indent=1) + "\n")
        (folder / "summary.txt").write_text(self.summary())


def part_line(part: Part) -> str:
    return f"{part.name:<11}{part.state.value:<8}{part.seconds:5.0f} s  {part.detail}".rstrip()


def judge_tests(part: Part, entries: list[journal.Entry]) -> None:
    """pytest's exit status knows nothing of the tests that it never started."""
    totals = journal.totals(entries)
    if totals[journal.FAILED]:
        part.state = State.FAILED
    elif part.state == State.PASSED and (totals[journal.NOT_REACHED] or totals[journal.CUT_OFF]):
        part.state, part.detail = State.CUT_OFF, "the time ran out"
    elif part.state == State.PASSED and not totals[journal.PASSED]:
        part.state, part.detail = State.NOT_RUN, "no test could run"
    counts = ", ".join(f"{count} {outcome}" for outcome, count in totals.items())
    if not entries:
        counts = "no test was reached, and pytest did not get as far as listing them"
    part.detail = "; ".join(filter(None, (counts, part.detail)))
