"""Each shader numbers its sites from 0, but a digest must come back under its own shader's site."""

from digesting import kernel, traced
from scenes import rows


def test_two_shaders_have_their_own_targets():
    first = kernel("counts[i] = 7;", members="uint counts[];", name="first")
    trace = traced(kernel("v[i] = 0.5;", name="second"), first_shader=first)
    assert rows(trace.digests, "kernel", "type", "mean") == [
        ("first.comp", "uint32", 7),
        ("second.comp", "float32", 0.5),
    ]
