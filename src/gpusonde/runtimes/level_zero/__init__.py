"""Level Zero, through its loader's tracing layer."""

from gpusonde.events.notices import Notice
from gpusonde.runtimes.level_zero import codes
from gpusonde.runtimes.level_zero.preload import enable_probe, join_process
from gpusonde.runtimes.level_zero.selection import COMPONENT, wanted_events
from gpusonde.runtimes.runtime import Environment, Runtime
from gpusonde.wire.control import Problem
from gpusonde.wire.level_zero import EVENTS


def _explain_silence(_: Environment, has_connected: bool) -> Notice | None:
    return codes.SILENT_WITHOUT_DEVICE() if has_connected else None


RUNTIME = Runtime(
    component=COMPONENT,
    enable=enable_probe,
    join_process=join_process,
    events=EVENTS,
    wanted_events=wanted_events,
    event_decoder="gpusonde.runtimes.level_zero.decoder:LevelZeroDecoder",
    problems=codes.PROBLEMS,
    describe_detail=codes.describe_detail,
    creation_failures=(Problem.NO_TRACING_LAYER,),
    explain_silence=_explain_silence,
)
