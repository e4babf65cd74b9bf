"""A device with one compute queue, and buffers on it."""

import ctypes
from collections.abc import Collection
from contextlib import ExitStack

from gpusonde.client import vk
from gpusonde.client.features import Offer
from gpusonde.client.ffi import Command, Struct, VulkanError
from gpusonde.client.instance import Instance

_NON_SEMANTIC = "VK_KHR_shader_non_semantic_info"
MAPPABLE = vk.MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.MEMORY_PROPERTY_HOST_COHERENT_BIT


class Device:
    """Its `with` block ends by destroying all that was made on it."""

    def __init__(self, instance: Instance, index: int, features: Collection[str] = ()) -> None:
        """`features` may name extensions too."""
        self._instance = instance
        self.physical = instance.physical_devices[index]
        facts = instance.describe(self.physical)
        if facts.compute_family is None:
            raise VulkanError("it has no compute queue")
        printing = [_NON_SEMANTIC] if _NON_SEMANTIC in facts.extensions else []
        info = Offer(self.physical, facts).create_info([*features, *printing])
        self.handle = vk.CreateDevice.get(self.physical, info, None)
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

    def allocate(self, size: int, memory_type: int, chain: Struct | None = None) -> int:
        info = vk.MemoryAllocateInfo(pNext=chain, allocationSize=size, memoryTypeIndex=memory_type)
        return self.create(vk.AllocateMemory, vk.FreeMemory, info)

    def memory_type(self, needs: Struct, *choices: int) -> int:
        """The first with room that has the flags of the first choice, or else of the next."""
        memory = vk.GetPhysicalDeviceMemoryProperties.get(self.physical)
        for flags in choices:
            for index, each in enumerate(memory.memoryTypes[: memory.memoryTypeCount]):
                is_allowed = needs.memoryTypeBits >> index & 1
                has_room = needs.size <= memory.memoryHeaps[each.heapIndex].size
                if is_allowed and has_room and each.propertyFlags & flags == flags:
                    return index
        raise VulkanError(f"it has no suitable memory for {needs.size:,} bytes")

    def name(self, object_type: int, handle: int, name: str) -> None:
        if name and self._instance.can_name_objects:
            text = name.encode(errors="replace")
            info = vk.DebugUtilsObjectNameInfoEXT(
                objectType=object_type, objectHandle=handle, pObjectName=text
            )
            vk.SetDebugUtilsObjectNameEXT.of(self._instance.handle)(self.handle, info)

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
        memory = device.allocate(needs.size, device.memory_type(needs, MAPPABLE))
        vk.BindBufferMemory(device.handle, self.handle, memory, 0)
        self._address = vk.MapMemory.get(device.handle, memory, 0, needs.size, 0)
        ctypes.memmove(self._address, contents, len(contents))

    def read(self) -> bytes:
        """Call it after `Device.wait`, and before the device is destroyed."""
        return ctypes.string_at(self._address, self.size)
