"""A case's pipeline, with its descriptor sets."""

import ctypes
from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

from gpusonde.cases.formats import FORMATS
from gpusonde.cases.manifest import Binding, Descriptor, DescriptorType, Manifest
from gpusonde.client import vk
from gpusonde.client.device import Device
from gpusonde.client.ffi import Struct
from gpusonde.events.kernel_labels import ID_PREFIX
from gpusonde.events.kernel_suffix import MARK
from gpusonde.replay.images import sampler_info, view_info
from gpusonde.replay.memory import CaseMemory
from gpusonde.replay.needs import Needs

_COMPUTE = vk.SHADER_STAGE_COMPUTE_BIT


def _type_of(binding: Binding) -> int:
    return get_args(DescriptorType).index(binding.type)


class CasePipeline:
    def __init__(
        self, device: Device, manifest: Manifest, code: bytes, memory: CaseMemory, needs: Needs
    ) -> None:
        self._device = device
        self._manifest = manifest
        self._memory = memory
        self._samplers = [
            device.create(vk.CreateSampler, vk.DestroySampler, sampler_info(each))
            for each in manifest.samplers
        ]
        self._pushed = memory.push_constants()
        self._sets: dict[int, int] = {}
        set_layouts = []
        for number in range(max((each.set + 1 for each in manifest.bindings), default=0)):
            own = [each for each in manifest.bindings if each.set == number]
            set_layouts.append(self._set_layout(own))
            if own:
                self._sets[number] = self._set(set_layouts[-1], own)
        ranges = [vk.PushConstantRange(stageFlags=_COMPUTE, size=len(self._pushed))]
        layout = vk.PipelineLayoutCreateInfo(
            pSetLayouts=set_layouts, pPushConstantRanges=ranges if self._pushed else []
        )
        self._layout = device.create(vk.CreatePipelineLayout, vk.DestroyPipelineLayout, layout)
        flags = vk.PIPELINE_CREATE_DISPATCH_BASE_BIT if any(manifest.base_group) else 0
        info = vk.ComputePipelineCreateInfo(
            flags=flags, stage=self._stage(code, needs), layout=self._layout
        )
        self._handle = device.create(vk.CreateComputePipelines, vk.DestroyPipeline, 0, 1, info)
        # So that a finding in the replay names the kernel as one in the program did.
        if not manifest.kernel.startswith(ID_PREFIX):
            device.name(vk.OBJECT_TYPE_PIPELINE, self._handle, manifest.kernel.partition(MARK)[0])

    def record(self, commands: int) -> None:
        point, manifest = vk.PIPELINE_BIND_POINT_COMPUTE, self._manifest
        vk.CmdBindPipeline(commands, point, self._handle)
        for number, handle in self._sets.items():
            vk.CmdBindDescriptorSets(commands, point, self._layout, number, 1, [handle], 0, None)
        if self._pushed:
            vk.CmdPushConstants(
                commands, self._layout, _COMPUTE, 0, len(self._pushed), self._pushed
            )
        if any(manifest.base_group):
            vk.CmdDispatchBase(commands, *manifest.base_group, *manifest.groups)
        else:
            vk.CmdDispatch(commands, *manifest.groups)

    def _stage(self, code: bytes, needs: Needs) -> Struct:
        entries, data = [], b""
        for number, text in self._manifest.constants.items():
            size = len(text) // 2
            entries.append(
                vk.SpecializationMapEntry(constantID=number, offset=len(data), size=size)
            )
            data += bytes.fromhex(text).ljust(-(-size // 8) * 8, b"\0")
        pointer = ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p)
        constants = vk.SpecializationInfo(pMapEntries=entries, dataSize=len(data), pData=pointer)
        required = vk.PipelineShaderStageRequiredSubgroupSizeCreateInfo(
            requiredSubgroupSize=needs.required_subgroup_size
        )
        stage: Struct = vk.PipelineShaderStageCreateInfo(
            pNext=required if needs.required_subgroup_size else None,
            flags=needs.stage_flags,
            stage=_COMPUTE,
            module=self._device.shader_module(code),
            pName=self._manifest.entry.encode(errors="replace"),
            pSpecializationInfo=constants if entries else None,
        )
        return stage

    def _set_layout(self, bindings: Sequence[Binding]) -> int:
        entries = [
            vk.DescriptorSetLayoutBinding(
                binding=each.binding,
                descriptorType=_type_of(each),
                descriptorCount=each.count,
                stageFlags=_COMPUTE,
            )
            for each in bindings
        ]
        partial = vk.DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT
        flags = [partial if len(each.descriptors) < each.count else 0 for each in bindings]
        chain = vk.DescriptorSetLayoutBindingFlagsCreateInfo(pBindingFlags=flags)
        info = vk.DescriptorSetLayoutCreateInfo(
            pNext=chain if any(flags) else None, pBindings=entries
        )
        return self._device.create(
            vk.CreateDescriptorSetLayout, vk.DestroyDescriptorSetLayout, info
        )

    def _set(self, layout: int, bindings: Sequence[Binding]) -> int:
        device, counts = self._device, Counter[int]()
        for each in bindings:
            counts[_type_of(each)] += each.count
        sizes = [
            vk.DescriptorPoolSize(type=kind, descriptorCount=own) for kind, own in counts.items()
        ]
        pool_info = vk.DescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
        pool = device.create(vk.CreateDescriptorPool, vk.DestroyDescriptorPool, pool_info)
        info = vk.DescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        handle: int = vk.AllocateDescriptorSets.get(device.handle, info)
        for binding in bindings:
            for descriptor in binding.descriptors:
                write = vk.WriteDescriptorSet(
                    dstSet=handle,
                    dstBinding=binding.binding,
                    dstArrayElement=descriptor.element,
                    descriptorType=_type_of(binding),
                    **self._contents(binding, descriptor),
                )
                vk.UpdateDescriptorSets(device.handle, 1, write, 0, None)
        return handle

    def _contents(self, binding: Binding, descriptor: Descriptor) -> dict[str, Any]:
        """The member of a VkWriteDescriptorSet that its type takes."""
        device, own, view = self._device, descriptor.range, descriptor.view
        if "buffer" not in binding.type:
            info = vk.DescriptorImageInfo(imageLayout=vk.IMAGE_LAYOUT_GENERAL)
            if descriptor.sampler is not None:
                info.sampler = self._samplers[descriptor.sampler]
            if view:
                image = self._manifest.images[view.image], self._memory.images[view.image]
                made = view_info(binding, view, *image)
                info.imageView = device.create(vk.CreateImageView, vk.DestroyImageView, made)
            return {"pImageInfo": [info]}
        if own is None and "texel" in binding.type:
            return {"pTexelBufferView": [0]}
        if own is None:
            return {"pBufferInfo": [vk.DescriptorBufferInfo(range=vk.WHOLE_SIZE)]}
        place = {
            "buffer": self._memory.buffers[own.buffer],
            "offset": self._memory.padding[own.buffer] + own.offset,
            "range": own.size,
        }
        if not own.format:
            return {"pBufferInfo": [vk.DescriptorBufferInfo(**place)]}
        texels = vk.BufferViewCreateInfo(format=FORMATS[own.format].value, **place)
        return {
            "pTexelBufferView": [device.create(vk.CreateBufferView, vk.DestroyBufferView, texels)]
        }
