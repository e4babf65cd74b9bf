"""The fixture and the marker, in pytest runs of their own."""

import re
import sys
import textwrap
from pathlib import Path

import pytest
from building import TESTS, compute
from running import command, execute

PRELUDE = """
import subprocess, pytest, wgpu
from gpusonde.runtimes.vulkan import self_test

def new_device():
    return wgpu.gpu.request_adapter_sync().request_device_sync()

def allocate(device, mebibytes):
    return device.create_buffer(size=mebibytes << 20, usage="STORAGE")
"""
SUITE = """
kept = []

@pytest.fixture(scope="session")
def device():
    return new_device()

@pytest.fixture
def held(device):
    return allocate(device, 210)

def test_unobserved(device):
    self_test.main_on(0)

@pytest.mark.parametrize("runs", [2, 1])
def test_own_messages(gpusonde, runs):
    assert len(gpusonde.messages) == 0
    for _ in range(runs):
        self_test.main_on(0)
    assert gpusonde.messages["text"].to_pylist() == ["doctor 42"] * 4 * runs
    assert gpusonde.allocations["size"].to_pylist() == [4096] * runs

def test_the_device_of_a_wider_fixture(device, gpusonde):
    buffer = allocate(device, 200)
    assert gpusonde.allocations["size"].to_pylist() == [200 << 20]

@pytest.mark.gpusonde(fail_on="leak,nan,assert", max_memory="300M")
def test_clean(held):
    subprocess.run({clean})

@pytest.mark.gpusonde(fail_on="leak")
def test_leak(device):
    kept.append(allocate(device, 220))

@pytest.mark.gpusonde(max_memory="100M")
def test_limit(device):
    allocate(device, 230).destroy()

@pytest.mark.gpusonde(fail_on="nan")
def test_nan():
    subprocess.run({nan})

@pytest.mark.gpusonde(fail_on=["assert"])
class TestInherited:
    @pytest.mark.gpusonde(fail_on="leak")
    def test_assertion(self):
        subprocess.run({assertion})

@pytest.mark.gpusonde
def test_plain_failure():
    self_test.main_on(0)
    assert 1 == 2
"""


def run_pytest(text, *options):
    Path("test_it.py").write_text(PRELUDE + textwrap.dedent(text))
    arguments = ("-rN", "-p", "no:cacheprovider", "--strict-markers", *options)
    return execute(sys.executable, "-m", "pytest", *arguments, env={"WGPU_BACKEND_TYPE": "Vulkan"})


def reports(result):
    parts = re.split(r"(?m)^_+ (?:ERROR at setup of )?(?:\w+\.)?(test_\w+) _+$", result.stdout)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_the_fixture_and_each_marker(options):
    bodies = {
        "clean": 'debugPrintfEXT("fine");',
        "nan": "data[1] = floatBitsToUint(sqrt(float(data[0]) - 4));",
        "assertion": 'debugPrintfEXT("noise"); if (i == 63) debugPrintfEXT("assert: i is %u", i);',
    }
    programs = {
        name: command("compute", shader=compute(each, size=64)) for name, each in bodies.items()
    }
    result = run_pytest(SUITE.format(**programs), *options)
    assert "5 failed, 5 passed in" in result.lines[-1], result.stdout
    failed = reports(result)
    assert "gpusonde: leaked 220 MiB" in failed["test_leak"]
    assert "over the limit of 104,857,600 B" in failed["test_limit"]
    assert "gpusonde: test.comp:1: 64 NaNs" in failed["test_nan"]
    assert "sqrt(-4) = nan" in failed["test_nan"]
    assert re.search(
        r"Captured gpusonde call -+\ntest.comp:1 \[63,0,0\] assert: i is 63\n",
        failed["test_assertion"],
    )
    assert "and 14 more messages" in failed["test_assertion"]
    assert failed["test_plain_failure"].count("doctor 42") == 4


