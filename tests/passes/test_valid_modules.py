"""Unusual modules stay valid when they are instrumented."""

from pathlib import Path

import pytest
from building import SHADERS, TESTS, shader
from instrumenting import instrument
from running import execute, require_valid

import gpusonde
from gpusonde.events.site_kinds import INF, NAN
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Fit, Inspection, Watch
from gpusonde.passes.shader import Shader

STAGES = sorted(each.name for each in SHADERS.glob("stage.*"))


@pytest.mark.parametrize("name", [*STAGES, "calls.comp"])
@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_every_stage_is_valid_after_each_pass(name, debug):
    # glslang 12 writes debug info for these stages that is not valid.
    is_classic = name.split(".")[1] in ("vert", "frag", "comp")
    code = shader(name, debug if is_classic else "-g").read_bytes()
    made, _ = instrument(code, filters=Filters(((1, 2),), ((0, 0),), 5))
    require_valid(made.code)
    require_valid(gpusonde.instrument(code))
    stripped = gpusonde.instrument(code, strip=True)
    require_valid(stripped)
    assert b"NonSemantic.DebugPrintf" not in stripped


def test_the_oldest_version_and_mixed_stages_are_valid():
    execute("spirv-as", "--target-env", "vulkan1.0", SHADERS / "shared.spvasm", "-o", "both.spv")
    require_valid(gpusonde.instrument(Path("both.spv").read_bytes()), "vulkan1.0")


@pytest.mark.parametrize("name", ["bare", "small_storage", "untyped"])
def test_modules_that_real_compilers_make(name):
    """Each is the smallest form of a module that a pass once made invalid, or could not read."""
    source = TESTS / "shaders" / f"{name}.spvasm"
    if execute("spirv-as", "--target-env", "vulkan1.1", source, "-o", "a.spv").status:
        pytest.skip("this Vulkan stack lacks VK_KHR_shader_untyped_pointers")
    original = Shader(Path("a.spv").read_bytes())
    inspection = Inspection((Watch(original.id, 1),), (NAN, INF))
    made, _ = instrument(original.code, inspection)
    require_valid(made.code, "vulkan1.1")


@pytest.mark.parametrize("name", ["particles.comp", "calls.comp", "stage.frag", "small_storage"])
def test_every_instruction_can_be_watched_with_every_value_that_it_offers(name):
    if "." in name:
        made = execute("spirv-opt", "-O", shader(name, "-g0"), "-o", "code.spv")
    else:
        source = SHADERS / f"{name}.spvasm"
        made = execute("spirv-as", "--target-env", "vulkan1.1", source, "-o", "code.spv")
    assert made.status == 0, made.stderr
    original = Shader(Path("code.spv").read_bytes())

    def instrumented(watches):
        made, _ = instrument(original.code, Inspection(watches))
        return made

    ordinals = range(len(original.module.instructions))
    asking = instrumented(tuple(Watch(original.id, 0, ("unknown",), n) for n in ordinals)).watches
    offered = {w.instruction: o.choices for w, o in asking.items() if o.fit is Fit.NO_VARIABLE}
    assert len(offered) >= 3
    watches = [Watch(original.id, 0, each, n) for n, all_ in offered.items() for each in ((), all_)]
    result = instrumented(tuple(watches))
    assert {outcome.fit for outcome in result.watches.values()} == {Fit.WATCHED}
    require_valid(result.code)
