"""Adds the code that reports a limit that does not hold."""

from collections.abc import Sequence
from dataclasses import replace

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.events.sites import Site
from gpusonde.passes.checks.bounds.limits import Limit
from gpusonde.passes.checks.bounds.unused_reads import UnusedReads
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.locating import with_locator
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.arguments import passed_binding
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.values import UInt


class BoundsReports:
    """`through` is the pointer or the image that is accessed."""

    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        self._shader = shader
        self._emitter = emitter

    def add(
        self, at: Instruction, limits: Sequence[Limit], through: int, is_texel: bool = False
    ) -> None:
        self._emitter.defer(
            *(Report(~e.holds, *self._record(at, e, through, is_texel)) for e in limits)
        )

    def add_where_needed(
        self,
        load: Instruction,
        limits: Sequence[Limit],
        through: int,
        note: str,
        is_texel: bool = False,
    ) -> None:
        """Reports only where the loaded value is used. Call it with the code before the load.

        `note` begins the sentence for an invocation that does not use it.
        """
        code = self._emitter.code
        needs = Needs(self._shader).of(load) if limits else []
        if limits and not any(need.place is load for need in needs):
            self._add_note(load, limits, note, needs)
        for need in needs:
            if need.place is load:
                self.add(load, limits, through, is_texel)
                continue
            with code.before(need.place):
                reports = [
                    Report(need.narrow(code, [~e.holds]), *self._record(load, e, through, is_texel))
                    for e in limits
                ]
                self._emitter.defer(*reports)

    def _add_note(
        self, load: Instruction, limits: Sequence[Limit], note: str, needs: list[Need]
    ) -> None:
        """Counts an invocation in which the load was out of bounds, and its value was not used."""
        code, shader = self._emitter.code, self._shader
        text = f"{note}, and nothing uses the value"
        is_outside = code.any(~each.holds for each in limits)
        reads = self._emitter.helper(UnusedReads, shader)
        bit = reads.add(load, text, is_outside)
        for need in needs:
            with code.before(need.place):
                reads.mark_used(bit, need.narrow(code, [is_outside]))

    def _record(
        self, at: Instruction, limit: Limit, through: int, is_texel: bool = False
    ) -> tuple[Site, list[UInt]]:
        site = self._site(at, limit, through, is_texel)
        return with_locator(self._emitter.code, site, limit.words, at, through)

    def _site(self, at: Instruction, limit: Limit, through: int, is_texel: bool = False) -> Site:
        site = self._shader.site(BOUNDS, at, f"out of bounds: {limit.format}", tuple(limit.types))
        return replace(
            site, binding=passed_binding(self._shader.module, through), is_texel=is_texel
        )
