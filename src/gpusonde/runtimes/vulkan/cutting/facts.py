"""What only a case needs to know of a device's objects."""

import struct
from typing import NamedTuple

from gpusonde.runtimes.vulkan.bindings.layouts import Layouts
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.wire.snapshots import SamplerFacts


class ImageFacts(NamedTuple):
    type: int
    samples: int
    can_be_copied: bool


class ViewFacts(NamedTuple):
    type: int
    format: int
    swizzles: tuple[int, ...]


class ComputeFacts(NamedTuple):
    subgroup_size: int = 0
    may_vary: int = 0
    is_full: int = 0
    # As in VkPipelineRobustnessCreateInfo, where 0 leaves it to the device.
    storage: int = 0
    uniform: int = 0
    images: int = 0


class Facts:
    def __init__(self, resources: Resources, layouts: Layouts) -> None:
        self.device_subgroup_size = 0
        self.of_kernels: dict[int, ComputeFacts] = {}
        self._resources = resources
        self._layouts = layouts

    def subgroup_size(self, size: int) -> None:
        self.device_subgroup_size = size

    def image_facts(self, image: int, kind: int, samples: int, can_be_copied: int) -> None:
        self._resources.images[image].facts = ImageFacts(kind, samples, bool(can_be_copied))

    def view_facts(self, view: int, kind: int, texel_format: int, data: bytes) -> None:
        swizzles = struct.unpack("=4I", data)
        self._resources.image_views[view].facts = ViewFacts(kind, texel_format, swizzles)

    def sampler_facts(self, sampler: int, data: bytes) -> None:
        self._resources.samplers[sampler].facts = SamplerFacts.from_buffer_copy(data)

    def immutable_sampler(self, layout: int, binding: int, element: int, handle: int) -> None:
        if sampler := self._resources.samplers.get(handle):
            self._layouts.of_sets[layout].samplers[binding, element] = sampler

    def compute_facts(self, kernel: int, *facts: int) -> None:
        self.of_kernels[kernel] = ComputeFacts(*facts)
