"""IREE: on Vulkan through the layer, and on the CPU through the adapter."""

import re
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from building import TESTS
from iree_models import CPU, compiled
from running import cli, execute, faults, observe

import gpusonde

pytestmark = pytest.mark.driver_independent

EXAMPLE = TESTS.parent / "examples" / "iree"
RUN_MODULE = Path(sys.executable).with_name("iree-run-module")
VULKAN = ["--iree-hal-target-device=vulkan"]
INPUTS = ["--input=1x16xi8=3", "--input=16x8xi8=20", "--input=8x4xi8=2"]


def on_vulkan(source, *inputs):
    return [RUN_MODULE, f"--module={compiled(source, VULKAN)}", "--device=vulkan", *inputs]


def python(script, *options, status=0):
    prelude = "import gpusonde, numpy as np, iree.runtime as rt\n"
    return observe([sys.executable, "-c", prelude + script], *options, status=status)


def test_on_vulkan_the_table_equals_an_independent_count():
    program = on_vulkan((EXAMPLE / "classifier.mlir").read_text(), *INPUTS)
    alone = execute(*program, env=faults("spy-memory"))
    events = re.findall(r"spy: (?:allocation of (\d+)|free)", alone.stderr)
    total = sum(int(size) for size in events if size)
    # Every allocation comes before the first free, and each has one.
    assert [bool(size) for size in events] == [True] * (len(events) // 2) + [False] * (
        len(events) // 2
    )
    result = observe(program, "--log", "Kernel", validate=False)
    assert result.stdout == alone.stdout
    assert "1x4xi32=[48 48 48 48]" in result.lines
    assert np.sum([row[1:] for row in result.rows], axis=0).tolist() == [total] * 3 + [0]
    assert ["dispatch of" in line for line in result.log] == [True] * 2


def test_on_vulkan_a_nan_is_trapped():
    source = """func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
        %r = math.sqrt %a : tensor<4xf32>
        return %r : tensor<4xf32> }"""
    program = on_vulkan(source, "--input=4xf32=4,-1,9,16")
    result = observe(program, "--fail-on", "nan", "--no-prefix", validate=False, status=1)
    assert [line for line in result.lines if re.match(r"sqrt\(.*-1.*\) = .*nan", line)]


@pytest.mark.parametrize("device", ["local-sync", "local-task"])
def test_the_example_on_the_cpu(device):
    result = observe([sys.executable, EXAMPLE / "classify.py", device], "-o", "trace")
    assert result.lines == [
        "hidden#0 [0,0,0] 1x8xint8=52, 0, 101, 0, 98, 63, 89, 56",
        "scores [6858, 11242, -4258, -15915] match",
    ]
    assert (result.notices, result.stderr.count("\n")) == ([], 3)
    report = cli("memory", "trace")
    assert report.rows == result.rows
    assert "totals, not single allocations" in report.stdout
    assert re.search(r"invocation +1 .* ms +classify", cli("log", "trace", "--summary").stdout)


def test_the_rows_equal_irees_own_byte_for_byte():
    compiled((EXAMPLE / "classifier.mlir").read_text(), CPU)
    script = """device = rt.get_device("local-sync")
model = gpusonde.load_iree("model.vmfb", device=device)
kept = [model["classify"](*(np.ones(each, "i1") for each in ((1, 16), (16, 8), (8, 4)))) for _ in range(3)]
del kept[0]
print(device.allocator.formatted_statistics, end="")"""  # noqa: E501
    result = python(script, "--no-messages", "--fail-on", "leak", status=1)
    assert result.stderr.splitlines()[1:3] == result.lines
    assert result.notices == ["--fail-on leak: device 0 ended with 32 B live"]


@pytest.mark.parametrize(
    ("shape", "element", "dtype"),
    [((), "f32", "f4"), ((3, 100), "f16", "f2"), ((2, 67), "i64", "i8"), ((5,), "i16", "i2")],
)
def test_traced_tensors_keep_their_type_and_values_in_a_capture(shape, element, dtype):
    tensor = f"tensor<{''.join(f'{each}x' for each in shape)}{element}>"
    compiled(
        f"""func.func @f(%a: {tensor}) -> {tensor} {{
        flow.tensor.trace "a" = [%a : {tensor}]
        return %a : {tensor} }}""",
        CPU,
    )
    script = f"""import gpusonde, numpy as np
values = (np.arange(np.prod({shape})) - 3).astype({dtype!r}).reshape({shape})
with gpusonde.capture() as trace:
    gpusonde.load_iree("model.vmfb", device="local-sync").f(values)
(got,) = trace.arguments("a")
print(got.dtype == values.dtype, (got.reshape({shape}) == values).all(), len(trace.memory) > 0)"""
    result = execute(sys.executable, "-c", script)
    assert (result.stdout, result.stderr) == ("True True True\n", "")


DYNAMIC = """func.func @f(%a: tensor<?xf32>) -> tensor<?xf32> {
    %zero = arith.constant 0 : index
    %size = tensor.dim %a, %zero : tensor<?xf32>
    flow.tensor.trace "a" = [%a : tensor<?xf32>{%size}]
    return %a : tensor<?xf32> }"""


