"""Where a run's events go."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from gpusonde.events.coverage import CoverageEntry
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Device, Kernel, ShaderInfo, Shape, Stack

if TYPE_CHECKING:
    import pyarrow as pa

    from gpusonde.events.bindings import BindingRows
    from gpusonde.events.cuts import CutLaunch, PassedOver
    from gpusonde.events.messages import Messages
    from gpusonde.events.sites import Site
    from gpusonde.printf.cells import Array

_Arguments = ParamSpec("_Arguments")


class Sink:
    """Ignores everything. A view overrides what it shows. All calls come from one thread."""

    def start(self) -> None:
        """The program is running, so slow preparations no longer delay it."""

    def allow_helpers(self, is_allowed: bool) -> None:
        """Whether it may have child processes. If not, it has none when this returns.

        While it may, this is called again and again, so that it can take their results.
        """

    def device(self, device: Device) -> None: ...

    def stack(self, stack: Stack) -> None: ...

    def shape(self, shape: Shape) -> None: ...

    def shader(self, shader: ShaderInfo) -> None: ...

    def kernel(self, kernel: Kernel) -> None:
        """It comes before its launches, and again whenever it gets a better name."""

    def sites(self, sites: Sequence[Site]) -> None:
        """All so far, when one has fired that may never have a message."""

    def launches(self, rows: Array) -> None: ...

    def bindings(self, rows: BindingRows) -> None: ...

    def digests(self, rows: Array, sites: Sequence[Site]) -> None: ...

    def precision(self, rows: Array, sites: Sequence[Site]) -> None: ...

    def dump(self, batch: Messages) -> None:
        """The records of --dump, which no view shows as messages."""

    def messages(self, batch: Messages) -> None: ...

    def interleaved(self, batch: Messages, output: Sequence[tuple[int, bytes]]) -> None:
        """With the program's own output, each piece after so many of the messages."""
        if len(batch):
            self.messages(batch)

    def memory(self, rows: Array) -> None: ...

    def log(self, batch: pa.RecordBatch) -> None: ...

    def cut(self, launch: CutLaunch) -> None:
        """The program may have to wait until this returns."""

    def passed_over(self, launches: PassedOver) -> None: ...

    def stopped_by_user(self) -> None:
        """After the program's end, if a signal had asked for it."""

    def notice(self, notice: Notice) -> None: ...

    def progress(self, text: str) -> None:
        """Why the program is quiet just now. It is no part of the run's record."""

    def tick(self, launches: int) -> None:
        """Called about twice a second, with the number of the last launch so far."""

    def coverage(self, entry: CoverageEntry) -> None: ...

    def close(self) -> None: ...


def _to_each_sink(
    method: Callable[Concatenate[Sink, _Arguments], None],
) -> Callable[Concatenate[Broadcast, _Arguments], None]:
    name = method.__name__

    def forward(self: Broadcast, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        for sink in self.sinks:
            getattr(sink, name)(*args, **kwargs)

    return forward


class Broadcast(Sink):
    """Passes each call on to its sinks, in their order."""

    def __init__(self, *sinks: Sink) -> None:
        self.sinks = list(sinks)

    start = _to_each_sink(Sink.start)
    allow_helpers = _to_each_sink(Sink.allow_helpers)
    device = _to_each_sink(Sink.device)
    stack = _to_each_sink(Sink.stack)
    shape = _to_each_sink(Sink.shape)
    shader = _to_each_sink(Sink.shader)
    kernel = _to_each_sink(Sink.kernel)
    sites = _to_each_sink(Sink.sites)
    launches = _to_each_sink(Sink.launches)
    bindings = _to_each_sink(Sink.bindings)
    digests = _to_each_sink(Sink.digests)
    precision = _to_each_sink(Sink.precision)
    dump = _to_each_sink(Sink.dump)
    messages = _to_each_sink(Sink.messages)
    interleaved = _to_each_sink(Sink.interleaved)
    memory = _to_each_sink(Sink.memory)
    log = _to_each_sink(Sink.log)
    cut = _to_each_sink(Sink.cut)
    passed_over = _to_each_sink(Sink.passed_over)
    stopped_by_user = _to_each_sink(Sink.stopped_by_user)
    notice = _to_each_sink(Sink.notice)
    progress = _to_each_sink(Sink.progress)
    tick = _to_each_sink(Sink.tick)
    coverage = _to_each_sink(Sink.coverage)
    close = _to_each_sink(Sink.close)
