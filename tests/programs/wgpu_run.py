"""Runs a WGSL file's `main` once on wgpu, and prints its buffer, which begins with 0 and 1."""

import sys
from pathlib import Path

import numpy as np
import wgpu

WORDS = 64

device = wgpu.gpu.request_adapter_sync().request_device_sync()
words = np.zeros(WORDS, np.uint32)
words[1] = 1
buffer = device.create_buffer_with_data(data=words, usage="STORAGE|COPY_SRC")
module = device.create_shader_module(code=Path(sys.argv[1]).read_text())
pipeline = device.create_compute_pipeline(
    layout="auto", compute={"module": module, "entry_point": "main"}
)
entries = [{"binding": 0, "resource": {"buffer": buffer}}]
encoder = device.create_command_encoder()
work = encoder.begin_compute_pass()
work.set_pipeline(pipeline)
work.set_bind_group(
    0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
)
work.dispatch_workgroups(1)
work.end()
device.queue.submit([encoder.finish()])
print(*np.frombuffer(device.queue.read_buffer(buffer), np.uint32))
