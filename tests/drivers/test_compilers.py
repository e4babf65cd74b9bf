"""Real GPUs' compilers take every pass on every stage. Nothing executes: the kernel is a shim."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from building import TESTS
from running import VALIDATION, command, observe, require_valid
from stage_shaders import WATCHED_LINE, stage_shader

from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op

WITH_SHIM_DRIVER = TESTS.parent / "scripts" / "with-shim-driver"
DEVICE_NAMES = {"radv": "RADV", "nvk": "NVK", "turnip": "Turnip", "anv": "Intel"}


@dataclass
class Pipeline:
    program: str
    shaders: list[str]
    settings: dict = field(default_factory=dict)
    # Listed, and not asked of the driver, so that a stage cannot drop out of the test unseen.
    drivers: tuple[str, ...] = tuple(DEVICE_NAMES)

    def command(self, driver, prints):
        files = {}
        for name in self.shaders:
            setting = "shader" if self.program == "compute" else name.split(".")[1]
            files[setting] = stage_shader(name, prints)
        return [WITH_SHIM_DRIVER, driver, *command(self.program, **files, **self.settings)]


def plain(*stages):
    return [f"plain.{stage}" for stage in stages]


CLASSIC = plain("vert", "tesc", "tese", "geom", "frag")
RAYS = plain("rgen", "rmiss", "rcall", "rint", "rahit", "rchit")
PIPELINES = {
    "compute": Pipeline("compute", plain("comp")),
    "halves": Pipeline("compute", ["halves.comp"]),
    "lanes": Pipeline("compute", ["lanes.comp"]),
    "doubles": Pipeline("compute", ["doubles.comp"], drivers=("radv", "nvk")),
    "memory_model": Pipeline("compute", ["memory_model.comp"], {"memory_model": 1}),
    "shared": Pipeline("compute", ["shared.comp"], {"address": 1}),
    "vertex_fragment": Pipeline("graphics", plain("vert", "frag")),
    "classic": Pipeline("graphics", CLASSIC),
    "libraries": Pipeline("graphics", CLASSIC, {"supply": "library", "with": "library"}),
    "objects": Pipeline(
        "graphics", CLASSIC, {"supply": "object", "with": "object"}, ("radv", "nvk", "anv")
    ),
    "mesh": Pipeline("graphics", plain("task", "mesh", "frag"), {"with": "mesh"}, ("radv", "anv")),
    "rays": Pipeline("rays", RAYS, {"with": "rays", "address": 1}, ("radv", "anv")),
}
TRAPS = ["--trap-nan", "--trap-inf"]
CHECKS = ["--check", "all"]
LAUNCHES = ["--dispatch-ids", "--timing"]
FILTERS = ["--only", "0..9,1", "--limit", "3", "--launch", "1..2"]


@dataclass
class Passes:
    options: list[str] = field(default_factory=list)
    prints: bool = False
    watches: bool = False


PASSES = {
    "printf": Passes(prints=True),
    "watch": Passes(watches=True),
    "traps": Passes(TRAPS),
    "outputs": Passes([*TRAPS, "--trap-outputs"]),
    "checks": Passes(CHECKS),
    "together": Passes([*TRAPS, *CHECKS, *LAUNCHES, *FILTERS], prints=True, watches=True),
    # A stage that stores in no buffer is changed only for its print.
    "digests": Passes(["--dump-loads", "--launch", "1..2"], prints=True),
}


def observe_compiling(program_command, *options):
    """Also leaves a trace, and in `given` each module that Mesa's compiler was given."""
    Path("given").mkdir()
    env = {"MESA_SPIRV_DUMP_PATH": "given", "VK_LOADER_DEBUG": "layer"}
    return observe(program_command, "-o", "trace", *options, env=env)


def given_modules(name):
    """Those made from this source file. The rest are the driver's own shaders."""
    modules = [each.read_bytes() for each in Path("given").iterdir()]
    return [code for code in modules if name.encode() in code]


def writes_through_an_address(code):
    """No test shader does so by itself, and every instrumented one does."""
    return any(
        each.opcode == Op.Capability
        and each.operands[0] == Capability.PhysicalStorageBufferAddresses
        for each in Module(code).instructions
    )


def journal(kind):
    lines = map(json.loads, Path("trace/journal.jsonl").read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


@pytest.mark.parametrize("passes", PASSES)
@pytest.mark.parametrize(
    ("driver", "pipeline"),
    [(driver, name) for name, each in PIPELINES.items() for driver in each.drivers],
)
def test_the_driver_compiles_what_gpusonde_made(driver, pipeline, passes):
    pipeline, passes = PIPELINES[pipeline], PASSES[passes]
    options = list(passes.options)
    if passes.watches:
        options += [f"--watch={name}:{WATCHED_LINE}" for name in pipeline.shaders]

    result = observe_compiling(pipeline.command(driver, passes.prints), *options)

    (device,) = journal("device")
    assert DEVICE_NAMES[driver] in device["name"]
    layers_from_below = re.findall(r'Inserted device layer "(\w+)"', result.stderr)
    assert layers_from_below == [VALIDATION, "VK_LAYER_GPUSONDE_probe"]
    assert result.validation_errors == set(), result.stderr
    trouble = [each for each in journal("notice") if each["weight"] != "advice"]
    # The shim executes nothing: no invocation, and not the copy that brings sums back.
    unexecuted = ("driver_unproved", "no_invocation_kept", "digests_unread", "errors_unread")
    assert [each["text"] for each in trouble if each["code"] not in unexecuted] == []
    for name in pipeline.shaders:
        given = given_modules(name)
        if pipeline.settings.get("supply") == "object":
            # The layer makes the plain object too, for vkGetShaderBinaryDataEXT.
            given.remove(stage_shader(name, passes.prints).read_bytes())
        # A second one would be the original, which gpusonde falls back on after a refusal.
        (code,) = given
        assert writes_through_an_address(code), name
        require_valid(code)


@pytest.mark.parametrize("driver", DEVICE_NAMES)
def test_with_no_pass_the_driver_gets_the_original(driver):
    observe_compiling(PIPELINES["compute"].command(driver, prints=False))
    original = stage_shader("plain.comp", prints=False).read_bytes()
    assert given_modules("plain.comp") == [original]
    assert not writes_through_an_address(original)


@pytest.mark.parametrize("driver", DEVICE_NAMES)
def test_the_validation_layer_objects_to_an_invalid_shader(driver):
    without_the_feature = Pipeline("compute", ["memory_model.comp"], {"memory_model": 0})
    result = observe_compiling(without_the_feature.command(driver, prints=False))
    assert "VUID-VkShaderModuleCreateInfo-pCode-08740:" in result.validation_errors


@pytest.mark.parametrize(
    ("driver", "size", "has_it"), [("radv", 32, True), ("anv", 16, True), ("nvk", 64, False)]
)
def test_a_pipeline_gets_another_size_of_subgroup_if_its_device_has_it(driver, size, has_it):
    program = PIPELINES["lanes"].command(driver, prints=False)
    result = observe_compiling(program, "--subgroup-size", size)
    (device,) = journal("device")
    assert result.validation_errors == set(), result.stderr
    assert ("did not take effect" not in result.stderr) == has_it
    assert (device["subgroup_size"] == size) == has_it
