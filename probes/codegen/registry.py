"""Vulkan's headers, from the registry: a distribution's own may predate what programs use."""

import contextlib
import io
from pathlib import Path
from xml.etree import ElementTree

import vulkan_object
from vulkan_object.cgenerator import CGeneratorOptions, COutputGenerator
from vulkan_object.reg import Registry
from vulkan_object.vkconventions import VulkanConventions

_REGISTRY = Path(vulkan_object.__file__).parent
# Linux has one calling convention, so the platform has nothing to add.
_PLATFORM = """#pragma once
#include <stddef.h>
#include <stdint.h>
#define VKAPI_ATTR
#define VKAPI_CALL
#define VKAPI_PTR
"""


def write_headers(folder: Path) -> None:
    """Writes vulkan_core.h and all that it includes."""
    (folder / "vk_video").mkdir(parents=True, exist_ok=True)
    (folder / "vk_platform.h").write_text(_PLATFORM)
    _generate("vk.xml", folder / "vulkan_core.h", emit=".*")
    for extension in ElementTree.parse(_REGISTRY / "video.xml").iterfind("extensions/extension"):
        name = extension.attrib["name"]
        _generate("video.xml", folder / "vk_video" / f"{name}.h", emit=f"^{name}$")


def _generate(source: str, header: Path, emit: str) -> None:
    is_core = source == "vk.xml"
    platform_specific = "|".join(
        each.attrib["name"]
        for each in ElementTree.parse(_REGISTRY / source).iterfind("extensions/*[@platform]")
    )
    options = CGeneratorOptions(
        conventions=VulkanConventions(),
        filename=header.name,
        directory=str(header.parent),
        apiname="vulkan",
        defaultExtensions="vulkan",
        removeExtensions=f"^({platform_specific})$",
        versions=".*" if is_core else None,
        emitversions=".*" if is_core else None,
        emitExtensions=emit,
        apientryp="*",
    )
    with contextlib.redirect_stdout(io.StringIO()):
        registry = Registry(COutputGenerator(diagFile=None), options)
        registry.loadFile(str(_REGISTRY / source))
        registry.apiGen()
