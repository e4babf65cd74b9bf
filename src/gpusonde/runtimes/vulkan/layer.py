"""Switches the layer on for a program."""

import ctypes
import os
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path

from gpusonde.runtimes.runtime import PROBES, append_path, loaded_libraries
from gpusonde.wire.layer import DISABLE_VARIABLE, ENABLE_VARIABLE, LIBRARY, MANIFEST

_DEFAULT_DATA_DIRS = "/usr/local/share:/usr/share"


def enable_layer(environment: MutableMapping[str, str]) -> None:
    """An implicit layer lies above the program's own layers, on old and new loaders alike."""
    environment[ENABLE_VARIABLE] = "1"
    append_path(environment, "XDG_DATA_DIRS", str(PROBES), _DEFAULT_DATA_DIRS)
    # Where it is set, this variable replaces the search of the data folders.
    if environment.get("VK_IMPLICIT_LAYER_PATH"):
        append_path(environment, "VK_IMPLICIT_LAYER_PATH", str((PROBES / MANIFEST).parent))


def layer_obstacle(environment: Mapping[str, str]) -> str:
    """A setting that keeps the layer, or any driver, from being loaded. Empty if none is seen."""
    for name in (DISABLE_VARIABLE, "VK_LOADER_LAYERS_DISABLE"):
        if environment.get(name):
            return f"the layer was not loaded, and {name} is set; unset it"
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        paths = [Path(each) for each in environment.get(name, "").split(":") if "/" in each]
        if paths and not any(each.exists() for each in paths):
            return f"Vulkan has no driver, since {name} names no file that exists; mend or unset it"
    return ""


def late_start_warning() -> str:
    if not _is_started_without_layer():
        return ""
    return (
        "Vulkan was started before capture(), and an instance that already exists cannot be "
        "observed; create it inside the first capture() block"
    )


def _is_started_without_layer() -> bool:
    """Whether this process has loaded a Vulkan driver, but not the layer."""
    libraries = loaded_libraries()
    return any(map(_is_driver, libraries)) and not any(LIBRARY in each for each in libraries)


def _is_driver(library: str) -> bool:
    with suppress(OSError):
        return hasattr(ctypes.CDLL(library, os.RTLD_NOLOAD), "vk_icdGetInstanceProcAddr")
    return False