def launched(script, **choices):
    prelude = "import gpusonde, numpy as np\n"
    return gpusonde.run([sys.executable, "-c", prelude + script], **choices)


def test_each_invocation_is_a_launch_and_two_models_stay_apart():
    Path(compiled(DYNAMIC.replace('"a"', '"b"'), CPU)).rename("other.vmfb")
    compiled(DYNAMIC, CPU)
    script = """one, two = map(gpusonde.load_iree, ("model.vmfb", "other.vmfb"))
for model in (one, two, one):
    model.f(np.ones(4, "f4"))"""
    before = time.time_ns()
    trace = launched(script, timing=True)
    launches = trace.launches.to_pylist()
    one, two = (row["kernel"] for row in launches[:2])
    assert one != two and all(re.fullmatch("f~[0-9a-f]{4}", each) for each in (one, two))
    assert [(row["launch"], row["kernel"]) for row in launches] == [(1, one), (2, two), (3, one)]
    # The log has the name that a kernel had at the time.
    assert [(row["kernel"], row["duration_ns"]) for row in trace.log.to_pylist()] == [
        (name, row["duration"]) for name, row in zip(("f", two, one), launches, strict=True)
    ]
    moments = [before]
    for row in launches:
        moments += [row["start"], row["start"] + row["duration"]]
    assert moments == sorted(set(moments))
    assert moments[-1] < time.time_ns()
    untimed = launched(script.replace("one, two =", "two, one =")).launches
    assert untimed["duration"].to_pylist() == [None] * 3
    assert untimed["kernel"].to_pylist() == [two, one, two]


def test_on_vulkan_an_invocation_is_no_launch():
    compiled((EXAMPLE / "classifier.mlir").read_text(), VULKAN)
    script = """model = gpusonde.load_iree("model.vmfb", device="vulkan")
model.classify(*(np.ones(each, "i1") for each in ((1, 16), (16, 8), (8, 4))))"""
    trace = launched(script, timing=True)
    assert "invocation" in trace.log["event"].to_pylist()
    assert "invoke" not in trace.launches["command"].to_pylist()


def test_threads_that_load_and_invoke_at_once_share_one_table():
    compiled(DYNAMIC, CPU)
    script = """import sys, threading
sys.setswitchinterval(1e-6)
device, start = rt.get_device("local-sync"), threading.Barrier(8)
def work():
    start.wait()
    model = gpusonde.load_iree("model.vmfb", device=device)
    for _ in range(20):
        model.f(np.ones(4, "f4"))
threads = [threading.Thread(target=work) for _ in range(8)]
[each.start() for each in threads], [each.join() for each in threads]
print(device.allocator.formatted_statistics, end="")"""
    result = python(script)
    assert (len(result.lines), result.notices) == (8 * 20 + 2, [])
    assert result.stderr.splitlines()[1:] == result.lines[-2:]


def test_a_forked_child_does_not_repeat_the_table_of_its_parent():
    compiled(DYNAMIC, CPU)
    script = """import atexit, os
gpusonde.load_iree("model.vmfb", device="local-sync").f(np.ones(4, "f4"))
# IREE alone hangs when a forked child shuts down.
os.wait() if os.fork() else (atexit._run_exitfuncs(), os._exit(0))"""
    assert len(python(script).rows) == 2


def test_dynamic_shapes_and_a_model_that_was_loaded_too_early():
    compiled(DYNAMIC, CPU)
    script = """import copy, gpusonde, numpy as np
early = gpusonde.load_iree("model.vmfb", device="local-sync")
with gpusonde.capture() as trace:
    model = copy.copy(gpusonde.load_iree("model.vmfb", device="local-sync"))
    for each, size in ((early, 1), (model, 2), (model, 3)):
        each.f(np.ones(size, "f4"))
print(model.f.vm_function.name, trace.arguments("a#0:3xfloat32")[0].tolist())
trace.arguments("a")"""
    result = execute(sys.executable, "-c", script)
    assert result.lines == ["f [[1.0, 1.0, 1.0]]"]
    assert result.stderr.count("loaded before capture()") == 1
    assert "choose one of a#0:2xfloat32, a#0:3xfloat32" in result.stderr


def test_without_gpusonde_the_program_runs_as_under_plain_iree():
    result = execute(sys.executable, EXAMPLE / "classify.py")
    assert result.lines == ["scores [6858, 11242, -4258, -15915] match"]
    assert "1x8xi8=[52 0 101 0 98 63 89 56]" in result.stderr


def test_a_failed_invocation_is_logged_and_raised():
    compiled((EXAMPLE / "classifier.mlir").read_text(), CPU)
    result = python("gpusonde.load_iree('model.vmfb').classify(1)", "--log", "Error", status=1)
    assert [line.startswith("[Error] invoked classify") for line in result.log] == [True]
    assert "Traceback" in result.stderr


@pytest.mark.parametrize(
    ("module", "device"),
    [("none.vmfb", "local-sync"), (b"x" * 99, "local-sync"), (b"", "no-such"), (3, "local-sync")],
)
def test_a_module_that_cannot_load_is_an_error(module, device):
    with pytest.raises(gpusonde.Error, match="IREE cannot load"):
        gpusonde.load_iree(module, device=device)
