"""Every runtime that can be observed from inside a process."""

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


def enable_probes(environment: MutableMapping[str, str], socket_name: str) -> None:
    if not PROBES.exists():
        raise Error("the probes were not built; reinstall gpusonde with a C compiler at hand")
    if ":" in str(PROBES):
        raise Error(f"runtimes cannot search {PROBES}; install to a path with no colon")
    for runtime in RUNTIMES.values():
        runtime.enable(environment)
    environment[SOCKET_VARIABLE] = socket_name
