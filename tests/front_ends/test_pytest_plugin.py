"""The fixture and the marker, in pytest runs of their own."""

import re
import sys
from pathlib import Path

import pytest
from building import TESTS, compute
from pytest_runs import reports, run_pytest
from running import command, execute, faults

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
    assert "test.comp:1: error: sqrt(-4) = nan [nan]" in failed["test_nan"]
    assert "64 invocations in all" in failed["test_nan"]
    assert failed["test_assertion"].count("assert: i is 63") == 1
    assert "invocation [63,0,0]" in failed["test_assertion"]
    assert re.search(r"Captured gpusonde call -+\ntest.comp:1 \S+ noise", failed["test_assertion"])
    assert "and 14 more messages" in failed["test_assertion"]
    assert failed["test_plain_failure"].count("doctor 42") == 4


def test_a_leak_inside_a_pool_is_seen_and_a_pools_new_block_is_not_blamed():
    suite = """
    kept = []
    @pytest.fixture(scope="session")
    def device():
        return new_device()
    @pytest.mark.gpusonde(fail_on="leak")
    def test_small_leak(device):
        kept.append(device.create_buffer(size=4096, usage="STORAGE"))
    @pytest.mark.gpusonde(fail_on="leak")
    def test_tidy(device, gpusonde):
        buffers = [allocate(device, 20) for _ in range(12)]
        assert len(gpusonde.resources) == 12
        for each in buffers:
            each.destroy()
        device._poll()
    @pytest.mark.gpusonde(fail_on="leak")
    def test_a_new_device_and_an_upload(gpusonde):
        kept.append(device := new_device())
        buffer = device.create_buffer_with_data(data=bytes(4096), usage="STORAGE|COPY_SRC")
        device.queue.read_buffer(buffer)
        buffer.destroy()
        assert any(gpusonde.allocations["leaked"].to_pylist())
    """
    result = run_pytest(suite)
    assert "1 failed, 2 passed" in result.lines[-1], result.stdout
    leak = r"leaked 4 KiB in 1 buffer from test_small_leak \(.*test_it.py:\d+\)"
    assert re.search(leak, reports(result)["test_small_leak"])


def test_no_verdict_depends_on_the_tests_before_it():
    first = command("compute", shader=compute('debugPrintfEXT("%u", i);'))
    second = command("compute", shader=compute('debugPrintfEXT("%f", sqrt(float(data[0]) - 1));'))
    suite = f"""
        import gpusonde, iree.compiler, numpy as np
        from iree_models import CPU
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


KERNEL = """
    from wgpu.backends.wgpu_native.extras import set_instance_extras
    SOURCE = '''@group(0) @binding(0) var<storage, read_write> data: array<f32>;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        data[id.x] = sqrt(data[id.x + 4] - 1);
    }'''
    @pytest.fixture(scope="session")
    def launch():
        set_instance_extras(flags=["Debug"])
        device = new_device()
        module = device.create_shader_module(code=SOURCE, label="root")
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        buffer = device.create_buffer(size=32, usage="STORAGE|COPY_SRC")
        entries = [{"binding": 0, "resource": {"buffer": buffer}}]
        group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        def launch(wait=True):
            encoder = device.create_command_encoder()
            work = encoder.begin_compute_pass()
            work.set_pipeline(pipeline)
            work.set_bind_group(0, group)
            work.dispatch_workgroups(1)
            work.end()
            device.queue.submit([encoder.finish()])
            if wait:
                device.queue.read_buffer(buffer)
        return launch
"""


def test_a_watch_on_a_pipeline_of_the_session_warns_of_nothing():
    suite = """
    @pytest.mark.parametrize("turn", range(2))
    def test_it(launch, gpusonde, turn):
        launch()
        assert len(gpusonde.messages) == 4
    """
    options = ("-W", "error::RuntimeWarning", "-o", "gpusonde_options=watch=root:3")
    result = run_pytest(KERNEL + suite, *options)
    assert "2 passed in" in result.lines[-1], result.stdout


def test_each_test_has_the_digests_of_its_own_launches():
    suite = """
    @pytest.mark.parametrize("launches", [2, 1, 3])
    def test_it(launch, gpusonde, launches):
        for _ in range(launches):
            launch()
        assert gpusonde.digests["count"].to_pylist() == [4] * launches
    """
    options = ("-W", "error::RuntimeWarning", "-o", "gpusonde_options=digest")
    result = run_pytest(KERNEL + suite, *options)
    assert "3 passed in" in result.lines[-1], result.stdout


def test_each_failing_test_has_reports_of_its_own():
    suite = """
    @pytest.mark.gpusonde(fail_on="nan")
    @pytest.mark.parametrize("turn", range(3))
    def test_it(launch, gpusonde, turn):
        assert gpusonde.findings == []
        launch()
        assert [each.count for each in gpusonde.findings] == [4]
    """
    said = run_pytest(KERNEL + suite).stdout
    assert "AssertionError" not in said
    assert said.count("root:3: error: sqrt(-1) = nan") == said.count("= nan") == 3, said
    assert said.count("4 invocations in all") == 3


def test_an_incomplete_check_fails_its_test_and_no_other():
    sound = command("compute", shader=compute("data[1] = uint(sqrt(float(data[0])));"))
    suite = f"""
    import os
    @pytest.mark.gpusonde(fail_on="nan")
    def test_blind():
        subprocess.run({sound}, env=os.environ | {faults("no-address")})
    @pytest.mark.gpusonde(fail_on="nan", allow_incomplete=True)
    def test_allowed():
        subprocess.run({sound}, env=os.environ | {faults("no-address")})
    @pytest.mark.gpusonde(fail_on="nan")
    def test_seeing():
        subprocess.run({sound})
    @pytest.mark.gpusonde(fail_on="nan")
    def test_outlived(request):
        child = subprocess.Popen({sound} + ["pause=1"], stdin=-1, stderr=-1)
        request.addfinalizer(child.communicate)
        child.stderr.readline()
    @pytest.mark.gpusonde(fail_on="inf")
    def test_unwaited(launch):
        launch(wait=False)
    @pytest.mark.gpusonde(fail_on="inf")
    def test_waited(launch):
        launch()
    """
    result = run_pytest(KERNEL + suite)
    failed = reports(result)
    assert [*failed] == ["test_blind", "test_outlived", "test_unwaited"], result.stdout
    assert "the nan check is incomplete: shaders cannot print" in failed["test_blind"]
    assert "wait for the device first" in failed["test_unwaited"]


def test_an_obstacle_that_a_wider_fixture_met_holds_for_every_test(monkeypatch):
    for name, value in faults("refuse-instrumented").items():
        monkeypatch.setenv(name, value)
    suite = """
    @pytest.mark.gpusonde(fail_on="nan")
    @pytest.mark.parametrize("turn", range(2))
    def test_it(launch, turn):
        launch()
    """
    said = run_pytest(KERNEL + suite).stdout
    assert said.count("gpusonde: the nan check is incomplete: the driver") == 2, said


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
