"""What it takes to add a pass."""

from building import compute
from instrumenting import instrument
from running import require_valid

from gpusonde.events.site_kinds import NAN, SiteKind
from gpusonde.passes import registry
from gpusonde.passes.base import Pass
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.ir.code import Code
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
    code = compute("data[0] /= i; float r = sqrt(float(i));")
    for traps in [(NAN,), (DIVISION,), (NAN, DIVISION)]:
        made, sites = instrument(code, Inspection(traps=traps))
        require_valid(made.code)
        assert made.tested == dict.fromkeys(traps, 1)
        assert tuple(site.kind for site in sites) == traps
