"""Every runtime that can be observed from inside a process."""

import platform
from collections.abc import MutableMapping

from gpusonde.errors import Error
from gpusonde.runtimes import iree, openmp, vulkan
from gpusonde.runtimes.runtime import PROBES
from gpusonde.wire.control import SOCKET_VARIABLE, RuntimeId

RUNTIMES = {
    RuntimeId.VULKAN: vulkan.RUNTIME,
    RuntimeId.OPENMP: openmp.RUNTIME,
    RuntimeId.IREE: iree.RUNTIME,
}


def require_linux() -> None:
    if (system := platform.system()) != "Linux":
        raise Error(
            f"observing a program needs Linux, and this is {system}; "
            "instrument, decode, import and the reports work here"
        )


def require_probes() -> None:
    require_linux()
    if not PROBES.exists():
        raise Error(
            "the probes are missing, since gpusonde was installed with no C compiler; install gcc "
            "and libc6-dev, then pip install it again with --force-reinstall --no-cache-dir"
        )
    if ":" in str(PROBES):
        raise Error(f"runtimes cannot search {PROBES}; install to a path with no colon")


def enable_probes(environment: MutableMapping[str, str], socket_name: str) -> None:
    for runtime in RUNTIMES.values():
        runtime.enable(environment)
    environment[SOCKET_VARIABLE] = socket_name
