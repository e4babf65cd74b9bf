"""Where a run's events go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpusonde.events.coverage import CoverageEntry
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Device, Kernel, ShaderInfo, Shape, Stack

if TYPE_CHECKING:
    import pyarrow as pa

    from gpusonde.events.messages import Messages
    from gpusonde.events.sites import Site
    from gpusonde.printf.cells import Array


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

    def digests(self, rows: Array, sites: Sequence[Site]) -> None: ...

    def dump(self, batch: Messages) -> None:
        """The records of --dump, which no view shows as messages."""

    def messages(self, batch: Messages) -> None: ...

    def interleaved(self, batch: Messages, output: Sequence[tuple[int, bytes]]) -> None:
        """With the program's own output, each piece after so many of the messages."""
        if len(batch):
            self.messages(batch)

    def memory(self, rows: Array) -> None: ...

    def log(self, batch: pa.RecordBatch) -> None: ...

    def notice(self, notice: Notice) -> None: ...

    def progress(self, text: str) -> None:
        """Why the program is quiet just now. It is no part of the run's record."""

    def coverage(self, entry: CoverageEntry) -> None: ...

    def close(self) -> None: ...


class Broadcast(Sink):
    def __init__(self, *sinks: Sink) -> None:
        self.sinks = list(sinks)

    def start(self) -> None:
        for sink in self.sinks:
            sink.start()

    def allow_helpers(self, is_allowed: bool) -> None:
        for sink in self.sinks:
            sink.allow_helpers(is_allowed)

    def device(self, device: Device) -> None:
        for sink in self.sinks:
            sink.device(device)

    def stack(self, stack: Stack) -> None:
        for sink in self.sinks:
            sink.stack(stack)

    def shape(self, shape: Shape) -> None:
        for sink in self.sinks:
            sink.shape(shape)

    def shader(self, shader: ShaderInfo) -> None:
        for sink in self.sinks:
            sink.shader(shader)

    def kernel(self, kernel: Kernel) -> None:
        for sink in self.sinks:
            sink.kernel(kernel)

    def sites(self, sites: Sequence[Site]) -> None:
        for sink in self.sinks:
            sink.sites(sites)

    def launches(self, rows: Array) -> None:
        for sink in self.sinks:
            sink.launches(rows)

    def digests(self, rows: Array, sites: Sequence[Site]) -> None:
        for sink in self.sinks:
            sink.digests(rows, sites)

    def dump(self, batch: Messages) -> None:
        for sink in self.sinks:
            sink.dump(batch)

    def messages(self, batch: Messages) -> None:
        for sink in self.sinks:
            sink.messages(batch)

    def interleaved(self, batch: Messages, output: Sequence[tuple[int, bytes]]) -> None:
        for sink in self.sinks:
            sink.interleaved(batch, output)

    def memory(self, rows: Array) -> None:
        for sink in self.sinks:
            sink.memory(rows)

    def log(self, batch: pa.RecordBatch) -> None:
        for sink in self.sinks:
            sink.log(batch)

    def notice(self, notice: Notice) -> None:
        for sink in self.sinks:
            sink.notice(notice)

    def progress(self, text: str) -> None:
        for sink in self.sinks:
            sink.progress(text)

    def coverage(self, entry: CoverageEntry) -> None:
        for sink in self.sinks:
            sink.coverage(entry)

    def close(self) -> None:
        for sink in self.sinks:
            sink.close()
