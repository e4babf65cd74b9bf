"""A watch misses no invocation that leaves on its line, and no kind of store."""

import pytest
from building import compute
from running import run_compute


@pytest.mark.parametrize("leave", ["return", "break", "continue"])
def test_an_invocation_that_leaves_on_the_line_prints_too(leave):
    body = f"for (uint n = 0; n < 1; n++) {{\nif (i == 1) {leave};\ndata[i] = 1;\n}}"
    result = run_compute(compute(body, size=2), "--watch=test.comp:2:i", "--sort", "--no-prefix")
    assert result.lines == ["i = 0", "i = 1"]


def test_a_loop_that_is_left_within_the_line_prints_no_more_for_it():
    body = "uint n = 0;\nif (i == 0) { while (true) { if (++n == 3) break; } }\ndata[i] = n;"
    assert run_compute(compute(body), "--watch=test.comp:2:n", "--no-prefix").lines == ["n = 3"]


def test_a_watch_of_a_shader_shows_its_atomics():
    code = compute("atomicAdd(s, 1); atomicAdd(data[2], 5);", declarations="shared uint s;")
    (line,) = run_compute(code, "--watch=test.comp", "--no-prefix").lines
    assert line.endswith("= 0 from OpAtomicIAdd(&data[2], 5)")
