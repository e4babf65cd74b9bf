"""A site that fired only after another has no values, and still has its kernel and its launch."""

import json
import sys

import pytest
from building import compute
from running import cli, command, execute, run_compute

import gpusonde

# The second NaN comes only from launch 3 on, and only in invocation 2.
BODY = """float zero = data[0];
float a = zero / zero;
if (dispatch >= 2 && i == 2) a += sqrt(zero - 1); data[9] = floatBitsToUint(a);"""
FIRST = "in the compute stage of test.comp, launch 3, invocation [2,0,0]; 2 invocations in all"


def run(*options, **settings):
    code = compute(BODY, size=4)
    return run_compute(code, "--trap-nan", "-o", "t", *options, dispatches=4, **settings)


def exported(*options):
    return list(map(json.loads, cli("messages", "t", "--format", "jsonl", *options).lines))


@pytest.mark.parametrize("options", [(), ("--limit", "0"), ("--limit", "2")])
def test_the_closing_line_and_the_exports_have_it(options):
    result = run(*options)
    assert "test.comp:3: error: sqrt(…) = nan" in result.stderr
    assert FIRST in result.stderr
    assert not any("test.comp:3" in each for each in result.lines)
    (row,) = exported("--site", "test.comp:3")
    expected = {"kernel": "test.comp", "launch": 3, "x": 2, "stage": "compute", "kind": "nan"}
    assert row.items() >= (expected | {"line": 3, "values": []}).items()
    assert row["text"] == "NaN in 2 invocations (0 shown)"
    assert row in gpusonde.open("t").messages.to_pylist()


def test_sorting_keeps_it():
    run()
    assert exported("--sort")[-1]["text"] == "NaN in 2 invocations (0 shown)"


def test_filters_apply_to_its_row_and_other_sites_get_none():
    run()
    assert [row["line"] for row in exported()] == [2] * 5 + [3]
    assert 3 in [row["line"] for row in exported("--launch", "3")]
    assert 3 not in [row["line"] for row in exported("--launch", "1")]
    assert 3 not in [row["line"] for row in exported("--only", "1")]


def test_a_site_that_is_first_only_later_keeps_its_reports_and_names_the_earlier_launch():
    body = "float zero = data[0], a = 0;\nif (dispatch == 0) a = zero / zero;\na += sqrt(zero - 1);"
    body += "data[9] = floatBitsToUint(a);"
    result = run_compute(compute(body), "--trap-nan", dispatches=9)
    assert "launch 2, invocation [0,0,0], and first in launch 1; 9 invocations" in result.stderr
    assert sum(line.startswith("test.comp:3 ") for line in result.lines) == 5


def test_a_check_has_it_too():
    body = "uint zero = data[0];\ndata[1] = 1 / zero;\ndata[2] = 2 % zero;"
    trace = gpusonde.run(command("compute", shader=compute(body)), check="arithmetic")
    rows = trace.messages.select(["line", "launch", "kind"]).to_pylist()
    assert rows == [{"line": line, "launch": 1, "kind": "arithmetic"} for line in (2, 3)]


CAPTURES = '''
import gpusonde
from wgpu.utils.compute import compute_with_buffers

SHADER = """@group(0) @binding(0) var<storage, read_write> v: array<f32>;
@compute @workgroup_size(1) fn main() { v[1] = v[0] / v[0]; v[2] = sqrt(v[0] - 1); }"""
for _ in range(2):
    with gpusonde.capture(trap_nan=True) as trace:
        compute_with_buffers({}, {0: (3, "f")}, SHADER, n=1)
    print(trace.messages["text"].to_pylist(), trace.messages["launch"][-1].as_py())
'''


def test_each_capture_of_a_process_has_its_own_first_firing():
    result = execute(sys.executable, "-c", CAPTURES)
    texts = ["0 / 0 = nan", "NaN in 1 invocation (0 shown)"]
    launches = [int(line.removeprefix(f"{texts} ")) for line in result.lines]
    assert len(set(launches)) == 2, result.stderr
