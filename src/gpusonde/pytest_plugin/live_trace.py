"""A trace that a test reads while it is still being written."""

from typing import Any

import numpy as np
import pyarrow as pa

from gpusonde.api.observing import read_so_far
from gpusonde.api.traces import Trace
from gpusonde.printf.cells import Array


def _afresh(name: str) -> Any:
    """Returns a property to take the place of one that `Trace` reads once and keeps."""
    return property(lambda trace: getattr(trace.now(), name))


class LiveTrace(Trace):
    """Each use of a member reads the trace afresh."""

    _reader = _afresh("_reader")
    _run = _afresh("_run")
    messages = _afresh("messages")
    memory = _afresh("memory")
    allocations = _afresh("allocations")
    resources = _afresh("resources")
    digests = _afresh("digests")
    precision = _afresh("precision")
    launches = _afresh("launches")
    bindings = _afresh("bindings")
    push_constants = _afresh("push_constants")
    log = _afresh("log")

    def __init__(self, whole: Trace) -> None:
        super().__init__(whole.path)
        self.whole = whole

    def now(self) -> Trace:
        return self.whole if self.whole._opened else read_so_far(self.whole)

    def array_elements(self, launch: int) -> pa.Table:
        return self.now().array_elements(launch)

    def arguments(self, site: str) -> tuple[Array, ...]:
        return self.now().arguments(site)

    def image(self, site: str, argument: int = 0, *, z: int = 0) -> "np.ma.MaskedArray":
        return self.now().image(site, argument, z=z)
