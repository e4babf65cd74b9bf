"""Pipelines with their buffers, and command buffers that launch them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.client import vk
from gpusonde.client.device import Buffer, Device

_STORAGE = vk.DESCRIPTOR_TYPE_STORAGE_BUFFER


class Binding(NamedTuple):
    set: int
    binding: int
    buffer: Buffer
    part: range | None = None  # its bytes that are bound, if not all


class BoundPipeline(ABC):
    """A pipeline of any kind, with the buffers that it binds and its bytes of push constants."""

    stages: int
    pipeline_stages: int
    bind_point: int
    handle: int

    def __init__(self, device: Device, bindings: Sequence[Binding], push_bytes: int) -> None:
        self.sets: dict[int, int] = {}  # by number
        set_layouts = []
        for number in range(max((each.set + 1 for each in bindings), default=0)):
            own = [each for each in bindings if each.set == number]
            set_layouts.append(_set_layout(device, own, self.stages))
            if own:
                self.sets[number] = _descriptor_set(device, set_layouts[-1], own)
        pushed = (
            [vk.PushConstantRange(stageFlags=self.stages, size=push_bytes)] if push_bytes else []
        )
        layout = vk.PipelineLayoutCreateInfo(pSetLayouts=set_layouts, pPushConstantRanges=pushed)
        self.layout = device.create(vk.CreatePipelineLayout, vk.DestroyPipelineLayout, layout)

    @abstractmethod
    def record(self, commands: int, count: int) -> None:
        """Records a launch of so many workgroups or instances, once it is bound."""


class Pipeline(BoundPipeline):
    """That of a compute shader's `main`."""

    stages = vk.SHADER_STAGE_COMPUTE_BIT
    pipeline_stages = vk.PIPELINE_STAGE_COMPUTE_SHADER_BIT
    bind_point = vk.PIPELINE_BIND_POINT_COMPUTE

    def __init__(
        self, device: Device, code: bytes, bindings: Sequence[Binding] = (), push_bytes: int = 0
    ) -> None:
        super().__init__(device, bindings, push_bytes)
        stage = device.shader_stage(self.stages, code)
        info = vk.ComputePipelineCreateInfo(stage=stage, layout=self.layout)
        self.handle = device.create(vk.CreateComputePipelines, vk.DestroyPipeline, 0, 1, info)

    def record(self, commands: int, count: int) -> None:
        vk.CmdDispatch(commands, count, 1, 1)


def _set_layout(device: Device, bindings: Sequence[Binding], stages: int) -> int:
    entries = [
        vk.DescriptorSetLayoutBinding(
            binding=each.binding, descriptorType=_STORAGE, descriptorCount=1, stageFlags=stages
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
        part = each.part or range(each.buffer.size)
        held = vk.DescriptorBufferInfo(
            buffer=each.buffer.handle, offset=part.start, range=len(part)
        )
        write = vk.WriteDescriptorSet(
            dstSet=handle, dstBinding=each.binding, descriptorType=_STORAGE, pBufferInfo=[held]
        )
        vk.UpdateDescriptorSets(device.handle, 1, write, 0, None)
    return handle


class CommandBuffer:
    """Records launches until it is submitted."""

    def __init__(self, device: Device) -> None:
        self._queue = device.queue
        info = vk.CommandBufferAllocateInfo(commandPool=device.command_pool, commandBufferCount=1)
        self._handle = vk.AllocateCommandBuffers.get(device.handle, info)
        vk.BeginCommandBuffer(self._handle, vk.CommandBufferBeginInfo())

    def dispatch(self, pipeline: BoundPipeline, groups: int, pushed: bytes = b"") -> None:
        """Or draws."""
        commands, layout, point = self._handle, pipeline.layout, pipeline.bind_point
        for number, handle in pipeline.sets.items():
            vk.CmdBindDescriptorSets(commands, point, layout, number, 1, [handle], 0, None)
        if pushed:
            vk.CmdPushConstants(commands, layout, pipeline.stages, 0, len(pushed), pushed)
        vk.CmdBindPipeline(commands, point, pipeline.handle)
        pipeline.record(commands, groups)

    def barrier(self, pipeline: BoundPipeline) -> None:
        """Later launches of its kind, and the host, will see what earlier ones have stored."""
        commands = self._handle
        later = vk.ACCESS_SHADER_READ_BIT | vk.ACCESS_SHADER_WRITE_BIT | vk.ACCESS_HOST_READ_BIT
        barrier = vk.MemoryBarrier(srcAccessMask=vk.ACCESS_SHADER_WRITE_BIT, dstAccessMask=later)
        shader, host = pipeline.pipeline_stages, vk.PIPELINE_STAGE_HOST_BIT
        vk.CmdPipelineBarrier(commands, shader, shader | host, 0, 1, barrier, 0, None, 0, None)

    def submit(self) -> None:
        vk.EndCommandBuffer(self._handle)
        vk.QueueSubmit(self._queue, 1, vk.SubmitInfo(pCommandBuffers=[self._handle]), 0)
