"""What makes a device accept each SPIR-V capability and extension, as the registry has it."""

from collections.abc import Iterator
from typing import Any

from vulkan_object import get_vulkan_object

_BASIC = "VkPhysicalDeviceFeatures"
# These enable no capability, but change what a shader may do.
_BASIC_FEATURES = (
    "fragmentStoresAndAtomics",
    "vertexPipelineStoresAndAtomics",
    "robustBufferAccess",
)
_CHAINED_FEATURES = (
    "maintenance4",
    "maintenance8",
    "robustBufferAccess2",
    "robustImageAccess",
    "robustImageAccess2",
    "separateDepthStencilLayouts",
    "pipelineRobustness",
    "nullDescriptor",
)
_SPIRV_VERSIONS = {"1.0": "1_0", "1.1": "1_1", "1.2": "1_1", "1.3": "1_1"}
_SPIRV_VERSIONS |= {"1.4": "1_2", "1.5": "1_2", "1.6": "1_3"}


def capabilities_source() -> Iterator[str]:
    yield '#include "vulkan/layer/capabilities.h"\nconst Enabler enablers[] = {'
    for item in get_vulkan_object().spirv:
        for way in item.enable:
            yield from (f'{{"{item.name}", {fields}}},' for fields in _enablers(way))
    for spirv, vulkan in _SPIRV_VERSIONS.items():
        yield f'{{"SPIR-V {spirv}", .version = VK_API_VERSION_{vulkan}}},'
    yield '{"SPIR-V 1.4", .extension = "VK_KHR_spirv_1_4"},'
    for feature in _CHAINED_FEATURES:
        yield from (f'{{"{feature}", {fields}}},' for fields in _features(feature))
    for feature in _BASIC_FEATURES:
        yield f'{{"{feature}", {_basic_feature(feature)}}},'
    yield "{0}};"


def _enablers(way: Any) -> Iterator[str]:
    """Properties other than the subgroup operations are left out, and so count as absent."""
    if way.version:
        yield f".version = VK_API_VERSION_{way.version[-3:]}"
    elif way.extension:
        yield f'.extension = "{way.extension}"'
    elif way.struct == _BASIC:
        yield _basic_feature(way.feature)
    elif way.feature:
        yield from _features(way.feature)
    elif way.member == "subgroupSupportedOperations":
        yield f".subgroup_operation = {way.value}"


def _basic_feature(feature: str) -> str:
    return f".is_basic = true, .offset = offsetof({_BASIC}, {feature})"


def _features(feature: str) -> Iterator[str]:
    """A feature that became core is in two structures, and the registry may name only one."""
    for struct in get_vulkan_object().structs.values():
        is_usable = "VkDeviceCreateInfo" in (struct.extends or ()) and not struct.protect
        if is_usable and any(member.name == feature for member in struct.members):
            yield f".structure = {struct.sType}, .offset = offsetof({struct.name}, {feature})"
