"""A pipeline whose buffer is mapped to an address, of which no length may be asked."""

import pytest
from building import compile_source
from checking import written
from running import command, observe

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

SOURCE = """#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint first; uint rest[]; };
void main() { uint i = gl_LocalInvocationIndex; rest[i] = i + 5; if (i == 0) first = 9; }"""


def test_bounds_is_incomplete_and_leaves_the_pipeline_valid():
    settings = {"with": "heap,maintenance5", "address": 1}
    program = command("heap", shader=compile_source("test.comp", SOURCE), **settings)
    result = observe(program, "--fail-on", "bounds", status=125)
    assert "with descriptor heaps a binding may be an address that has no length" in result.stderr
    assert result.validation_errors == set()
    assert written()[:6].tolist() == [9, 5, 6, 7, 8, 0]
