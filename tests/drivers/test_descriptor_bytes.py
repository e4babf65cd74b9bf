"""Real GPUs' descriptors in a descriptor buffer are told by their bytes. Nothing executes."""

from pathlib import Path

import pytest
from building import TESTS
from descriptor_scripts import glsl, script_file
from running import command, observe

from gpusonde.trace.reader import TraceReader

DECLARATIONS = """
layout(binding = 0) buffer Out { uint result; };
layout(binding = 1) uniform In { uint given; };
layout(binding = 2, r32ui) readonly uniform uimage2D stored;
layout(binding = 3) uniform usampler2D sampled;
layout(binding = 4) readonly buffer Many { uint value; } many[20];
"""
BODY = "result = many[given].value + imageSize(stored).x + textureSize(sampled, 0).x;"


@pytest.mark.parametrize("driver", ["radv", "nvk", "turnip", "anv"])
def test_each_descriptor_names_its_resource(driver):
    many = "".join(f"put 1 4 {each} a 0 {64 + each * 64};" for each in range(20))
    script = f"""buffer out 0; buffer a 0; put 1 0 0 out 512 256; put 1 1 0 a 256 64; {many}
    put 1 2 0 picture 1 0; put 1 3 0 picture 0 0
    kernel {glsl(DECLARATIONS, BODY)}; dispatch 1 0; submit"""
    program = command(
        "descriptor_memory", script=script_file(script), address=1, **{"with": "descriptor_buffer"}
    )
    shimmed = [TESTS.parent / "scripts" / "with-shim-driver", driver, *program]
    result = observe(shimmed, "--digest", "-o", "trace")
    assert "cannot tell all" not in result.stderr
    trace = TraceReader(Path("trace"))
    rows = trace.table("bindings").select(["state", "name", "offset", "range", "level"])
    assert [tuple(each.values()) for each in rows.to_pylist()] == [
        ("bound", "out", 512, 256, 0),
        ("bound", "a", 256, 64, 0),
        ("bound", "picture", 0, 0, 1),
        ("bound", "picture", 0, 0, 0),
        ("bound", "", 0, 0, 0),
    ]
    assert trace.table("array_elements")["range"].to_pylist() == list(range(64, 21 * 64, 64))
