"""All that `gpusonde findings` has to say of one trace, whatever the format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from gpusonde.analysis.findings.finding import Finding
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.verdicts import overall_state, shader_verdicts, verdicts
from gpusonde.events.checks import Checks
from gpusonde.events.notices import Weight
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.events.sites import path_ends_with
from gpusonde.report.answer import answer_lines
from gpusonde.report.findings import findings_text, note_lines, unmatched_lines
from gpusonde.report.verdicts import checks_by_gap, distinct_texts, gap_lines
from gpusonde.text import joined_by_and, one_line


@dataclass(frozen=True)
class Gap:
    message: str
    checks: list[str]
    file: str = ""
    line: int | None = None
    state: str = "found"
    reason: str = ""  # for which it is suppressed


class TraceFindings:
    def __init__(self, run: SavedRun, checks: Checks, with_suppressed: bool = True) -> None:
        """It judges the checks of shaders that were on, and those of `checks` too.

        So what fails --fail-on is never clean in the export.
        """
        self.run = run
        self.record = run.findings.record
        self._with_suppressed = with_suppressed
        asked = verdicts(run.record, checks) if checks else {}
        self.judgements = list((shader_verdicts(self.record) | asked).values())
        self.state = overall_state(self.judgements)

    @property
    def findings(self) -> list[Finding]:
        """Those that stand, then the suppressed, and then the notes."""
        return [*self._bugs, *self.run.findings.notes]

    @property
    def _bugs(self) -> list[Finding]:
        findings = self.run.findings
        outside_shaders = [
            Finding(each.check, one_line(text), one_line(str(self.run.reader.folder)))
            for each in self.judgements
            if each.check not in FINDING_KINDS
            for text in distinct_texts(each.findings)
        ]
        suppressed = findings.suppressed if self._with_suppressed else []
        return [*findings.found, *outside_shaders, *suppressed]

    @property
    def gaps(self) -> list[Gap]:
        locations = {each.text: each.fields.get("location") for each in self.record.notices}

        def gap(text: str, checks: list[str]) -> Gap:
            return Gap(one_line(text), checks, *self.place_of(str(locations.get(text))))

        gaps = [gap(text, checks) for text, checks in checks_by_gap(self.judgements).items()]
        for entry in self.record.coverage.suppressed if self._with_suppressed else ():
            reason = one_line(f"{entry.reason} ({entry.place})")
            for text in dict.fromkeys(text for _, text in entry.gaps):
                checks = [one_line(check) for check, own in entry.gaps if own == text]
                gaps.append(replace(gap(text, checks), state="suppressed", reason=reason))
        return gaps

    def place_of(self, location: str) -> tuple[str, int | None]:
        """The file and the line of such as `blur.comp:14`, which has lost its folder."""
        match = re.fullmatch(r"(.+):(\d{1,10})", location)
        if not match:
            return "", None
        files = [each for each in self._files if path_ends_with(each, match[1])]
        return one_line(files[0] if len(files) == 1 else match[1]), int(match[2])

    @cached_property
    def _files(self) -> set[str]:
        of_shaders = (file for each in self.run.journal.shaders.values() for file in each.sources)
        return {*of_shaders, *(each.file for each in self.record.sites)}

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """What the reader should know, though it changes no verdict: a kind, and a sentence."""
        told = {*checks_by_gap(self.judgements), *(text for _, text in self.record.suppressed_gaps)}
        losses = distinct_texts(e for e in self.record.notices if e.weight is Weight.LOSS)
        sentences = {
            "loss": [each for each in losses if each not in told],
            "unchecked": self._unchecked(),
            "unmatched_suppression": list(unmatched_lines(self.record)),
            "no_code": list(self.run.findings.excerpts.obstacles),
        }
        return [(kind, one_line(text)) for kind, texts in sentences.items() for text in texts]

    def _unchecked(self) -> list[str]:
        coverage = self.record.coverage
        if coverage.uses and not any(use.runs_shaders for use in coverage.uses):
            runtimes = joined_by_and(sorted({use.component for use in coverage.uses}))
            return [
                f"the run used only {runtimes}, and the checks are for Vulkan's shaders; "
                "gpusonde memory, messages and log show what it has"
            ]
        on = {each.check for each in self.judgements}
        off = [check for check in FINDING_KINDS if check not in on]
        if off and coverage.plan:
            return [f"the run did not check {', '.join(off)}; gpusonde check turns on every check"]
        return []

    def text(self) -> Iterator[str]:
        """Without the warnings, which are for stderr."""
        findings = self.run.findings
        yield findings_text(self._bugs, is_brief=False)
        lines = [*note_lines(findings.notes, is_brief=False), *gap_lines(self.judgements)]
        lines += [
            f"suppressed gap: {each.message}; reason: {each.reason}"
            for each in self.gaps
            if each.state == "suppressed"
        ]
        lines += answer_lines(findings, self.judgements)
        yield from (f"{one_line(line)}\n" for line in lines)
