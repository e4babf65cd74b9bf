"""What a device offers, by the names of Vulkan and SPIR-V, and how to ask for it."""

import ctypes
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from typing import Any, NamedTuple

from gpusonde.client import vk
from gpusonde.client.ffi import Struct
from gpusonde.client.instance import VULKAN_1_1, VULKAN_1_2, VULKAN_1_3, DeviceFacts

_BASIC = frozenset(field[0] for field in vk.PhysicalDeviceFeatures._fields_)


class _Structure(NamedTuple):
    """One whose members are all features."""

    type: int
    version: int
    extensions: tuple[str, ...]
    members: tuple[str, ...]

    def make(self, enabled: Collection[str] = (), following: Struct | None = None) -> Any:
        return _struct_class(self)(pNext=following, **dict.fromkeys(enabled, True))


@cache
def _struct_class(structure: _Structure) -> Any:
    fields = [("sType", ctypes.c_int32), ("pNext", ctypes.c_void_p)]
    fields += [(name, ctypes.c_uint32) for name in structure.members]
    members = {"__slots__": (), "_fields_": fields, "defaults": {"sType": structure.type}}
    return type("Features", (Struct,), members)


class Offer:
    def __init__(self, physical: int, facts: DeviceFacts) -> None:
        self.physical = physical
        self.facts = facts
        self.version = min(facts.api, VULKAN_1_3 if facts.loader >= VULKAN_1_1 else facts.loader)
        usable = (each for each in map(_Structure._make, vk.FEATURE_TABLE) if self._has(each))
        self._structures = list(usable) if self.version >= VULKAN_1_1 else []

    def _has(self, structure: _Structure) -> bool:
        is_core = 0 < structure.version <= self.version
        return is_core or any(each in self.facts.extensions for each in structure.extensions)

    def _structure_of(self, feature: str) -> _Structure | None:
        return next((each for each in self._structures if feature in each.members), None)

    def has_feature(self, feature: str) -> bool:
        if feature in _BASIC:
            return feature in self.facts.features
        structure = self._structure_of(feature)
        if structure is None:
            return False
        offered = structure.make()
        vk.GetPhysicalDeviceFeatures2(self.physical, vk.PhysicalDeviceFeatures2(pNext=offered))
        return bool(getattr(offered, feature))

    @cached_property
    def limits(self) -> Any:
        return vk.GetPhysicalDeviceProperties.get(self.physical).limits

    @cached_property
    def timestamp_bits(self) -> int:
        families = vk.GetPhysicalDeviceQueueFamilyProperties.enumerate(self.physical)
        return int(families[self.facts.compute_family or 0].timestampValidBits)

    @cached_property
    def subgroups(self) -> Any:
        return self._queried(vk.PhysicalDeviceSubgroupProperties(), self.version >= VULKAN_1_1)

    @cached_property
    def subgroup_control(self) -> Any:
        empty = vk.PhysicalDeviceSubgroupSizeControlProperties()
        return self._queried(empty, self.has_feature("subgroupSizeControl"))

    @cached_property
    def float_controls(self) -> Any:
        has_them = (
            self.version >= VULKAN_1_2 or "VK_KHR_shader_float_controls" in self.facts.extensions
        )
        return self._queried(vk.PhysicalDeviceFloatControlsProperties(), has_them)

    def _queried(self, properties: Struct, is_known: bool) -> Struct:
        """All its members stay zero on a device that does not know it."""
        if is_known:
            query = vk.PhysicalDeviceProperties2(pNext=properties)
            vk.GetPhysicalDeviceProperties2(self.physical, query)
        return properties

    def enablers(self, name: str) -> list[str] | None:
        """The features and extensions that give a capability or an extension of SPIR-V.

        None if the device cannot have it.
        """
        ways = [
            (kind, each)
            for kind, each in vk.ENABLER_TABLE.get(name, ())
            if self._is_open(kind, each)
        ]
        if not ways:
            return None
        # Where several features give one capability, each is for another use of it.
        features = [each for kind, each in ways if kind == "feature"]
        if features or any(kind != "extension" for kind, _ in ways):
            return features
        return [ways[0][1]]

    def _is_open(self, kind: str, way: Any) -> bool:
        if kind == "version":
            return bool(self.version >= way)
        if kind == "extension":
            return way in self.facts.extensions
        if kind == "feature":
            return self.has_feature(way)
        if kind == "subgroup operation":
            return bool(self.subgroups.supportedOperations & way)
        return bool(getattr(self.float_controls, way))

    def create_info(self, names: Iterable[str]) -> Struct:
        """That of a device with one compute queue. It must offer these features and extensions."""
        wanted = set(names)
        extensions = {each for each in wanted if each.startswith("VK_")}
        chain = None
        for structure in self._structures:
            own = [
                e for e in structure.members if e in wanted and self._structure_of(e) is structure
            ]
            if own:
                chain = structure.make(own, chain)
            if own and not 0 < structure.version <= self.version:
                extensions.add(next(e for e in structure.extensions if e in self.facts.extensions))
        family = self.facts.compute_family
        info: Struct = vk.DeviceCreateInfo(
            pNext=chain,
            pQueueCreateInfos=[
                vk.DeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1])
            ],
            ppEnabledExtensionNames=[name.encode() for name in self._with_dependencies(extensions)],
            pEnabledFeatures=vk.PhysicalDeviceFeatures(**dict.fromkeys(wanted & _BASIC, True)),
        )
        return info

    def _with_dependencies(self, extensions: Collection[str]) -> list[str]:
        found = sorted(extensions)
        for name in found:
            for other in vk.EXTENSION_TABLE[name][1]:
                is_core = 0 < vk.EXTENSION_TABLE[other][0] <= self.version
                if other in self.facts.extensions and not is_core and other not in found:
                    found.append(other)
        return found
