"""LLVM Offload, through the OpenMP tool interface."""

from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.openmp.tool import describe_problem, enable_tool, wanted_events
from gpusonde.runtimes.runtime import EventDecoder, Runtime
from gpusonde.wire.openmp import EVENTS


def _decoder(context: RunContext, process: int) -> EventDecoder:
    from gpusonde.runtimes.openmp.decoder import OpenMPDecoder

    return OpenMPDecoder(context, process)


RUNTIME = Runtime(enable_tool, EVENTS, wanted_events, _decoder, describe_problem=describe_problem)
