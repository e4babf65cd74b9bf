"""Switches every runtime's probe on for a program."""

from collections.abc import MutableMapping

from gpusonde.runtimes.vulkan.layer import enable_layer
from gpusonde.wire.control import SOCKET_VARIABLE


def enable_probes(environment: MutableMapping[str, str], socket_name: str) -> None:
    enable_layer(environment)
    environment[SOCKET_VARIABLE] = socket_name
