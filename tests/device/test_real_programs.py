"""Programs that others wrote."""

import os
import re
import sys

import pytest
from building import PROGRAMS
from checking import CHECKS
from running import cli, execute, faults, observe

import gpusonde
from gpusonde.symbols.demangle import demangle

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

SLANG_PROGRAM = [sys.executable, PROGRAMS / "slang_print.py"]


def through_the_loader(script, monkeypatch):
    # Given either variable, ncnn loads the driver itself, and no layer sees it.
    monkeypatch.setenv("VK_ADD_DRIVER_FILES", os.environ.get("VK_DRIVER_FILES", ""))
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.delenv(name, raising=False)
    return [sys.executable, PROGRAMS / script]


@pytest.mark.parametrize("script", ["wgpu_sum.py", "ncnn_net.py"])
def test_results_are_unchanged_and_the_table_agrees_with_a_layer_below(script, monkeypatch):
    program = through_the_loader(script, monkeypatch)
    env = {"WGPU_BACKEND_TYPE": "Vulkan", **faults("spy-memory")}
    alone = execute(*program, env=env)
    observed = observe(program, "-o", "trace", env=env)
    assert observed.stdout == alone.stdout != ""
    sizes = [int(each) for each in re.findall(r"spy: allocation of (\d+)", alone.stderr)]
    assert sum(allocated for _, _, allocated, _, _ in observed.rows) == sum(sizes) > 0
    assert max(sizes) <= sum(peak for _, peak, *_ in observed.rows) <= sum(sizes)
    assert "dispatch" in gpusonde.open("trace").log["event"].to_pylist()
    assert "allocated in " in cli("memory", "trace").stdout


@pytest.mark.parametrize("script", ["wgpu_sum.py", "ncnn_net.py"])
def test_no_check_finds_anything_or_changes_the_results(script, monkeypatch):
    program, env = through_the_loader(script, monkeypatch), {"WGPU_BACKEND_TYPE": "Vulkan"}
    checked = observe(program, "--fail-on", ",".join(CHECKS), env=env, validate=False)
    assert checked.stdout == execute(*program, env=env).stdout != ""


def test_rusts_names_are_plain():
    mangled = "_ZN4core3ptr30drop_in_place$LT$a..B$u20$$GT$17h0123456789abcdefE"
    assert demangle(mangled) == "core::ptr::drop_in_place<a::B >"


def test_slang():
    assert observe(SLANG_PROGRAM, "--sort", validate=False).lines[:2] == [
        "kernel.slang:5 [0,0,0] slang 0 0.000000",
        "kernel.slang:5 [1,0,0] slang 1 0.500000",
    ]


def test_the_slang_include():
    result = observe(SLANG_PROGRAM, "--fail-on", "assert", status=1, validate=False)
    assert "kernel.slang:6 [1,0,0] assert: id 1 in the compute stage of kernel" in result.stdout


def test_watching_slang():
    watches = ["--watch=kernel.slang:4", "--watch=kernel.slang:5:part", "--only=1", "--no-prefix"]
    lines = observe(SLANG_PROGRAM, *watches, validate=False).lines
    assert [line for line in lines if "part" in line] == ["part = 0.5"] * 2
