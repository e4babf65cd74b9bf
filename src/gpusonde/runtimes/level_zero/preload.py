"""Switches the probe on. probes/level_zero/attach.c says why it has to be preloaded."""

import ctypes
import os
import sys
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from gpusonde.runtimes.runtime import PROBES, append_path, loaded_libraries
from gpusonde.wire.level_zero import LIBRARY, LOADER, TRACING_LAYER, TRACING_VARIABLE

_SYSTEM_LIBRARIES = Path("/etc/ld.so.cache")
# AddressSanitizer refuses to start behind a preload, in case that replaces malloc.
_ANY_LINK_ORDER = "verify_asan_link_order=0"


def _is_installed(environment: Mapping[str, str]) -> bool:
    """Whether there is a loader or a driver. Elsewhere no program gets a preload."""
    folders = [Path(each) for each in environment.get("LD_LIBRARY_PATH", "").split(":") if each]
    folders += [Path(each, "lib") for each in (environment.get("CONDA_PREFIX"), sys.prefix) if each]
    if any(os.access(folder / LOADER, os.R_OK) for folder in folders):
        return True
    with suppress(OSError):
        return b"libze_" in _SYSTEM_LIBRARIES.read_bytes()
    return False


def enable_probe(environment: MutableMapping[str, str]) -> None:
    if environment.get(TRACING_VARIABLE) != "1" and not _is_installed(environment):
        return
    environment[TRACING_VARIABLE] = "1"
    if " " in str(PROBES):
        # A space separates preloads, but not folders.
        append_path(environment, "LD_LIBRARY_PATH", str(PROBES))
        append_path(environment, "LD_PRELOAD", LIBRARY)
    else:
        append_path(environment, "LD_PRELOAD", str(PROBES / LIBRARY))
    append_path(environment, "ASAN_OPTIONS", _ANY_LINK_ORDER)


def join_process() -> str:
    """It is too late for a preload, so this loads the tracing layer before the loader does."""
    return _attach() if os.environ.get(TRACING_VARIABLE) == "1" else ""


@cache
def _attach() -> str:
    # Only the loader is there before the start, which opens the drivers and the layers.
    was_started = any("/libze_" in e and "/libze_loader" not in e for e in loaded_libraries())
    probe = ctypes.CDLL(str(PROBES / LIBRARY))
    probe.gpusonde_level_zero_expect_layer()
    with suppress(OSError):
        # The loader too, or the program could bring one that the layer does not fit.
        ctypes.CDLL(LOADER)
        ctypes.CDLL(TRACING_LAYER)
    if _is_loaded(LOADER):
        probe.gpusonde_level_zero_attach()
    if was_started:
        return (
            "Level Zero was started before capture(), and cannot be observed in full; "
            "start it inside the first capture() block"
        )
    return ""


def _is_loaded(library: str) -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL(library, os.RTLD_NOLOAD))
    return False
