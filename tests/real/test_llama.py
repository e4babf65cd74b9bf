"""llama.cpp, unchanged, under gpusonde. See `make real`."""

import math
import re

import llama
import pytest
from checking import CHECKS
from limits import run_limited
from running import GPUSONDE, cli

import gpusonde

# The first test also waits for the downloads. Each run has a shorter limit of its own.
pytestmark = pytest.mark.timeout(3600)


def observed(*options, planted=None, **limits):
    program = llama.command(planted=planted)
    return run_limited(GPUSONDE, "run", *options, "--", *program, env=llama.ENVIRONMENT, **limits)


@pytest.fixture(scope="module")
def text_alone():
    result = run_limited(*llama.command(), env=llama.ENVIRONMENT)
    assert result.status == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def traced_run(tmp_path_factory):
    """The result of a run with -o, and its trace."""
    path = tmp_path_factory.mktemp("llama") / "trace"
    result = observed("-o", path)
    assert result.status == 0, result.stderr
    return result, gpusonde.open(path)


def test_the_text_is_sensible_and_the_same_as_alone(text_alone, traced_run):
    result, _ = traced_run
    assert text_alone.startswith(f"{llama.PROMPT} Paris")
    assert result.stdout == text_alone


def test_the_trace_is_finished_and_has_the_weights_and_the_dispatches(traced_run):
    result, trace = traced_run
    assert (trace.finished, trace.status) == (True, 0)
    sizes = trace.allocations["size"].to_pylist()
    assert sum(sizes) == sum(allocated for _, _, allocated, _, _ in result.rows)
    # All of the file is weights, but for the tokenizer.
    assert max(sizes) == pytest.approx(llama.model().stat().st_size, rel=0.02)
    # Each of the 8 tokens goes through 30 layers, and each layer has 7 matrices.
    assert trace.log["event"].to_pylist().count("dispatch") >= 8 * 30 * 7


def test_the_memory_report_tells_the_weights_from_the_cache_once(traced_run):
    text = cli("memory", traced_run[1].path).stdout
    made_in = re.findall(r"MiB  \d+ buffers?\n +created in ([\w:]+)", text)
    assert [each.rpartition("::")[2] for each in made_in] == [
        "load_tensors",
        "graph_reserve",
        "llama_kv_cache",
    ]


def test_kernels_by_time(text_alone):
    result = observed("--timing", "-o", "trace")
    assert (result.status, result.stdout) == (0, text_alone)
    costliest = result.stderr.partition("[[ time by kernel ]]")[2].splitlines()[2]
    assert re.search(r"% +(matmul|mul_mat)_", costliest)
    launches = gpusonde.open("trace").launches
    assert len(launches) >= 8 * 30 * 7
    assert launches["duration"].null_count == 0
    assert not any(name.startswith("shader-") for name in launches["kernel"].to_pylist())


def test_a_planted_nan_is_found_with_its_kernel_launch_and_binding():
    result = observed("--fail-on", "nan", "-o", "trace", planted=math.nan, seconds=1800)
    assert result.status == 1, result.stderr
    trace = gpusonde.open("trace")
    # llama.cpp's own failures exit with 1 too.
    assert trace.status == 0
    row, column = llama.PLANTED_PLACE
    origin = re.search(
        rf"the first NaN: .* loaded buffer\[{row * 576 + column}\] = nan \(set 0, binding 0\) "
        r"in the compute stage of (mul_mat_vec_f16\S*), launch (\d+)",
        result.stderr,
    )
    assert origin, result.stderr[-5000:]
    assert trace.launches["kernel"][int(origin[2]) - 1].as_py() == origin[1]
    assert re.search(r"\n    > +\d+ +float16_t _\d+ = _\d+\._m0\[_\d+\];\n", result.stderr)

    place = re.search(r"shader-\w+#\d+", origin[0])[0]
    chosen = ("--watch", place, "--launch", origin[2], "--when", "result == nan", "-o", "watched")
    assert observed(*chosen, planted=math.nan).status == 0
    messages = gpusonde.open("watched").messages
    assert set(messages["launch"].to_pylist()) == {int(origin[2])}
    (text,) = set(messages["text"].to_pylist())
    assert re.fullmatch(rf"_\d+ = nan from _\d+\[{row * 576 + column}\]", text)


def test_a_half_that_overflows_is_the_first_infinity():
    result = observed("--fail-on", "nan,inf", overflows=True, seconds=1800)
    assert result.status == 1, result.stderr
    first = r"the first infinity: .* convert\(\S+\) = -?inf in the compute stage of rope_\w+_f16"
    assert re.search(first, result.stderr), result.stderr[-5000:]


@pytest.mark.parametrize("quantised", [False, True])
def test_every_check_is_clean_and_the_text_is_the_same(quantised):
    program = llama.command(quantised=quantised)
    alone = run_limited(*program, env=llama.ENVIRONMENT)
    checked = [GPUSONDE, "run", "--fail-on", ",".join(["nan", "inf", *CHECKS]), "--", *program]
    result = run_limited(*checked, env=llama.ENVIRONMENT, seconds=1800)
    assert (result.status, result.stdout) == (0, alone.stdout), result.stderr[-5000:]
