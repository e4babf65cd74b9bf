"""A whole trace in brief, with what is wrong in it first."""

import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from gpusonde.analysis.digest_table import digest_batches
from gpusonde.analysis.excerpts import Excerpts
from gpusonde.analysis.launches.saved import measures_errors, sum_launches
from gpusonde.analysis.memory.census import Census, MemoryFilter
from gpusonde.analysis.memory.device import DeviceMemory, take_census
from gpusonde.analysis.replacements import replaced
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.verdicts import Judgement, possible_checks, verdicts
from gpusonde.events import codes
from gpusonde.events.accounting import Account
from gpusonde.events.checks import LEAK
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.notices import Weight
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.report.findings import suppressed_text, unmatched_lines
from gpusonde.report.holders import holder_text, rate_text
from gpusonde.report.kernels import SumCells, counts_of, sum_cells, sums_text, what_is_missing
from gpusonde.report.summary import summary_text
from gpusonde.report.totals import totals_text
from gpusonde.report.verdicts import distinct_texts, incomplete_lines, scope_lines
from gpusonde.text import counted, one_line


class Highlight(NamedTuple):
    """Something wrong that no check of shaders reports, such as a leak or a printed NaN."""

    kind: str
    text: str
    site: int | None = None
    device: int | None = None
    launch: int | None = None  # whose digest has it


