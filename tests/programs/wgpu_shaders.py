"""Runs each WGSL file once with wgpu, and prints its buffer. tests/clamping.py has the bindings."""

import sys
from pathlib import Path

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

set_instance_extras(backends=["Vulkan"], flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
picture = device.create_texture(
    size=(4, 4, 2), mip_level_count=2, format="r32uint", usage="TEXTURE_BINDING"
)
for path in map(Path, sys.argv[1:]):
    code = path.read_text()
    numbers = np.arange(64 if "data: array<u32, 64>" in code else 8, dtype=np.uint32)
    data = device.create_buffer_with_data(data=numbers, usage="STORAGE|COPY_SRC")
    resources = {0: {"buffer": data}}
    if "@binding(1)" in code:
        resources[1] = {"buffer": device.create_buffer_with_data(data=numbers, usage="UNIFORM")}
    if "@binding(2)" in code:
        resources[2] = picture.create_view(dimension="2d", array_layer_count=1)
    if "@binding(3)" in code:
        resources[3] = picture.create_view(dimension="2d-array")
    if "@binding(4)" in code:
        usage = "TEXTURE_BINDING|RENDER_ATTACHMENT"
        samples = device.create_texture(
            size=(4, 4, 1), sample_count=4, format="depth32float", usage=usage
        )
        resources[4] = samples.create_view()
    module = device.create_shader_module(label=path.name, code=code)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    entries = [{"binding": number, "resource": each} for number, each in resources.items()]
    bindings = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, bindings)
    work.dispatch_workgroups(1)
    work.end()
    device.queue.submit([encoder.finish()])
    print(np.frombuffer(device.queue.read_buffer(data), np.uint32).tolist())
