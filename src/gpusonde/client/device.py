"""A device with one compute queue, and buffers on it."""

import ctypes
from collections.abc import Collection
from contextlib import ExitStack

from gpusonde.client import vk
from gpusonde.client.ffi import Command, Struct, VulkanError
from gpusonde.client.instance import (
    SMALL_TYPE_FEATURES,
    SMALL_TYPES,
    VULKAN_1_2,
    DeviceFacts,
    Instance,
)

_NON_SEMANTIC = "VK_KHR_shader_non_semantic_info"
_MAPPABLE = vk.MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.MEMORY_PROPERTY_HOST_COHERENT_BIT


def _device_info(facts: DeviceFacts, features: set[str]) -> Struct:
    extensions = [_NON_SEMANTIC] if _NON_SEMANTIC in facts.extensions else []
    chain = None
    if small_types := features & SMALL_TYPE_FEATURES:
        chain = vk.PhysicalDeviceShaderFloat16Int8Features(**dict.fromkeys(small_types, True))
        if facts.api < VULKAN_1_2:
            extensions.append(SMALL_TYPES)
    queue = vk.DeviceQueueCreateInfo(queueFamilyIndex=facts.compute_family, pQueuePriorities=[1])
    return vk.DeviceCreateInfo(
        pNext=chain,
        pQueueCreateInfos=[queue],
        ppEnabledExtensionNames=[name.encode() for name in extensions],
        pEnabledFeatures=vk.PhysicalDeviceFeatures(**dict.fromkeys(features - small_types, True)),
    )


class Device:
    """Its `with` block ends by destroying all that was made on it."""

    def __init__(self, instance: Instance, index: int, features: Collection[str] = ()) -> None:
        self.physical = instance.physical_devices[index]
        facts = instance.describe(self.physical)
        if facts.compute_family is None:
            raise VulkanError("it has no compute queue")
        self.handle = vk.CreateDevice.get(self.physical, _device_info(facts, set(features)), None)
        self._cleanup = ExitStack()
        self.queue = vk.GetDeviceQueue.get(self.handle, facts.compute_family, 0)
        pool = vk.CommandPoolCreateInfo(queueFamilyIndex=facts.compute_family)
        self.command_pool = self.create(vk.CreateCommandPool, vk.DestroyCommandPool, pool)

    def __enter__(self) -> "Device":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # After a failure, work may still be using them.
        if not failure:
            self._cleanup.close()
            vk.DestroyDevice(self.handle, None)

    def create(self, create: Command, destroy: Command, *arguments: object) -> int:
        """Returns the handle of a new object, which lives as long as the device."""
        handle: int = create.get(self.handle, *arguments, None)
        self._cleanup.callback(destroy, self.handle, handle, None)
        return handle

    def allocate(self, size: int, memory_type: int) -> int:
        info = vk.MemoryAllocateInfo(allocationSize=size, memoryTypeIndex=memory_type)
        return self.create(vk.AllocateMemory, vk.FreeMemory, info)

    def shader_module(self, code: bytes) -> int:
        words = ctypes.cast(ctypes.c_char_p(code), ctypes.POINTER(ctypes.c_uint32))
        info = vk.ShaderModuleCreateInfo(codeSize=len(code), pCode=words)
        return self.create(vk.CreateShaderModule, vk.DestroyShaderModule, info)

    def shader_stage(self, stage: int, code: bytes) -> Struct:
        module = self.shader_module(code)
        info: Struct = vk.PipelineShaderStageCreateInfo(stage=stage, module=module, pName=b"main")
        return info

    def wait(self) -> None:
        vk.QueueWaitIdle(self.queue)


class Buffer:
    """A storage buffer in memory that the host can read."""

    def __init__(self, device: Device, contents: bytes, unwritten_bytes: int = 0) -> None:
        self.size = len(contents) + unwritten_bytes
        info = vk.BufferCreateInfo(size=self.size, usage=vk.BUFFER_USAGE_STORAGE_BUFFER_BIT)
        self.handle = device.create(vk.CreateBuffer, vk.DestroyBuffer, info)
        needs = vk.GetBufferMemoryRequirements.get(device.handle, self.handle)
        memory = device.allocate(needs.size, _mappable_type(device, needs.memoryTypeBits))
        vk.BindBufferMemory(device.handle, self.handle, memory, 0)
        self._address = vk.MapMemory.get(device.handle, memory, 0, needs.size, 0)
        ctypes.memmove(self._address, contents, len(contents))

    def read(self) -> bytes:
        """Call it after `Device.wait`, and before the device is destroyed."""
        return ctypes.string_at(self._address, self.size)


def _mappable_type(device: Device, allowed: int) -> int:
    properties = vk.GetPhysicalDeviceMemoryProperties.get(device.physical)
    for index, each in enumerate(properties.memoryTypes[: properties.memoryTypeCount]):
        if allowed >> index & 1 and each.propertyFlags & _MAPPABLE == _MAPPABLE:
            return index
    raise VulkanError("it has no coherent memory for a storage buffer")
