"""What it takes to add a pass."""

from building import compute
from gpusonde.spirv.ir.code import Code
from running import require_valid

from gpusonde.events.site_kinds import NAN, SiteKind
from gpusonde.events.sites import SiteTable
from gpusonde.passes import instrument, registry
from gpusonde.passes.base import Pass
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import Op

DIVISION = SiteKind("division", finding="a shader divided", is_trap=True)


class DivisionPass(Pass):
    name = "division"

    def concerns_module(self):
        return DIVISION in self.inspection.traps

    def rewrite(self, emitter, report):
        divisions = self.shader.module.all(Op.UDiv)
        for each in divisions:
            code = Code(emitter.editor)
            emitter.record(code, self.shader.site(DIVISION, each, "divided", ()), [])
            emitter.editor.insert_before(each, code.words)
        report.tested[DIVISION] = len(divisions)


def test_a_new_check_is_one_class_one_line_and_one_kind(monkeypatch):
    monkeypatch.setattr(registry, "PASSES", [*registry.PASSES, DivisionPass])
    shader = Shader(compute("data[0] /= i; float r = sqrt(float(i));").read_bytes())
    for traps in [(NAN,), (DIVISION,), (NAN, DIVISION)]:
        sites = SiteTable()
        made = instrument.instrument_for_ring(
            shader, RingTarget(0, 0, 32), Filters(), sites, Inspection(traps=traps)
        )
        require_valid(made.code)
        assert made.tested == dict.fromkeys(traps, 1)
        assert tuple(site.kind for site in sites.sites) == traps
