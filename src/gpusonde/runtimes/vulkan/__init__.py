"""Vulkan, through an implicit layer."""

from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.runtime import EventDecoder, Runtime
from gpusonde.runtimes.vulkan.layer import enable_layer
from gpusonde.runtimes.vulkan.problems import describe_problem
from gpusonde.runtimes.vulkan.selection import wanted_events
from gpusonde.wire.vulkan_events import EVENTS


def _decoder(context: RunContext, process: int) -> EventDecoder:
    from gpusonde.runtimes.vulkan.decoder import VulkanDecoder

    return VulkanDecoder(context, process)


RUNTIME = Runtime(enable_layer, EVENTS, wanted_events, _decoder, describe_problem=describe_problem)
