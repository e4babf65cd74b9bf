"""Facts from the registry that the client looks up by name, as literals for its bindings."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from vulkan_object import get_vulkan_object

# The client asks for these itself. All others that it can enable are those of capabilities.
_OWN_FEATURES = (
    *("maintenance4", "scalarBlockLayout", "uniformBufferStandardLayout", "nullDescriptor"),
    *("shaderSubgroupExtendedTypes", "shaderZeroInitializeWorkgroupMemory", "subgroupSizeControl"),
    *("computeFullSubgroups", "subgroupBroadcastDynamicId", "samplerFilterMinmax"),
    *("samplerMirrorClampToEdge", "descriptorBindingPartiallyBound", "robustBufferAccess2"),
    *("robustImageAccess", "robustImageAccess2", "vulkanMemoryModelAvailabilityVisibilityChains"),
    *("workgroupMemoryExplicitLayoutScalarBlockLayout", "textureCompressionASTC_HDR"),
)
# It came before the one that is now core, and has a member of the same name.
_SUPERSEDED = "VkPhysicalDeviceBufferDeviceAddressFeaturesEXT"


def _version(name: str | None) -> int:
    """As an `apiVersion`. 0 if the name is not that of a version."""
    match = re.fullmatch(r"VK_\w*VERSION_(\d+)_(\d+)", name or "")
    return int(match[1]) << 22 | int(match[2]) << 12 if match else 0


def _formats() -> dict[str, Any]:
    """The value, a block's bytes and sides, whether it is packed, and its components."""
    registry = get_vulkan_object()
    values = {each.name: each.value for each in registry.enums["VkFormat"].fields}
    return {
        name.removeprefix("VK_FORMAT_"): (
            values[name],
            each.blockSize,
            tuple(map(int, each.blockExtent or (1, 1, 1))),
            bool(each.packed),
            tuple(
                (own.type, int(own.bits) if own.bits.isdigit() else 0) for own in each.components
            ),
            each.components[0].numericFormat,
        )
        for name, each in registry.formats.items()
        if name in values and not each.planes
    }


def _enablers() -> dict[str, list[tuple[str, Any]]]:
    """For each capability and extension of SPIR-V, the ways to have it. Any one will do."""
    registry = get_vulkan_object()
    operations = {e.name: e.value for e in registry.bitmasks["VkSubgroupFeatureFlagBits"].flags}
    ways: defaultdict[str, list[tuple[str, Any]]] = defaultdict(list)
    for item in registry.spirv:
        for way in item.enable:
            if way.version:
                found: tuple[str, Any] = "version", _version(way.version)
            elif way.extension:
                found = "extension", way.extension
            elif way.feature:
                found = "feature", way.feature
            elif way.value in operations:
                found = "subgroup operation", operations[way.value]
            else:
                found = "float control", way.member
            if found not in ways[item.name]:
                ways[item.name].append(found)
    return dict(ways)


def _feature_structures() -> list[Any]:
    """The sType, the version and the extensions that bring it, and its members.

    Those that gather a version's features come first, since no other may stand beside them.
    """
    registry = get_vulkan_object()
    types = {each.name: each.value for each in registry.enums["VkStructureType"].fields}
    wanted = {way.feature for item in registry.spirv for way in item.enable} | set(_OWN_FEATURES)
    structures = [
        each
        for each in registry.structs.values()
        if "VkPhysicalDeviceFeatures2" in (each.extends or ())
        and each.name != _SUPERSEDED
        and any(member.name in wanted for member in each.members)
    ]
    return [
        (
            types[each.sType],
            _version(each.version and each.version.name),
            tuple(each.extensions),
            tuple(member.name for member in each.members[2:]),
        )
        for each in sorted(structures, key=lambda each: "DeviceVulkan1" not in each.name)
    ]


def _extensions() -> dict[str, tuple[int, tuple[str, ...]]]:
    """For each of a device's, the version that made it core or 0, and those that it may need."""
    own = {name: each for name, each in get_vulkan_object().extensions.items() if each.device}
    return {
        name: (
            _version(each.promotedTo),
            tuple(other for other in re.findall(r"\w+", each.depends or "") if other in own),
        )
        for name, each in own.items()
    }


TABLES: dict[str, Callable[[], object]] = {
    "FORMAT_TABLE": _formats,
    "ENABLER_TABLE": _enablers,
    "FEATURE_TABLE": _feature_structures,
    "EXTENSION_TABLE": _extensions,
}
