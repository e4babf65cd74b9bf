"""What the collector needs to know of a runtime."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gpusonde.events.notices import Code, Notice
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import EventSelection, RunContext
from gpusonde.wire.control import Problem
from gpusonde.wire.events import Event

PROBES = Path(__file__).parents[1] / "_probes"
Environment = Mapping[str, str]


class RecordDecoder(Protocol):
    """For an adapter that sends each record over the socket."""

    def decode(self, record: bytes, sink: Sink) -> None: ...


@dataclass(frozen=True, eq=False)
class Runtime:
    """Decoders are made for one process, and import NumPy only then."""

    # Its name in the log. Empty if its decoder reports each `Use` itself.
    component: str = ""
    enable: Callable[[MutableMapping[str, str]], None] = lambda _: None
    # For a capture, after `enable`. Returns a warning if this process has started it too early.
    join_process: Callable[[], str] = lambda: ""
    # Whether its probe hands SPIR-V over, so that the passes apply to it.
    runs_shaders: bool = False
    events: Sequence[Event] = ()
    wanted_events: Callable[[EventSelection], Collection[str]] = lambda _: ()
    event_decoder: str = ""  # its `EventDecoder`, as `module:Class`
    record_decoder: Callable[[RunContext, int], RecordDecoder] | None = None
    # What its probe may report, and the fields that the report's detail stands for.
    problems: Mapping[Problem, Code] = field(default_factory=dict)
    describe_detail: Callable[[int], Mapping[str, object]] = lambda _: {}
    # The problems that matter only if the process gets no device, and then are the whole reason.
    creation_failures: Collection[Problem] = ()
    # How the user's settings bear on the probe, given whether it saw a device.
    explain_environment: Callable[[Environment, bool], Iterable[Notice]] = lambda *_: ()
    # Why no device at all was seen, if it can tell, given whether its probe connected.
    explain_silence: Callable[[Environment, bool], Notice | None] = lambda *_: None


def append_path(
    environment: MutableMapping[str, str], name: str, path: str, default: str = ""
) -> None:
    paths = environment.get(name) or default
    if path not in paths.split(":"):
        environment[name] = f"{paths}:{path}" if paths else path


def loaded_libraries() -> set[str]:
    """The paths of this process's."""
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    return {os.fsdecode(line[line.find(b"/") :]) for line in lines if b".so" in line}
