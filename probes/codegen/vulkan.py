"""The layer's tables of commands and structures, and the names that the collector needs."""

import re
from collections.abc import Iterator
from typing import Any

from vulkan_object import get_vulkan_object

from gpusonde.wire import layer

_NAMED_ENUMS = ("VkResult", "VkFormat", "VkObjectType")
_BITMASKS = {
    "VkBufferUsageFlagBits2": "VK_BUFFER_USAGE_2_",
    "VkImageUsageFlagBits": "VK_IMAGE_USAGE_",
    "VkMemoryPropertyFlagBits": "VK_MEMORY_PROPERTY_",
}
_DISPATCHABLE = ("VkInstance", "VkPhysicalDevice", "VkDevice", "VkQueue", "VkCommandBuffer")
# The layer has its own versions of these, which the loader calls in a special way.
_LIFECYCLE = ("vkCreateDevice", "vkEnumerateDeviceExtensionProperties")


def _commands() -> list[Any]:
    commands = get_vulkan_object().commands.values()
    usable = (each for each in commands if not each.protect)
    return [each for each in usable if each.params[0].type in _DISPATCHABLE]


def slot_name(command: Any) -> str:
    return str(command.name if _has_own_slot(command) else command.alias).removeprefix("vk")


def _has_own_slot(command: Any) -> bool:
    """An instance cannot know which of a query's names a device has, so a hook keeps to its own."""
    return not command.alias or (command.instance and command.returnType == "VkResult")


def distinct_commands() -> list[Any]:
    return [each for each in _commands() if _has_own_slot(each)]


def commands_header() -> Iterator[str]:
    yield '#pragma once\n#include "vulkan_core.h"'
    distinct = distinct_commands()
    yield "typedef union { struct {"
    yield from (f"PFN_{each.name} {slot_name(each)};" for each in distinct)
    yield f"}}; PFN_vkVoidFunction slots[{len(distinct)}]; }} Commands;"


def tables_source() -> Iterator[str]:
    registry = get_vulkan_object()
    yield '#include "vulkan/shaders/attachments.h"\n#include "vulkan/core/chain.h"'
    yield "const CommandName command_names[] = {"
    for command in sorted(_commands(), key=lambda each: str(each.name)):
        level = "LEVEL_DEVICE" if command.device else "LEVEL_INSTANCE"
        if command.device and any(registry.extensions[e].instance for e in command.extensions):
            level = "LEVEL_DEVICE_OF_INSTANCE_EXTENSION"
        is_optional = len(command.extensions) == 1 and command.name[-1].isupper()
        only = f'"{command.extensions[0]}"' if is_optional else "NULL"
        for extension in [
            f'"{name}"' for name in command.extensions if not _has_own_slot(command)
        ] or ["NULL"]:
            yield f'{{"{command.name}", SLOT({slot_name(command)}), {level}, {extension}, {only}}},'
    yield "};\nconst size_t command_name_count = sizeof command_names / sizeof *command_names;"

    yield "size_t chain_registered_size(VkStructureType type) { switch (type) {"
    for struct in registry.structs.values():
        if struct.sType and struct.extends and not struct.protect:
            yield f"case {struct.sType}: return sizeof({struct.name});"
    yield "default: return 0; } }"

    yield "VkColorComponentFlags format_components(VkFormat format) { switch (format) {"
    yield "case VK_FORMAT_UNDEFINED: return 0;"
    for name, each in registry.formats.items():
        letters = {component.type for component in each.components}
        flags = sum(1 << bit for bit, letter in enumerate("RGBA") if letter in letters)
        if flags != 0xF:
            yield f"case {name}: return {flags};"
    yield "default: return 0xf; } }"


def results_source() -> Iterator[str]:
    """A hook on every command that can fail."""
    commands = (each for each in distinct_commands() if each.name not in _LIFECYCLE)
    fallible = [each for each in commands if each.returnType == "VkResult"]
    yield '#include "vulkan/core/results.h"'
    for command in fallible:
        parameters = ", ".join(each.cDeclaration.strip() for each in command.params)
        arguments = [each.name for each in command.params]
        yield f"static VkResult check_{command.name}({parameters}) {{"
        yield f"    const Dispatch *owner = dispatch_of({arguments[0]});"
        call = f"{slot_name(command)}({', '.join(arguments)})"
        yield f"    VkResult result = owner->below_results.{call};"
        yield f'    if (result < 0) failed(owner, result, "{command.name}", {_problem(command)});'
        yield "    return result;\n}"
    yield "const Hook result_hooks[] = {"
    for command in fallible:
        for wanted in _reasons_to_check(command):
            yield f"HOOK({slot_name(command)}, check_{command.name}, {wanted}),"
    yield "{0}};"


def _problem(command: Any) -> str:
    """What a failure of the command means for the run, unless it is a lost device."""
    if re.fullmatch(r"vkCreate(\w+Pipelines|ShaderModule|Shaders)[A-Z]*", command.name):
        return "PROBLEM_PIPELINE_FAILED"
    return "PROBLEM_SUBMIT_FAILED" if command.name.startswith("vkQueueSubmit") else "PROBLEM_NONE"


def _reasons_to_check(command: Any) -> Iterator[str]:
    yield "ON(FAILED)"
    if command.device and "VK_ERROR_DEVICE_LOST" in command.errorCodes:
        yield "&settings.connected"
    if _problem(command) != "PROBLEM_NONE":
        yield "&settings.messages"


def names() -> dict[str, Any]:
    registry = get_vulkan_object()
    tables = {
        enum: {each.value: each.name for each in registry.enums[enum].fields}
        for enum in _NAMED_ENUMS
    }
    stages = registry.bitmasks["VkShaderStageFlagBits"].flags
    tables["VkShaderStageFlagBits"] = {each.value: each.name for each in stages}
    for name, prefix in _BITMASKS.items():
        flags = (each for each in registry.bitmasks[name].flags if not each.multiBit)
        tables[name] = {e.value: e.name.removeprefix(prefix).partition("_BIT")[0] for e in flags}
    blocks = {
        name: [each.blockSize, *map(int, each.blockExtent or (1, 1, 1))]
        for name, each in registry.formats.items()
    }
    planes = {name: [p.compatible for p in f.planes] for name, f in registry.formats.items()}
    return {
        **tables,
        "blocks": blocks,
        "planes": {key: each for key, each in planes.items() if each},
    }


def manifest() -> dict[str, Any]:
    return {
        "file_format_version": "1.1.2",
        "layer": {
            "name": layer.NAME,
            "type": "GLOBAL",
            "library_path": "../" * layer.MANIFEST.count("/") + layer.LIBRARY,
            "api_version": get_vulkan_object().headerVersionComplete,
            "implementation_version": "1",
            "description": "gpusonde: kernel printf, memory statistics and a runtime log",
            "enable_environment": {layer.ENABLE_VARIABLE: "1"},
            "disable_environment": {layer.DISABLE_VARIABLE: "1"},
        },
    }
