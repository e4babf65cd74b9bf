"""The surroundings in which a proof looks for the observed process's driver.

Any variable may bear on a driver, so all are kept but those that are known to do harm. A proof is
about the driver, and runs without the program's layers, which may record, draw or write files.
"""

import os
import re
from collections.abc import Mapping

from gpusonde.collector.proofs.target import Surroundings
from gpusonde.wire.layer import NAME

_LEFT_OUT = re.compile(
    # Observers, layers, and the settings of another Python.
    r"GPUSONDE_|VK_INSTANCE_LAYERS|VK_LOADER_LAYERS_|PYTHON|LD_(AUDIT|DEBUG|PROFILE)"
    # What makes a driver write files, or swap shaders.
    r"|(MESA|RADV|ANV|INTEL|NVK|TU|FD|IR3|LP)_.*(DUMP|TRACE|CAPTURE|MEASURE|LOG|READ_PATH|REPLACE)"
)
_SETTINGS = {
    "VK_LOADER_LAYERS_DISABLE": "~implicit~",
    "VK_LOADER_LAYERS_ENABLE": NAME,
    # Instrumented shaders hold addresses, so nothing would ever be found there again.
    "MESA_SHADER_CACHE_DISABLE": "true",
}
_OF_LIBRARIES = ("LD_PRELOAD", "LD_LIBRARY_PATH")


def surroundings_to_try(observed: Surroundings) -> list[Surroundings]:
    """Each is for when the one before does not reach the device."""
    kept = {name: text for name, text in observed.environment.items() if not _LEFT_OUT.match(name)}
    kept |= {name: text for name, text in os.environ.items() if name.startswith("PYTHON")}
    kept |= _SETTINGS
    folder = observed.folder if os.access(observed.folder, os.X_OK) else "/"
    own_libraries = {name: os.environ[name] for name in _OF_LIBRARIES if name in os.environ}
    choices = [
        # A preload is most often a tool, but some drivers load only with one.
        Surroundings(_without(kept, "LD_PRELOAD"), folder, observed.launcher),
        Surroundings(kept, folder, observed.launcher),
        # The program's libraries may not suit gpusonde's Python.
        Surroundings(_without(kept, *_OF_LIBRARIES) | own_libraries, folder),
    ]
    return [each for at, each in enumerate(choices) if each not in choices[:at]]


def _without(environment: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: text for name, text in environment.items() if name not in names}
