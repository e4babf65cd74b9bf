"""Makes a run's findings from its record: the origins first, and each line once."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from gpusonde.analysis.excerpts import Excerpts
from gpusonde.analysis.findings.causes import Chain, chains_of, may_be_copied
from gpusonde.analysis.findings.finding import Finding, Occurrence
from gpusonde.analysis.findings.fired_sites import FiredSite, fired_sites, is_of_site
from gpusonde.analysis.findings.next_step import cut_command, next_command
from gpusonde.analysis.record import RunRecord
from gpusonde.events import codes
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.origins import origin_text
from gpusonde.events.sightings import AccessedResource
from gpusonde.events.site_kinds import BARRIER, INF, LOOPS, NAN, RACES
from gpusonde.events.sites import Site
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.text import one_line, shortened
from gpusonde.wire.ring import Stage

_LONGEST_CODE = 160
_LONGEST_MESSAGE = 400
_INPUT_HINT = (
    "no checked shader made this {noun}, so it is in the input: "
    "look at what the program puts in {place}"
)
_INPUT_OR_COPY_HINT = (
    "no launch with an earlier {noun} had this memory bound for writing, so this one is in the "
    "input, or was copied there: look at what the program puts in {place}"
)


class Findings:
    def __init__(self, record: RunRecord, excerpts: Excerpts | None = None) -> None:
        self.record = record
        self.excerpts = excerpts or Excerpts(record.module_of)
        self._fired = fired_sites(record, self.excerpts)

    @cached_property
    def chains(self) -> list[Chain]:
        """Of the sites that are not suppressed."""
        suppressed = self.record.suppressed_sites
        return chains_of(each for each in self._fired if each.number not in suppressed)

    @cached_property
    def found(self) -> list[Finding]:
        return [*self._entries(self.chains), *self._without_sites()]

    def failing(self, checks: Collection[str]) -> list[Finding]:
        """Those that stand, and fail any of these checks."""
        return [each for each in self.found if any(own in checks for own in each.checks)]

    @cached_property
    def ranks(self) -> dict[int | None, int]:
        """By the number of each site that stands: its place among them, the origins first."""
        sites = (each.site for own in self.found for each in (*own.occurrences, *own.twins))
        return {site: rank for rank, site in enumerate(sites)}

    @cached_property
    def suppressed(self) -> list[Finding]:
        """A site that several entries match is listed under the first."""
        findings = []
        unlisted = {each.number: each for each in self._fired}
        for entry in self.record.coverage.suppressed:
            chains = chains_of([unlisted.pop(n) for n in set(entry.sites) if n in unlisted])
            reason = one_line(f"{entry.reason} ({entry.place})")
            findings += [
                replace(each, state="suppressed", reason=reason) for each in self._entries(chains)
            ]
        return findings

    @cached_property
    def notes(self) -> list[Finding]:
        """Bad values that nothing uses. Those of one line and one sentence are one note."""
        notes: dict[tuple[str, str], Finding] = {}
        for notice in self.record.notices:
            if notice.code in codes.NOTES:
                note = _note(notice)
                known = notes.get((note.location, note.message))
                if known is None or known.count < note.count:
                    notes[note.location, note.message] = note
        return list(notes.values())

    def _entries(self, chains: Iterable[Chain]) -> Iterator[Finding]:
        by_line: defaultdict[Hashable, list[Chain]] = defaultdict(list)
        for chain in chains:
            by_line[_line_of(chain.origin)].append(chain)
        for own in by_line.values():
            yield self._entry(own)

    def _entry(self, chains: list[Chain]) -> Finding:
        origins = [each.origin for each in chains]
        launch = origins[0].first and origins[0].first.order
        # Of an invocation's sites, only the one that fired first has its values.
        with_values = (e for e in origins if e.first and e.first.order == launch and _has_values(e))
        origin = next(with_values, origins[0])
        return Finding(
            **vars(self._with_code(self._occurrence(origin), origin)),
            same_line=tuple(self._occurrence(each) for each in origins if each is not origin),
            consequences=tuple(self._occurrence(e) for own in chains for e in own.consequences),
            twins=tuple(self._occurrence(each) for own in chains for each in own.twins),
            hint=self._hint(origin),
            next_command=next_command(self.record, origin),
            cut_command=cut_command(self.record, origin),
        )

    def _occurrence(self, fired: FiredSite) -> Occurrence:
        site = fired.site
        occurrence = Occurrence(
            site.kind.name,
            message_of(fired),
            site.location,
            fired.count,
            one_line(site.file),
            site.line or None,
            shortened(one_line(site.source), _LONGEST_CODE),
            shader=one_line(site.shader),
            hazard=fired.hazard,
            site=fired.number,
        )
        if fired.shown is None:
            return occurrence
        firing, kernels = fired.shown.firing, self.record.kernels
        origin = firing.origin
        stage = next((each.words for each in Stage if each == firing.stage), "unknown")
        places = [f"the {stage} stage"]
        if text := origin_text(origin, kernels):
            places[0] += f" of {text}"
        invocation = None if fired.hazard or site.kind.judges_launches else firing.invocation
        if invocation:
            places.append("invocation [{},{},{}]".format(*invocation))
        if fired.first and fired.first.is_before(firing):
            places.append(f"and first in launch {fired.first.order}")
        return replace(
            occurrence,
            kernel=one_line(kernels[origin.kernel].name) if origin.kernel in kernels else "",
            stage=stage,
            process=firing.process,
            launch=origin.launch or None,
            frame=origin.frame or None,
            invocation=invocation,
            where=f"in {', '.join(places)}",
            resource=_printable(fired.resource) if fired.resource else None,
        )

    def _with_code(self, occurrence: Occurrence, fired: FiredSite) -> Occurrence:
        """Adds the code of a site with no source. Only an origin gets it: decompiling is slow."""
        site = fired.site
        if site.lacks_source and (excerpt := self.excerpts.around(site.shader, site.instruction)):
            code = shortened(one_line(excerpt.lines[excerpt.line].strip()), _LONGEST_CODE)
            return replace(occurrence, code=code, decompiled=excerpt.place)
        return occurrence

    def _hint(self, fired: FiredSite) -> str:
        site = fired.site
        if not (site.is_load and site.kind in (NAN, INF)):
            return ""
        plan = self.record.coverage.plan_or_default
        suppressed = (e.site for e in self._fired if e.number in self.record.suppressed_sites)
        place = site.binding_text or "that memory"
        others = (each for each in self._fired if each.site.kind == site.kind)
        template = _INPUT_OR_COPY_HINT if may_be_copied(fired, others) else _INPUT_HINT
        hint = template.format(noun=site.kind.noun, place=place)
        if plan.filters or any(each.kind == site.kind for each in suppressed):
            return f"{hint}, or at what was left out or suppressed"
        return hint

    def _without_sites(self) -> Iterator[Finding]:
        for notice in self.record.notices:
            is_finding = notice.weight is Weight.FINDING and notice.checks
            if is_finding and not is_of_site(self.record, notice):
                location, _, message = one_line(notice.text).partition(": ")
                yield Finding(one_line(notice.checks[0]), message, location)


def _printable(resource: AccessedResource) -> AccessedResource:
    """A trace may come from anyone."""
    kind, name, made_at = map(one_line, (resource.kind, resource.name, resource.made_at))
    return replace(resource, kind=kind, name=name, made_at=made_at)


def _line_of(fired: FiredSite) -> Hashable:
    """Equal for the sites of one source line, also in several shaders that were built from it."""
    site = fired.site
    if hazard := fired.hazard:
        # One barrier would order all that these two commands share.
        return hazard.signature, hazard.earlier.recorded_at, hazard.later.recorded_at
    if site.line:
        return (site.file, site.line, site.source or site.shader)
    if not site.shader:
        return fired.number
    if site.kind in (LOOPS, BARRIER):
        return (site.shader, site.instruction)
    # An unrolled loop has a copy of its instruction for each turn.
    return (site.shader, fired.expression or site.instruction)


def _has_values(fired: FiredSite) -> bool:
    return bool(fired.shown and fired.shown.text)


def message_of(fired: FiredSite) -> str:
    site = fired.site
    if fired.shown and fired.shown.text:
        text = shortened(one_line(fired.shown.text), _LONGEST_MESSAGE)
    else:
        text = _without_values(site)
    return f"{text} ({site.binding_text})" if site.binding else text


def _without_values(site: Site) -> str:
    """Its format, with a mark for each value. A trap's last value is known by its kind."""
    text = site.format.rstrip("\n")
    if site.kind in (NAN, INF) and text.endswith(PLACEHOLDER):
        text = text.removesuffix(PLACEHOLDER) + site.kind.name
    if site.kind.is_trap:
        text = re.sub(f"%%|{PLACEHOLDER}", lambda mark: "%" if mark[0] == "%%" else "…", text)
    return shortened(one_line(text), _LONGEST_MESSAGE)


def _note(notice: Notice) -> Finding:
    location, _, message = one_line(notice.text).partition(": note: ")
    fields = notice.fields
    if not message:
        # As an earlier release worded it.
        location, _, message = location.partition(": ")
    check = notice.checks[0] if notice.checks else RACES.name
    return Finding(
        one_line(check),
        message,
        location,
        fields.get("count") or 1,
        one_line(fields.get("file", "")),
        fields.get("line") or None,
        shader=one_line(fields.get("shader") or ""),
        state="note",
    )
