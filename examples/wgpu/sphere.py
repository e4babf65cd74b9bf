"""Lights a sphere with wgpu. Its highlight takes a power of a negative number, which is NaN.

It knows nothing of gpusonde.
"""

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

WIDTH, HEIGHT = 384, 224
SHADER = """@group(0) @binding(0) var<storage, read_write> image: array<f32>;
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let p = (vec2<f32>(id.xy) - vec2(192.0, 112.0)) / 96.0;
    var light = 0.1 + 0.08 * sin(9.0 * length(p));
    if dot(p, p) < 1.0 {
        let normal = vec3(p, sqrt(1.0 - dot(p, p)));
        let facing = dot(normal, normalize(vec3(-0.4, -0.4, 0.8)));
        light = 0.2 + 0.6 * facing + 0.2 * pow(facing, 40.5);
    }
    image[id.y * 384u + id.x] = light;
}
"""

set_instance_extras(backends=["Vulkan"], flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
image = device.create_buffer(label="image", size=4 * WIDTH * HEIGHT, usage="STORAGE|COPY_SRC")
module = device.create_shader_module(label="sphere", code=SHADER)
stage = {"module": module, "entry_point": "main"}
pipeline = device.create_compute_pipeline(label="sphere", layout="auto", compute=stage)
entries = [{"binding": 0, "resource": {"buffer": image}}]
encoder = device.create_command_encoder()
work = encoder.begin_compute_pass()
work.set_pipeline(pipeline)
work.set_bind_group(
    0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
)
work.dispatch_workgroups(WIDTH // 8, HEIGHT // 8)
work.end()
device.queue.submit([encoder.finish()])
print("mean brightness:", np.frombuffer(device.queue.read_buffer(image), np.float32).mean())