def test_no_verdict_depends_on_the_tests_before_it():
    first = command("compute", shader=compute('debugPrintfEXT("%u", i);'))
    second = command("compute", shader=compute('debugPrintfEXT("%f", sqrt(float(data[0]) - 1));'))
    suite = f"""
        import gpusonde, iree.compiler, numpy as np
        from test_iree import CPU
        kept = []
        @pytest.fixture(scope="module")
        def double():
            source = "func.func @f(%a: tensor<?xf32>) -> tensor<?xf32> {{{{" \\
                "%r = arith.addf %a, %a : tensor<?xf32>  return %r : tensor<?xf32> }}}}"
            code = iree.compiler.compile_str(source.format(), extra_args=CPU)
            model = gpusonde.load_iree(code, device="local-sync")
            return lambda size: model.f(np.ones(size, "f"))
        @pytest.fixture
        def held(double):
            return double(1000)
        def test_first(gpusonde):
            subprocess.run({first})
        def test_same_line_with_a_trap(gpusonde):
            subprocess.run({second})
            assert gpusonde.arguments("test.comp:1")[0].dtype == "f"
        @pytest.mark.gpusonde(fail_on="assert")
        def test_unseen():
            subprocess.run({first}, env={{}})
        @pytest.mark.gpusonde(fail_on="nan")
        def test_no_shader(double):
            double(1)
        @pytest.mark.gpusonde(max_memory="1M")
        def test_large(double):
            double(1 << 20)
        @pytest.mark.gpusonde(fail_on="leak", max_memory="1M")
        def test_small(held, double):
            double(4)
        @pytest.mark.gpusonde(fail_on="leak")
        def test_late_fixture(request):
            request.getfixturevalue("held")
        @pytest.mark.gpusonde(fail_on="leak")
        def test_kept(double):
            kept.append(double(256))
    """
    result = run_pytest(
        suite, "-W", "error::RuntimeWarning", "-o", f"pythonpath={TESTS} {TESTS.parent}"
    )
    failed = reports(result)
    assert [*failed] == ["test_unseen", "test_no_shader", "test_large", "test_kept"], result.stdout
    assert "no device was observed" in failed["test_unseen"]
    assert "no Vulkan device was seen" in failed["test_no_shader"]
    assert "leaked 1 KiB" in failed["test_kept"]


def test_a_run_that_does_not_use_it_loads_and_starts_nothing():
    Path("test_it.py").write_text("""
import os, sys
def test_it():
    assert sorted(m for m in sys.modules if m.startswith(("gpusonde", "pyarrow", "numpy"))) == [
        "gpusonde", "gpusonde.pytest_plugin"]
    assert "GPUSONDE_SOCKET" not in os.environ
""")
    assert "1 passed" in execute(sys.executable, "-m", "pytest").lines[-1]


def test_a_device_that_is_made_on_import_needs_the_early_start():
    suite = """
        device = new_device()
        @pytest.mark.gpusonde(max_memory="1G")
        def test_it():
            allocate(device, 200)
    """
    assert "set gpusonde_early = true" in reports(run_pytest(suite))["test_it"]
    assert "1 passed in" in run_pytest(suite, "-o", "gpusonde_early=true").lines[-1]


def test_options_and_mistakes():
    suite = """
        def test_options(gpusonde):
            self_test.main_on(0)
            assert gpusonde.messages["x"].to_pylist() == [1, 2]
            assert "submit" in gpusonde.log["event"].to_pylist()
        @pytest.mark.gpusonde(fail_on="leek")
        def test_misspelt(): pass
        @pytest.mark.gpusonde("leak")
        def test_unnamed(): pass
        @pytest.mark.gpusonde(fail_on="nan")
        def test_no_trap(): pass
    """
    result = run_pytest(
        suite, "-o", "gpusonde_options=only = 1..2\nlog = Error", "-o", "gpusonde_early=true"
    )
    failed = reports(result)
    assert "1 passed" in result.lines[-1]
    assert "'leek' is not a finding" in failed["test_misspelt"]
    assert "write the marker like" in failed["test_unnamed"]
    assert "add trap_nan to gpusonde_options" in failed["test_no_trap"]
    assert "'onyl'" in reports(run_pytest(suite, "-o", "gpusonde_options=onyl=1"))["test_options"]
