"""The bindings of launches that take their descriptors from a buffer or a heap."""

from pathlib import Path

import pytest
from building import compile_source
from running import command, observe

from gpusonde.trace.reader import TraceReader

SOURCE = """#version 460
layout(binding = 0) buffer Data { uint first; };
void main() { first = 9; }"""


@pytest.mark.parametrize(
    ("name", "sets"), [("heap", "heap,maintenance5"), ("compute", "descriptor_buffer")]
)
def test_what_is_not_followed_is_unknown_and_a_gap(name, sets):
    program = command(name, shader=compile_source("test.comp", SOURCE), address=1, **{"with": sets})
    result = observe(program, "--fail-on", "bounds", "-o", "trace", status=125)
    assert "cannot tell all that" in result.stderr
    assert TraceReader(Path("trace")).table("bindings")["state"].to_pylist() == ["unknown"]
