"""LLVM Offload, through the OpenMP tool interface."""

from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.openmp.tool import (
    COMPONENT,
    PROBLEMS,
    enable_tool,
    explain_environment,
    late_start_warning,
    wanted_events,
)
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.runtime import EventDecoder, Runtime
from gpusonde.wire.openmp import EVENTS


def _decoder(context: RunContext, link: ProcessLink) -> EventDecoder:
    from gpusonde.runtimes.openmp.decoder import OpenMPDecoder

    return OpenMPDecoder(context, link.process)


RUNTIME = Runtime(
    component=COMPONENT,
    enable=enable_tool,
    join_process=late_start_warning,
    events=EVENTS,
    wanted_events=wanted_events,
    event_decoder=_decoder,
    problems=PROBLEMS,
    explain_environment=explain_environment,
)
