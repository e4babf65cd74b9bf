"""Runs shaders with --digest or --dump, and works out from a buffer what its digest must be."""

import numpy as np
import pytest
from building import compile_source
from running import run_compute

import gpusonde

EXTENSIONS = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
"""
_SOURCE = """{head}
layout(local_size_x = {size}) in;
layout(binding = 0{layout}) buffer Data {{ {members} }};
layout(push_constant) uniform Constants {{ uint dispatch; uint submit; uvec2 address; }};
void main() {{ uint i = gl_GlobalInvocationID.x;
#line 1
{body}
}}"""
# A wgpu program that draws twice in the colour of its argument, and ends its submit with that.
TRIANGLE = """import sys, wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras
set_instance_extras(flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
shader = device.create_shader_module(code='''
@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4f(f32(i & 1), f32(i >> 1), 0, 1);
}
@fragment fn paint() -> @location(0) vec4f { return vec4f(%s, 1); }''' % sys.argv[1])
fragment = dict(module=shader, entry_point="paint", targets=[dict(format="rgba8unorm")])
vertex = dict(module=shader, entry_point="corner")
usage = "RENDER_ATTACHMENT|COPY_SRC"
image = device.create_texture(size=(64, 64, 1), format="rgba8unorm", usage=usage)
encoder = device.create_command_encoder()
target = dict(view=image.create_view(), load_op="clear", store_op="store")
drawing = encoder.begin_render_pass(color_attachments=[target])
for label in ("first", "second"):
    stages = dict(layout="auto", vertex=vertex, fragment=fragment)
    drawing.set_pipeline(device.create_render_pipeline(label=label, **stages))
    drawing.draw(3)
drawing.end()
device.queue.submit([encoder.finish()])
device.queue.read_texture(dict(texture=image), dict(bytes_per_row=256), (64, 64, 1))
"""


def kernel(body, *flags, members="float v[];", size=64, head=EXTENSIONS, layout="", name="test"):
    source = _SOURCE.format(head=head, size=size, members=members, body=body, layout=layout)
    return compile_source(f"{name}.comp", source, *flags)


def traced(shader, *options, path="trace", **settings):
    """The trace of a run with digests. The buffer is saved as `out`."""
    run_compute(shader, "--digest", *options, "--force", "-o", path, out="out", **settings)
    return gpusonde.open(path)


def dumped(shader, *options, **settings):
    return traced(shader, "--dump", "--launch", "1", *options, **settings)


def _mixed(words):
    words = (words ^ words >> 16) * np.uint32(0x7FEB352D)
    words = (words ^ words >> 15) * np.uint32(0x846CA68B)
    return words ^ words >> 16


def hashed_places(indexes, size):
    return _mixed((np.asarray(indexes) * size).astype(np.uint32) + np.uint32(0x9E3779B9))


def assert_summarises(digest, values, indexes):
    """By the definitions in docs/trace-format.md."""
    size = values.itemsize
    places = hashed_places(indexes, size)
    words = values.view(f"u{min(size, 4)}").reshape(len(values), -1).astype(np.uint32)
    hashes = places
    for column in words.T:
        hashes = _mixed(hashes ^ column)
    is_finite = np.isfinite(values)
    finite = values[is_finite].astype(np.float64)
    weights = (places & np.uint32(0x807FFFFF) | np.uint32(0x3F000000)).view(np.float32)[is_finite]
    if values.dtype.kind == "f":
        weights = weights * (np.abs(finite) < 2.0**60)
    rms = np.sqrt(np.mean(finite**2))
    assert (digest["type"], digest["count"]) == (values.dtype.name, len(values))
    assert digest["hash"] == hashes.sum(dtype=np.uint32)
    assert (digest["nans"], digest["infinities"]) == (
        np.isnan(values).sum(),
        np.isinf(values).sum(),
    )
    extremes = np.array([finite.min(), finite.max()]).astype(
        np.float32 if size == 8 else np.float64
    )
    assert [digest["least"], digest["greatest"]] == extremes.tolist()
    sums = [finite.mean(), rms, (weights * finite).sum() / np.sqrt(len(finite))]
    assert [digest[e] for e in ("mean", "rms", "projection")] == pytest.approx(sums, abs=rms * 1e-5)


def assert_matches_the_buffer(trace, count, dtype, binding=0):
    """Both the dump and the digest of launch 1, which stored `count` elements of the type."""
    name = np.dtype(dtype).name
    stores = trace.stores(1, binding, type=name)
    (indexes,) = np.nonzero(~stores.mask)
    in_buffer = np.fromfile("out", dtype)[indexes]
    assert (len(indexes), stores.dtype) == (count, dtype)
    assert stores.compressed().tobytes() == in_buffer.tobytes()
    (digest,) = (row for row in trace.digests.to_pylist() if row["type"] == name)
    assert_summarises(digest, in_buffer, indexes)
