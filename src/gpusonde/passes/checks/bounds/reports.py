"""Adds the code that reports a limit that does not hold."""

from collections.abc import Sequence
from dataclasses import replace

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.events.sites import Site
from gpusonde.passes.bindings import Bindings
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.limits import Limit
from gpusonde.passes.device.needs import Needs
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction


class BoundsReports:
    """`through` is the pointer or the image that is accessed."""

    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        self._shader = shader
        self._emitter = emitter
        self._bindings = Bindings(shader.module)
        self._needs = Needs(shader)

    def add(
        self,
        code: Code,
        at: Instruction,
        limits: Sequence[Limit],
        through: int,
        is_texel: bool = False,
    ) -> None:
        reports = [
            Report(code.negated(each.holds), self._site(at, each, through, is_texel), each.words)
            for each in limits
        ]
        self._emitter.defer(code, reports)

    def add_where_needed(
        self, code: Code, load: Instruction, limits: Sequence[Limit], through: int
    ) -> None:
        """Reports only where the loaded value is used. `code` goes before the load."""
        editor = self._emitter.editor
        for need in self._needs.of(load) if limits else ():
            if need.place is load:
                self.add(code, load, limits, through)
                continue
            later, reports = Code(editor), []
            for limit in limits:
                is_wrong = need.narrow(later, [later.negated(limit.holds)])
                reports.append(Report(is_wrong, self._site(load, limit, through), limit.words))
            self._emitter.defer(later, reports)
            editor.insert_before(need.place, later.words)

    def _site(self, at: Instruction, limit: Limit, through: int, is_texel: bool = False) -> Site:
        site = self._shader.site(BOUNDS, at, f"out of bounds: {limit.format}", tuple(limit.types))
        return replace(site, binding=self._bindings.behind(through), is_texel=is_texel)
