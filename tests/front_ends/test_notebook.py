"""A trace in a real Jupyter kernel, and its values as images."""

import sys

import numpy as np
import pytest
from building import TESTS, compute
from jupyter_client.manager import run_kernel
from running import command
from written_launches import launches, write_trace

import gpusonde

GRID = """uint y = gl_GlobalInvocationID.y, z = gl_GlobalInvocationID.z;
if (i != 1) debugPrintfEXT("<b>%f %v2d", i + 10.0 * y + 100 * z + submit * 0.5, i8vec2(i, -y));"""


def grid(**settings):
    return command("compute", shader=compute(GRID, size=3), y=2, **settings)


def test_in_a_kernel_a_trace_is_its_summary():
    def result(code):
        outputs = []
        reply = kernel.execute_interactive(code, output_hook=outputs.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return next(e["content"]["data"] for e in outputs if e["msg_type"] == "execute_result")

    with run_kernel() as kernel:
        shown = result(f"import gpusonde; trace = gpusonde.run({grid()}); trace")
        assert "test.comp:2  1         float32      4    0   12" in shown["text/plain"]
        assert "DEVICE_LOCAL" in shown["text/plain"]
        assert "<td>&lt;b&gt;%f %v2d</td>" in shown["text/html"]
        assert "no findings" in shown["text/html"]
        assert "drop: clean" in shown["text/plain"]
        assert "<b>clean</b>: drop" in shown["text/html"]
        assert result("trace.image('test.comp:2').shape")["text/plain"] == "(2, 3)"
        write_trace("timed", ["<b>"], [launches(2, kernel=1, duration=1500)])
        timed = result("gpusonde.open('timed')")
        assert "2  3.000 us  1.500 us  1.500 us  100.0%  <b>" in timed["text/plain"]
        assert '<td class="number">100.0%</td><td>&lt;b&gt;</td>' in timed["text/html"]
        watched = result(f"gpusonde.open('{TESTS}/traces/version-1/trace')")
        assert all("own = {1}" in watched[kind] for kind in ("text/plain", "text/html"))
        captured = result("""
from gpusonde.doctor import self_test
with gpusonde.capture() as own:
    self_test.main_on(0)
own""")
        assert "doctor %u" in captured["text/html"]


def test_an_image_has_the_last_value_at_each_place_in_its_own_type():
    trace = gpusonde.run(grid(z=2, submits=2))
    assert trace.image("test.comp:2").tolist() == [[0.5, None, 2.5], [10.5, None, 12.5]]
    assert trace.image("test.comp:2", z=1)[1, 2] == 112.5
    vectors = trace.image("test.comp:2", 1)
    assert (vectors.dtype, vectors.shape, vectors[1, 2].tolist()) == (np.int8, (2, 3, 2), [2, -1])
    with pytest.raises(gpusonde.Error, match="has 2 arguments"):
        trace.image("test.comp:2", 2)
    with pytest.raises(gpusonde.Error, match="no message with z = 2"):
        trace.image("test.comp:2", z=2)


def test_a_tensor_is_an_image_of_its_elements():
    trace = gpusonde.run([sys.executable, TESTS.parent / "examples/iree/classify.py"])
    assert trace.image("hidden#0").tolist() == [[52, 0, 101, 0, 98, 63, 89, 56]]
