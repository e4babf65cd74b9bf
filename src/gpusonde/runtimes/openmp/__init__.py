"""LLVM Offload, through the OpenMP tool interface."""

from gpusonde.runtimes.openmp.tool import (
    COMPONENT,
    PROBLEMS,
    enable_tool,
    explain_environment,
    late_start_warning,
    wanted_events,
)
from gpusonde.runtimes.runtime import Runtime
from gpusonde.wire.openmp import EVENTS

RUNTIME = Runtime(
    component=COMPONENT,
    enable=enable_tool,
    join_process=late_start_warning,
    events=EVENTS,
    wanted_events=wanted_events,
    event_decoder="gpusonde.runtimes.openmp.decoder:OpenMPDecoder",
    problems=PROBLEMS,
    explain_environment=explain_environment,
)
