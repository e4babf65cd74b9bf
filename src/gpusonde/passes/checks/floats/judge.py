"""Turns what the tests find into candidates, findings and notes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpusonde.events.site_kinds import INF, SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.checks.floats.arrivals import Arrivals
from gpusonde.passes.checks.floats.candidates import Candidates
from gpusonde.passes.checks.floats.fates import Fates
from gpusonde.passes.checks.floats.float_operations import takes_others_values
from gpusonde.passes.checks.floats.memories import memory_of
from gpusonde.passes.checks.floats.messages import TrapMessage
from gpusonde.passes.checks.floats.notes import Notes
from gpusonde.passes.checks.floats.sink_flow import SinkFlow
from gpusonde.passes.checks.floats.suspect import Role, Suspect
from gpusonde.passes.checks.floats.suspects import Suspects
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.values import Bool, UInt


class Outcome(NamedTuple):
    """What the test of one message found, for one kind. Either list may be empty."""

    kind: SiteKind
    message: TrapMessage
    words: list[UInt]
    arrived: UInt  # see Arrivals.so_far
    kept: list[Bool]  # if any holds, the value is bad and may yet be used
    discarded: list[Bool]  # if any holds, it is bad where nothing can use it


class Judge:
    def __init__(
        self, shader: Shader, emitter: Emitter, suspects: Suspects, kinds: Sequence[SiteKind]
    ) -> None:
        self._shader = shader
        self._emitter = emitter
        self._code = emitter.code
        self._sites: dict[tuple[SiteKind, Phrase], Site] = {}
        flow = SinkFlow(shader, suspects.types)
        self._fates = Fates(shader, suspects.types, flow)
        self._notes = Notes(shader, suspects.all)
        origins = [each for each in suspects.all if each.is_origin]
        fates = {self._fates.of(kind, e) for e in origins for kind in kinds if kind in e.kinds}
        self.arrivals = Arrivals(shader, emitter, suspects.types, flow, fates)
        self._candidates = Candidates(emitter, self.arrivals)
        # Whether a fallback of the kind has fired. An invocation reports only its first.
        has_fallbacks = any(each.is_fallback for each in suspects.all)
        self._has_fallen_back = {kind: emitter.flag() for kind in kinds if has_fallbacks}
        emitter.at_start.append(self._clear)

    def admit(self, message: TrapMessage) -> None:
        """Call it for every message before any report: a caller's code may precede its callee's."""
        suspect = message.suspect
        for kind in message.kinds:
            if not any(self.live_components(kind, suspect)):
                continue
            site = self._site(kind, message)
            self._emitter.number(site)
            if suspect.is_origin:
                fate = self._fates.of(kind, suspect)
                self._candidates.admit(site, fate, self._notes.site(kind, suspect))

    def live_components(self, kind: SiteKind, suspect: Suspect) -> list[bool]:
        """Returns which components may make a finding, or one answer for all."""
        if not suspect.is_origin:
            return [not (kind == INF and suspect.is_fallback and suspect.role is Role.STORED)]
        if not self._fates.of(kind, suspect).sinks:
            return [False]
        return list(map(bool, self._fates.sinks_by_cell(suspect)))

    def report(self, outcomes: Sequence[Outcome]) -> None:
        """Adds code with no branch."""
        code, candidates, reports = self._code, [], []
        for kind, message, words, arrived, kept, _ in outcomes:
            if kept and message.suspect.is_origin:
                report = Report(code.any(kept), self._site(kind, message), words)
                candidates.append((report, arrived))
        self._candidates.remember(candidates)
        for kind, message, words, _, kept, discarded in outcomes:
            suspect = message.suspect
            if discarded:
                fires = code.any(discarded)
                if suspect.is_fallback:
                    fires &= ~self._is_explained(kind, suspect)
                reports.append(Report(fires, self._notes.site(kind, suspect)))
            if kept and not suspect.is_origin:
                fires = code.any(kept)
                if suspect.is_fallback:
                    has_fired = self._has_fallen_back[kind].load()
                    fires &= ~has_fired & ~self._is_explained(kind, suspect)
                    if not self._emitter.may_be_suppressed(self._site(kind, message)):
                        self._has_fallen_back[kind].store(has_fired | fires)
                reports.append(Report(fires, self._site(kind, message), words))
        self._emitter.defer(*reports)

    def _clear(self, _: Start) -> None:
        for flag in self._has_fallen_back.values():
            flag.store(False)

    def _is_explained(self, kind: SiteKind, fallback: Suspect) -> Bool:
        return self._candidates.may_explain(kind, self._fates.sinks_of_fallback(fallback))

    def _site(self, kind: SiteKind, message: TrapMessage) -> Site:
        if (kind, message.phrase) not in self._sites:
            site = self._new_site(kind, message)
            self._sites[kind, message.phrase] = site
        return self._sites[kind, message.phrase]

    def _new_site(self, kind: SiteKind, message: TrapMessage) -> Site:
        phrase, suspect = message.phrase, message.suspect
        site = self._shader.site(kind, suspect.instruction, phrase.format, tuple(phrase.types))
        memory, is_load = suspect.pointer or suspect.image, suspect.role is Role.LOADED
        is_blind = takes_others_values(suspect.instruction.opcode) and not suspect.sees_subgroup
        return replace(
            site,
            binding=self._shader.pointers.binding(memory) if memory else None,
            is_load=is_load,
            is_shared=suspect.is_relayed or is_blind,
            is_relayed=suspect.is_relayed,
            memory=memory_of(self._shader, suspect) if is_load else "",
            locator=message.locator,
        )
