"""Vulkan, through an implicit layer."""

from gpusonde.events.notices import Notice
from gpusonde.runtimes.runtime import Environment, Runtime
from gpusonde.runtimes.vulkan import codes
from gpusonde.runtimes.vulkan.layer import enable_layer, late_start_warning, layer_obstacle
from gpusonde.runtimes.vulkan.selection import COMPONENT, wanted_events
from gpusonde.wire.control import Problem
from gpusonde.wire.vulkan_events import EVENTS


def _explain_silence(environment: Environment, has_connected: bool) -> Notice | None:
    if has_connected:
        return codes.SILENT_WITHOUT_DEVICE()
    if obstacle := layer_obstacle(environment):
        return codes.SILENT_WITHOUT_LAYER(obstacle=obstacle)
    return None


RUNTIME = Runtime(
    component=COMPONENT,
    enable=enable_layer,
    join_process=late_start_warning,
    runs_shaders=True,
    events=EVENTS,
    wanted_events=wanted_events,
    event_decoder="gpusonde.runtimes.vulkan.decoder:VulkanDecoder",
    problems=codes.PROBLEMS,
    describe_detail=codes.describe_detail,
    # Programs try one configuration after another.
    creation_failures=(Problem.INSTANCE_FAILED, Problem.DEVICE_FAILED),
    explain_silence=_explain_silence,
)
