"""Doubles some numbers with wgpu, and prints their sum."""

import numpy as np
import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    data[id.x] = data[id.x] * 2u;
}
"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()
numbers = np.arange(1 << 20, dtype=np.uint32)
buffer = device.create_buffer_with_data(label="numbers", data=numbers, usage="STORAGE|COPY_SRC")
stage = {"module": device.create_shader_module(code=SHADER), "entry_point": "main"}
pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
entries = [{"binding": 0, "resource": {"buffer": buffer}}]
encoder = device.create_command_encoder()
work = encoder.begin_compute_pass()
work.set_pipeline(pipeline)
work.set_bind_group(
    0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
)
work.dispatch_workgroups(len(numbers) // 64)
work.end()
device.queue.submit([encoder.finish()])
print(np.frombuffer(device.queue.read_buffer(buffer), np.uint32).sum(dtype=np.uint64))
