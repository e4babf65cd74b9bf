"""The archive, with no network, in a root that has only what it assumes."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from building import TESTS
from running import execute

from bundle.devices import has_gpu_hardware

ROOT = TESTS.parent
ARCHIVE = ROOT / "dist" / "gpusonde-bundle.tar.gz"
BARE_ROOT = ROOT / "build" / "bare-root"
# Between them these use each compiler, SPIRV-Tools, both test layers and a real program.
FEW_TESTS = {
    "test_printf.py::test_a_message_has_its_line_and_invocation": "passed",
    "test_stages.py::test_the_two_stages_that_every_device_has[module]": "passed",
    "test_check_uninit.py::test_optimised_code_has_no_variable_left": "passed",
    "test_paths.py::test_a_shader_with_no_printf_reaches_the_driver_untouched": "passed",
    "test_real_programs.py::test_no_check_finds_anything_or_changes_the_results[wgpu_sum.py]": (
        "passed"
    ),
    "test_paths.py::test_the_loaders_structures_agree_with_its_header": "passed",
    "test_check_loops.py::test_a_loop_that_never_ends_is_reported_while_it_runs": "left out",
}

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    yield folder / "gpusonde-bundle"
    shutil.rmtree(folder)


def in_bare_root(unpacked, *command):
    return execute(ROOT / "scripts" / "in-bare-root", unpacked.parent, *command, timeout=500)


def results(unpacked):
    return json.loads((unpacked / "results" / "results.json").read_text())


def test_it_is_small_and_has_a_licence_for_each_thing_in_it(unpacked):
    assert ARCHIVE.stat().st_size < 50 << 20
    listed = [each.split()[0] for each in (unpacked / "licences/INDEX").read_text().splitlines()]
    assert {"glslang", "libstdcxx", "libvulkan-loader", "plotly", "spirv-cross"} <= set(listed)
    assert len(listed) > len(list((unpacked / "wheels").iterdir()))
    assert [name for name in listed if not (unpacked / "licences" / name).is_dir()] == []


def test_the_root_is_bare(unpacked):
    for name in ("libvulkan.so*", "vulkan*.h", "glslang*", "spirv-*", "libEGL*", "click"):
        assert not [e for e in BARE_ROOT.rglob(name) if e.parent.name != "_vendor"]
    assert "Read-only" in in_bare_root(unpacked, "touch", "/tmp/file").stderr
    interfaces = in_bare_root(unpacked, "cat", "/proc/net/route")
    assert (interfaces.status, interfaces.lines[1:]) == (0, [])


def test_every_part_passes(unpacked):
    chosen = " or ".join(each.partition("::")[2] for each in FEW_TESTS)
    # The root has this machine's /dev, and no driver for a GPU that it may show.
    device = ["--device", "cpu"] * has_gpu_hardware()
    result = in_bare_root(unpacked, "gpusonde-bundle/run", "-k", chosen, *device)
    logs = {each.name: each.read_text() for each in (unpacked / "results").iterdir()}
    assert result.status == 0, result.stdout + result.stderr + logs["tests.log"][-4000:]
    saved = results(unpacked)
    assert {each["name"]: each["state"] for each in saved["parts"]} == dict.fromkeys(
        ("install", "doctor", "benchmark", "tests"), "passed"
    )
    outcomes = {e["test"].removeprefix("tests/device/"): e["outcome"] for e in saved["tests"]}
    assert FEW_TESTS.items() <= outcomes.items()
    assert "glibc 2.28" in saved["system"]
    for name in ("summary.txt", "device.txt", "doctor.log", "tests.log"):
        assert saved["device"]["name"] in logs[name]
    assert logs["summary.txt"].startswith("PASSED, within -k ")
    assert "no GPU was tested" in logs["summary.txt"]
    assert "gpusonde check" in logs["benchmark.log"]


def test_nvidias_library_is_found_with_no_manifest(unpacked):
    """lavapipe stands in for it, under its name."""
    folder = unpacked.parent / "driver"
    folder.mkdir()
    (folder / "libGLX_nvidia.so.0").symlink_to("/opt/lavapipe/libvulkan_lvp.so")
    (folder / "manifests").mkdir()
    hide = "import ctypes; assert not ctypes.CDLL(None).mount(%r, %r, 0, 4096, 0)"
    hide %= (b"/mnt/driver/manifests", b"/usr/share/vulkan/icd.d")
    listing = ["sh", "-ec", 'python3 -c "$0"; gpusonde-bundle/run --list', hide]
    assert in_bare_root(unpacked, *listing).status == 125
    found = in_bare_root(unpacked, "env", "LD_LIBRARY_PATH=/mnt/driver:/opt/lavapipe", *listing)
    assert found.status == 0, found.stdout + found.stderr
    assert "llvmpipe" in found.stdout and "libGLX_nvidia.json" in found.stdout


def test_a_refusal_is_recorded_and_nothing_counts_as_passed(unpacked):
    result = in_bare_root(unpacked, "gpusonde-bundle/run", "--device", "Radeon")
    saved = results(unpacked)
    assert (result.status, saved["status"], saved["device"]) == (125, "incomplete", None)
    assert "no device matches --device Radeon" in saved["problem"]
    assert {each["state"] for each in saved["parts"]} == {"NOT RUN"}


ISOLATE = """
import subprocess, sys
from bundle import devices, environment
variables = environment.prepare()
both = devices._list(variables | {"VK_DRIVER_FILES": sys.argv[1]}).devices
assert len({each.driver for each in both}) == 2, both
for each in both:
    variables = devices.isolate(each, environment.prepare())
    seen = subprocess.check_output("vulkaninfo", env=variables, text=True)
    assert [other.name in seen for other in both] == [other == each for other in both]
"""


def test_each_of_a_drivers_devices_can_be_the_only_one(unpacked):
    """Two lavapipes of different versions stand in for two cards."""
    # The newer one first, since it cannot do with the X libraries that the other would load.
    places = (ROOT / "build" / "newer-vulkan", Path("/usr"))
    manifests = [next(each.glob("share/vulkan/icd.d/lvp_icd*.json")) for each in places]
    command = [sys.executable, "-c", ISOLATE, ":".join(map(str, manifests))]
    result = execute(*command, cwd=unpacked / "source")
    assert result.status == 0, result.stderr
