"""The process that replays launches for `verify`. A driver may crash or hang in it.

Its one argument is its socket's descriptor. It gets a `Question`, answers with an Error or None,
and then answers each case with a `Judgement`.
"""

import os
import queue
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.cases.contents import Contents, Pieces
from gpusonde.cases.manifest import Device
from gpusonde.errors import Error
from gpusonde.replay.comparing import Admits, Difference, differences, is_identical
from gpusonde.replay.devices import Devices, device_of
from gpusonde.replay.running import run_case
from gpusonde.replay.tolerances import FittingTolerance, given
from gpusonde.spirv.ir.module import malformed_as_error
from gpusonde.tuning import tune

# Two runs of a race often agree by chance. A slow launch gets fewer, but at least one.
_MOST_REPEATS, _REPEATING_SECONDS = 5, 5


@dataclass(frozen=True)
class Question:
    on: str | None
    tolerance: Tolerance | None  # None for one that suits each output

    @classmethod
    def of(cls, on: str | None, rtol: float | None, atol: float | None) -> "Question":
        is_given = rtol is not None or atol is not None
        return cls(on, Tolerance(rtol or 0, atol or 0) if is_given else None)


@dataclass(frozen=True)
class Judgement:
    reference: Device | None = None
    is_identical: bool = False
    differences: list[Difference] = field(default_factory=list)
    gap: str = ""  # why there is no answer


class Reference:
    def __init__(self, question: Question) -> None:
        self._question = question
        self._devices = Devices(question.on, 0, is_reference=True)

    def judge(self, contents: Contents) -> Judgement:
        try:
            with malformed_as_error():
                return self._judge(contents)
        except Error as error:
            device = device_of(self._devices.for_case(contents.manifest.device))
            return Judgement(device, gap=str(error).replace(str(device), "the reference", 1))

    def _judge(self, contents: Contents) -> Judgement:
        ran = run_case(contents, self._devices)
        if is_identical(contents, ran.outputs):
            return Judgement(ran.device, is_identical=True)
        fitting, tolerance = FittingTolerance(contents), self._question.tolerance
        admits = fitting if tolerance is None else given(tolerance)
        found = differences(contents, ran.outputs, admits)
        if not found:
            return Judgement(ran.device)
        if fitting.depends_on_order:
            return Judgement(
                ran.device, gap="its results differ, but may depend on the order of its atomics"
            )
        if self._varies(contents, ran.outputs, admits):
            return Judgement(
                ran.device,
                gap="its results vary on the reference too; try gpusonde check for a race",
            )
        return Judgement(ran.device, differences=found)

    def _varies(self, contents: Contents, outputs: Pieces, admits: Admits | None) -> bool:
        first = Contents(contents.manifest, contents.code, contents.before, outputs)
        deadline = time.monotonic() + _REPEATING_SECONDS
        for _ in range(_MOST_REPEATS):
            if differences(first, run_case(contents, self._devices).outputs, admits):
                return True
            if time.monotonic() > deadline:
                break
        return False


def main() -> None:
    tune()
    parent = Connection(int(sys.argv[1]))
    requests: queue.SimpleQueue[Contents] = queue.SimpleQueue()
    question = parent.recv()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                requests.put(parent.recv())
        # At once, though the driver may never return.
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        reference = Reference(question)
    except Error as error:
        parent.send(Error(str(error)))
        return
    with suppress(OSError):
        parent.send(None)
        while True:
            parent.send(reference.judge(requests.get()))
