"""Launches pipelines in the order of its arguments. Each letter has a buffer of its own.

    wgpu_order.py PIPELINES ORDER [threads]

PIPELINES is `named` for a name and a shader for each letter, `namesakes` for one name and a
shader for each, `copies` for a pipeline for each from one shader, or `shared` for one pipeline.
Pipelines are made in the order of first use. A capital letter stores a wrong value.
"""

import sys
from threading import Thread

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

SOURCE = """@group(0) @binding(0) var<storage, read_write> v: array<f32>;
@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
    v[i] = v[i] * %d.5 + f32(i);
}"""

kind, order, *threads = sys.argv[1:]
set_instance_extras(flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
pipelines, buffers = {}, {}


def launch(letter):
    own = letter.lower()
    key = "" if kind == "shared" else own
    if key not in pipelines:
        factor = ord(own) if kind in ("named", "namesakes") else 1
        stage = {"module": device.create_shader_module(code=SOURCE % factor), "entry_point": "main"}
        label = own if kind == "named" else "step"
        pipelines[key] = device.create_compute_pipeline(label=label, layout="auto", compute=stage)
    if own not in buffers:
        data = np.full(8, ord(own), np.float32)
        buffers[own] = device.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC|COPY_DST")
    if letter.isupper():
        device.queue.write_buffer(buffers[own], 0, np.float32([-1]))
    entries = [{"binding": 0, "resource": {"buffer": buffers[own], "offset": 0, "size": 32}}]
    layout = pipelines[key].get_bind_group_layout(0)
    encoder = device.create_command_encoder()
    computing = encoder.begin_compute_pass()
    computing.set_pipeline(pipelines[key])
    computing.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
    computing.dispatch_workgroups(1)
    computing.end()
    device.queue.submit([encoder.finish()])
    device.queue.read_buffer(buffers[own])


for each in order:
    if threads:
        thread = Thread(target=launch, args=[each])
        thread.start()
        thread.join()
    else:
        launch(each)
