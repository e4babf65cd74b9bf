"""Rewriting depends on its arguments alone, and linking fills in the rest."""

from array import array
from concurrent.futures import ThreadPoolExecutor

from building import compute
from running import require_valid

from gpusonde.events.site_kinds import TRAP_KINDS
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.instrument import rewrite
from gpusonde.passes.linking import Patch, RingTarget, link
from gpusonde.passes.shader import Shader

EVERYTHING = Inspection(traps=tuple(TRAP_KINDS.values()), digests=True)
BUSY = """
tile[i] = sqrt(float(data[i] / i)); barrier();
for (uint k = 0; k < data[0]; k++) data[k] = uint(tile[k]);
debugPrintfEXT("%u", i);
"""


def busy_shader():
    return Shader(compute(BUSY, size=4, declarations="shared float tile[4];").read_bytes())


def test_rewriting_gives_the_same_whatever_runs_beside_it():
    alone = rewrite(busy_shader(), Filters(), EVERYTHING)
    shaders = [busy_shader() for _ in range(4)]
    with ThreadPoolExecutor(len(shaders)) as pool:
        together = list(pool.map(lambda each: rewrite(each, Filters(), EVERYTHING), shaders))
    assert alone.code
    assert together == [alone] * len(shaders)


def test_linking_changes_only_the_words_of_the_patches():
    made = rewrite(busy_shader(), Filters(), EVERYTHING)
    target = RingTarget(0x1_0000_1000, 0x2_0000_2000, 64, 0x3_0000_3000, 0x4_0000_4000)
    code = link(made.code, made.patches, target, first_site=77)
    require_valid(code)
    before, after = array("I", made.code), array("I", code)
    patched = {patch: [after[at] for at in places] for patch, places in made.patches.items()}
    assert patched == {
        Patch.COUNTERS_ADDRESS: [0x1000, 1],
        Patch.HOST_COUNTERS_ADDRESS: [0x4000, 4],
        Patch.SLOTS_ADDRESS: [0x2000, 2],
        Patch.LAUNCH_COUNTERS_ADDRESS: [0x3000, 3],
        Patch.SLOTS: [64],
        Patch.FIRST_SITE: [77],
    }
    changed = {at for at, word in enumerate(after) if word != before[at]}
    assert changed == {at for places in made.patches.values() for at in places}