class Overview(SavedRun):
    @property
    def command(self) -> str:
        return one_line(shlex.join(map(str, self.reader.manifest.command)))

    @property
    def excerpts(self) -> Excerpts:
        return self.findings.excerpts

    @cached_property
    def _census(self) -> Census:
        return take_census(self.survey, MemoryFilter())

    def device_memory(self, account: Account, top: int) -> DeviceMemory:
        return DeviceMemory(account, self.survey, self._census, MemoryFilter(), top)

    @cached_property
    def judgements(self) -> dict[str, Judgement]:
        return verdicts(self.record, possible_checks(self.record))

    @cached_property
    def highlights(self) -> list[Highlight]:
        parts = (
            self._of_run,
            self._of_prints,
            self._of_digests,
            self._of_memory,
            self._of_troubles,
        )
        return [each for part in parts for each in part()]

    @property
    def finding_count(self) -> int:
        return len(self.findings.found) + len(self.highlights)

    @property
    def suppressed_text(self) -> str:
        return suppressed_text(self.record, self.findings.suppressed)

    @cached_property
    def suppressed_gaps(self) -> dict[str, str]:
        """By each one's sentence: the reason."""
        return {
            one_line(text): one_line(f"{entry.reason} ({entry.place})")
            for entry in self.record.coverage.suppressed
            for _, text in entry.gaps
        }

    @property
    def unmatched_suppressions(self) -> list[str]:
        return list(unmatched_lines(self.record))

    @property
    def replacements(self) -> list[str]:
        return [one_line(each.text) for each in replaced(self.journal.notices)]

    @property
    def advice(self) -> list[str]:
        """Leaves out what is shown elsewhere: replacements, notes and suppressed gaps."""
        elsewhere = (codes.SHADER_REPLACED, *codes.NOTES)
        texts = (
            one_line(each.text)
            for each in self.journal.notices
            if each.weight is Weight.ADVICE and each.code not in elsewhere
        )
        return [each for each in texts if each not in self.suppressed_gaps]

    @cached_property
    def kernel_sums(self) -> pa.RecordBatch:
        has_errors = measures_errors([self.reader])
        return sum_launches(self.reader, LaunchFilter(), has_errors=has_errors)

    @property
    def kernel_cells(self) -> SumCells:
        return sum_cells(self.kernel_sums)

    @property
    def kernel_note(self) -> str:
        """A sentence on the launches or times that the trace lacks. Empty if it lacks none."""
        text = what_is_missing(*counts_of(self.kernel_sums), self.journal.coverage.plan)
        return f"{text[0].upper()}{text[1:]}." if text else ""

    def coverage_of(self, judgement: Judgement) -> str:
        """How much the check looked at. Empty where that has no count."""
        tested = self.journal.coverage.tested
        operations = {e.shader: e.operations for e in tested if e.check == judgement.check}
        if operations:
            count = counted(sum(operations.values()), "operation")
            return f"tested {count} in {counted(len(operations), 'shader')}"
        if judgement.check == LEAK and self.accounts:
            return f"followed {counted(len(self.accounts), 'device')}"
        return ""

    def gaps_of(self, judgement: Judgement) -> list[str]:
        return [one_line(text) for text in distinct_texts(judgement.gaps)]

    def _of_run(self) -> Iterator[Highlight]:
        manifest = self.reader.manifest
        if not manifest.finished:
            yield Highlight("unfinished", "the run is still going, or was cut short")
        if manifest.status:
            yield Highlight("status", f"the program ended with status {manifest.status}")

    def _of_prints(self) -> Iterator[Highlight]:
        for number, site in enumerate(self.journal.sites):
            count = self.summary.counts[site]
            if not count or site.kind.finding or site.kind.note_of:
                continue
            for noun, plural, found in (
                ("NaN", "NaNs", self.summary.nans(site)),
                ("infinity", "infinities", self.summary.infinities(site)),
            ):
                if found:
                    text = f"{counted(found, noun, plural)} in {counted(count, 'message')}"
                    yield Highlight(noun, f"{site.location}: {text}", number)

    def _of_digests(self) -> Iterator[Highlight]:
        """Stored infinities are no finding, since masks are made of them."""
        for batch in digest_batches(self.reader, LaunchFilter(), names_resources=False):
            for first in batch.filter(batch["nans"].cast(pa.bool_()))[:1].to_pylist():
                text = (
                    f"{first['kernel']}, launch {first['launch']}, is the first to store a NaN: "
                    f"{first['nans']:,} of {counted(first['count'], 'value')} in {first['target']}"
                )
                yield Highlight("NaN", text, launch=first["launch"])
                return

    def _of_memory(self) -> Iterator[Highlight]:
        if LEAK in self.judgements:
            for leak in self.judgements[LEAK].findings:
                yield Highlight(LEAK, leak.text, device=leak.fields["device"])
        for account in self.accounts:
            for each in self.device_memory(account, 0).growth():
                text = f"{holder_text(each.holder)}: {rate_text(each)}"
                yield Highlight("growth", text, device=account.device.number)
        for device in self.journal.devices:
            if count := self.survey.failure_counts[device.number]:
                text = f"{counted(count, 'allocation')} failed on device {device.number}"
                yield Highlight("allocation", text, device=device.number)

    def _of_troubles(self) -> Iterator[Highlight]:
        # A gap may be suppressed for one check of shaders and stand for another.
        of_shaders = (each for each in self.judgements.values() if each.check in FINDING_KINDS)
        standing = {text for each in of_shaders for text in self.gaps_of(each)}
        for weight, kind in ((Weight.LOSS, "lost"), (Weight.PROBLEM, "problem")):
            texts = distinct_texts(e for e in self.journal.notices if e.weight is weight)
            for text in map(one_line, texts):
                # A loss fails the drop check, which no suppression covers.
                if weight is Weight.LOSS or text not in self.suppressed_gaps or text in standing:
                    yield Highlight(kind, text)

    def text(self, most: int) -> str:
        """With at most so many lines of each part."""
        findings = [
            *map(str, self.findings.found),
            *(f"{e.kind}: {e.text}" for e in self.highlights),
        ]
        set_aside = [*filter(None, [self.suppressed_text]), *self.unmatched_suppressions]
        notes = [each.headline for each in self.findings.notes]
        states = [", ".join(f"{e.check}: {e.state}" for e in self.judgements.values())]
        judgements = self.judgements.values()
        incomplete = [
            one_line(e) for e in (*incomplete_lines(judgements), *scope_lines(judgements))
        ]
        messages = summary_text(self.summary).decode().splitlines() or ["no messages"]
        kernels = sums_text(self.kernel_sums).splitlines()
        kernel_notes = [self.kernel_note] if kernels and self.kernel_note else []
        memory = "".join(map(totals_text, self.accounts)).splitlines()
        lines = [self.command, *self.replacements[:most]]
        of_checks = (states, findings, set_aside, notes, incomplete)
        for part in (*of_checks, messages, kernels, kernel_notes, memory):
            lines += part[:most]
            if len(part) > most:
                lines.append(f"and {len(part) - most:,} more")
        return "\n".join(lines)
