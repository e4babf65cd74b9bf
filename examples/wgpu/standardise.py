"""Standardises pairs of numbers with wgpu. One pair is equal, so it divides zero by zero.

It knows nothing of gpusonde. With --debug, wgpu keeps the WGSL's lines and text in the shader.
"""

import sys

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

SHADER = """@group(0) @binding(0) var<storage, read_write> pairs: array<vec2<f32>>;

@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let pair = pairs[id.x];
    let mean = (pair.x + pair.y) * 0.5;
    let deviation = abs(pair.x - mean);
    pairs[id.x] = (pair - mean) / deviation;
}
"""

set_instance_extras(backends=["Vulkan"], flags=["Debug"] if "--debug" in sys.argv else [])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
pairs = np.float32([[1, 2], [0, 8], [3, 3], [5, 4]])
buffer = device.create_buffer_with_data(data=pairs, usage="STORAGE|COPY_SRC")
module = device.create_shader_module(label="standardise", code=SHADER)
stage = {"module": module, "entry_point": "main"}
pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
entries = [{"binding": 0, "resource": {"buffer": buffer}}]
bindings = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
encoder = device.create_command_encoder()
work = encoder.begin_compute_pass()
work.set_pipeline(pipeline)
work.set_bind_group(0, bindings)
work.dispatch_workgroups(1)
work.end()
device.queue.submit([encoder.finish()])
print(np.frombuffer(device.queue.read_buffer(buffer), np.float32).tolist())
