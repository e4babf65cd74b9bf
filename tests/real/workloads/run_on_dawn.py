"""Runs each WGSL file once on Dawn, and prints its buffer. tests/clamping.py has the bindings."""

import ctypes
import sys
from pathlib import Path

import numpy as np
from pydawn import utils, webgpu

adapter = utils.request_adapter_sync(webgpu.WGPUPowerPreference_HighPerformance)
device = utils.request_device_sync(adapter)


def buffer_entry(binding, usage, words=8):
    numbers = np.arange(words, dtype=np.uint32).tobytes()
    buffer = utils.create_buffer(device, len(numbers), usage | webgpu.WGPUBufferUsage_CopyDst)
    utils.write_buffer(device, buffer, 0, numbers)
    return webgpu.WGPUBindGroupEntry(binding=binding, buffer=buffer, size=len(numbers))


def picture_entry(binding, layers):
    picture = webgpu.WGPUTextureDescriptor(
        usage=webgpu.WGPUTextureUsage_TextureBinding,
        dimension=webgpu.WGPUTextureDimension_2D,
        size=webgpu.WGPUExtent3D(4, 4, layers),
        format=webgpu.WGPUTextureFormat_R32Uint,
        mipLevelCount=2,
        sampleCount=1,
    )
    view = webgpu.wgpuTextureCreateView(webgpu.wgpuDeviceCreateTexture(device, picture), None)
    return webgpu.WGPUBindGroupEntry(binding=binding, textureView=view)


for path in map(Path, sys.argv[1:]):
    code = path.read_text()
    usage = webgpu.WGPUBufferUsage_Storage | webgpu.WGPUBufferUsage_CopySrc
    entries = [buffer_entry(0, usage, 64 if "data: array<u32, 64>" in code else 8)]
    if "@binding(1)" in code:
        entries.append(buffer_entry(1, webgpu.WGPUBufferUsage_Uniform))
    if "@binding(2)" in code:
        entries.append(picture_entry(2, layers=1))
    if "@binding(3)" in code:
        entries.append(picture_entry(3, layers=2))
    stage = {"module": utils.create_shader_module(device, code), "entry_point": "main"}
    pipeline = utils.create_compute_pipeline(device, None, stage)
    group = webgpu.WGPUBindGroupDescriptor(
        layout=webgpu.wgpuComputePipelineGetBindGroupLayout(pipeline, 0),
        entryCount=len(entries),
        entries=ctypes.cast(
            (webgpu.WGPUBindGroupEntry * len(entries))(*entries),
            ctypes.POINTER(webgpu.WGPUBindGroupEntry),
        ),
    )
    encoder = utils.create_command_encoder(device)
    work = utils.begin_compute_pass(encoder)
    utils.set_pipeline(work, pipeline)
    utils.set_bind_group(work, webgpu.wgpuDeviceCreateBindGroup(device, group))
    utils.dispatch_workgroups(work, 1, 1, 1)
    utils.end_compute_pass(work)
    utils.submit(device, [utils.command_encoder_finish(encoder)])
    print(np.frombuffer(utils.read_buffer(device, entries[0].buffer), np.uint32).tolist())
