"""Runs a WGSL file's `main` once on Dawn, and prints its buffer, which begins with 0 and 1."""

import struct
import sys
from pathlib import Path

from pydawn import utils, webgpu

WORDS = 64

adapter = utils.request_adapter_sync(webgpu.WGPUPowerPreference_HighPerformance)
device = utils.request_device_sync(adapter)
usage = (
    webgpu.WGPUBufferUsage_Storage | webgpu.WGPUBufferUsage_CopySrc | webgpu.WGPUBufferUsage_CopyDst
)
buffer = utils.create_buffer(device, 4 * WORDS, usage)
utils.write_buffer(device, buffer, 0, bytearray(struct.pack("2I", 0, 1)))
slot = {
    "binding": 0,
    "visibility": webgpu.WGPUShaderStage_Compute,
    "buffer": {"type": webgpu.WGPUBufferBindingType_Storage},
}
layout = utils.create_bind_group_layout(device, [slot])
entry = {"binding": 0, "resource": {"buffer": buffer, "offset": 0, "size": 4 * WORDS}}
module = utils.create_shader_module(device, Path(sys.argv[1]).read_text())
pipeline = utils.create_compute_pipeline(
    device,
    utils.create_pipeline_layout(device, [layout]),
    {"module": module, "entry_point": "main"},
)
encoder = utils.create_command_encoder(device)
work = utils.begin_compute_pass(encoder)
utils.set_pipeline(work, pipeline)
utils.set_bind_group(work, utils.create_bind_group(device, layout, [entry]))
utils.dispatch_workgroups(work, 1, 1, 1)
utils.end_compute_pass(work)
utils.submit(device, [utils.command_encoder_finish(encoder)])
print(*struct.unpack(f"{WORDS}I", utils.read_buffer(device, buffer)))
