"""The part of a process's events that one capture gets."""

from collections.abc import Callable

import numpy as np

from gpusonde.collector.departures import has_ended
from gpusonde.collector.remote.lasting_arrays import LastingArrays
from gpusonde.events.bindings import BindingRows
from gpusonde.events.coverage import CoverageEntry, OutOfScope, Tested
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Device, Kernel, ShaderInfo, Shape, Stack
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.printf.cells import Array


class Window(Broadcast):
    """Passes events on while a trace is open, and keeps what a later trace will refer to."""

    def __init__(self) -> None:
        super().__init__()
        self._earlier: list[Callable[[Sink], None]] = []
        self._of_shaders: set[Tested | OutOfScope] = set()
        self._lasting: dict[tuple[str, str], Notice] = {}
        self._arrays = LastingArrays()
        self._first_serial = 0

    def open(self, sink: Sink, first_serial: int) -> None:
        self.sinks, self._first_serial = [sink], first_serial
        self._arrays.begin_trace()
        for replay in self._earlier:
            replay(sink)

    def shut(self) -> None:
        self.sinks = []

    def lasting_notices(self) -> list[Notice]:
        """Those that still hold, such as that a session's shader could not be instrumented."""
        for key, notice in list(self._lasting.items()):
            if notice.process is None or has_ended(notice.process):
                del self._lasting[key]
        return list(self._lasting.values())

    def device(self, device: Device) -> None:
        self._earlier.append(lambda sink: sink.device(device))
        super().device(device)

    def stack(self, stack: Stack) -> None:
        self._earlier.append(lambda sink: sink.stack(stack))
        super().stack(stack)

    def shape(self, shape: Shape) -> None:
        self._earlier.append(lambda sink: sink.shape(shape))
        super().shape(shape)

    def shader(self, shader: ShaderInfo) -> None:
        self._earlier.append(lambda sink: sink.shader(shader))
        super().shader(shader)

    def kernel(self, kernel: Kernel) -> None:
        self._earlier.append(lambda sink: sink.kernel(kernel))
        super().kernel(kernel)

    def bindings(self, rows: BindingRows) -> None:
        super().bindings(self._arrays.completed(rows))

    def coverage(self, entry: CoverageEntry) -> None:
        if isinstance(entry, Tested | OutOfScope) and entry not in self._of_shaders:
            self._of_shaders.add(entry)
            self._earlier.append(lambda sink: sink.coverage(entry))
        super().coverage(entry)

    def notice(self, notice: Notice) -> None:
        if notice.code.lasts:
            self._lasting[notice.key] = notice
        super().notice(notice)

    def memory(self, rows: Array) -> None:
        heaps = rows[np.isin(rows["event"], (MemoryEvent.HEAP, MemoryEvent.BUDGET))]
        if len(heaps):
            self._earlier.append(lambda sink: sink.memory(heaps))
        # A trace has what was made while it was open, and the end of nothing else.
        newest = np.maximum(rows["block"], rows["resource"])
        is_own = (newest == 0) | (newest >= self._first_serial)
        # An older resource may yet be bound in a new block.
        super().memory(rows[is_own | ((rows["event"] == MemoryEvent.NAME) & (rows["block"] == 0))])
