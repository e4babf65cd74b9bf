"""Compute pipelines, and command buffers that dispatch them."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.client import vk
from gpusonde.client.device import Buffer, Device

_STAGE, _BIND_POINT = vk.SHADER_STAGE_COMPUTE_BIT, vk.PIPELINE_BIND_POINT_COMPUTE
_STORAGE = vk.DESCRIPTOR_TYPE_STORAGE_BUFFER


class Binding(NamedTuple):
    set: int
    binding: int
    buffer: Buffer


class Pipeline:
    """A shader's `main`, with the buffers that it binds and its bytes of push constants."""

    def __init__(
        self, device: Device, code: bytes, bindings: Sequence[Binding] = (), push_bytes: int = 0
    ) -> None:
        self.sets: dict[int, int] = {}  # by number
        set_layouts = []
        for number in range(max((each.set + 1 for each in bindings), default=0)):
            own = [each for each in bindings if each.set == number]
            set_layouts.append(_set_layout(device, own))
            if own:
                self.sets[number] = _descriptor_set(device, set_layouts[-1], own)
        pushed = [vk.PushConstantRange(stageFlags=_STAGE, size=push_bytes)] if push_bytes else []
        layout = vk.PipelineLayoutCreateInfo(pSetLayouts=set_layouts, pPushConstantRanges=pushed)
        self.layout = device.create(vk.CreatePipelineLayout, vk.DestroyPipelineLayout, layout)
        module = device.shader_module(code)
        stage = vk.PipelineShaderStageCreateInfo(stage=_STAGE, module=module, pName=b"main")
        info = vk.ComputePipelineCreateInfo(stage=stage, layout=self.layout)
        self.handle = device.create(vk.CreateComputePipelines, vk.DestroyPipeline, 0, 1, info)


def _set_layout(device: Device, bindings: Sequence[Binding]) -> int:
    entries = [
        vk.DescriptorSetLayoutBinding(
            binding=each.binding, descriptorType=_STORAGE, descriptorCount=1, stageFlags=_STAGE
        )
        for each in bindings
    ]
    info = vk.DescriptorSetLayoutCreateInfo(pBindings=entries)
    return device.create(vk.CreateDescriptorSetLayout, vk.DestroyDescriptorSetLayout, info)


def _descriptor_set(device: Device, layout: int, bindings: Sequence[Binding]) -> int:
    size = vk.DescriptorPoolSize(type=_STORAGE, descriptorCount=len(bindings))
    pool_info = vk.DescriptorPoolCreateInfo(maxSets=1, pPoolSizes=[size])
    pool = device.create(vk.CreateDescriptorPool, vk.DestroyDescriptorPool, pool_info)
    info = vk.DescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
    handle: int = vk.AllocateDescriptorSets.get(device.handle, info)
    for each in bindings:
        whole = vk.DescriptorBufferInfo(buffer=each.buffer.handle, range=each.buffer.size)
        write = vk.WriteDescriptorSet(
            dstSet=handle, dstBinding=each.binding, descriptorType=_STORAGE, pBufferInfo=[whole]
        )
        vk.UpdateDescriptorSets(device.handle, 1, write, 0, None)
    return handle


class CommandBuffer:
    """Records dispatches until it is submitted."""

    def __init__(self, device: Device) -> None:
        self._queue = device.queue
        info = vk.CommandBufferAllocateInfo(commandPool=device.command_pool, commandBufferCount=1)
        self._handle = vk.AllocateCommandBuffers.get(device.handle, info)
        vk.BeginCommandBuffer(self._handle, vk.CommandBufferBeginInfo())

    def dispatch(self, pipeline: Pipeline, groups: int, pushed: bytes = b"") -> None:
        """Later dispatches and the host will see what it stores."""
        commands, layout = self._handle, pipeline.layout
        for number, handle in pipeline.sets.items():
            vk.CmdBindDescriptorSets(commands, _BIND_POINT, layout, number, 1, [handle], 0, None)
        if pushed:
            vk.CmdPushConstants(commands, layout, _STAGE, 0, len(pushed), pushed)
        vk.CmdBindPipeline(commands, _BIND_POINT, pipeline.handle)
        vk.CmdDispatch(commands, groups, 1, 1)
        later = vk.ACCESS_SHADER_READ_BIT | vk.ACCESS_SHADER_WRITE_BIT | vk.ACCESS_HOST_READ_BIT
        barrier = vk.MemoryBarrier(srcAccessMask=vk.ACCESS_SHADER_WRITE_BIT, dstAccessMask=later)
        shader, host = vk.PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.PIPELINE_STAGE_HOST_BIT
        vk.CmdPipelineBarrier(commands, shader, shader | host, 0, 1, barrier, 0, None, 0, None)

    def submit(self) -> None:
        vk.EndCommandBuffer(self._handle)
        vk.QueueSubmit(self._queue, 1, vk.SubmitInfo(pCommandBuffers=[self._handle]), 0)
