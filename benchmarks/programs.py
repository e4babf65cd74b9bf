"""What several workloads run."""

from pathlib import Path

from building import compute, program

from benchmarks.measuring import (
    GPUSONDE,
)
from gpusonde.trace.reader import TraceReader

PRINT = 'debugPrintfEXT("i=%u x=%f", i, float(i) * 0.5);'
STORE = "data[i & 0xffff] = i;"
BURST = 1 << 20
RUN = (GPUSONDE, "run")


def flooding(submits: int, body: str = PRINT) -> list[object]:
    shader = compute(STORE + body, size=64)
    return [program("compute"), f"shader={shader}", f"x={BURST // 64}", f"submits={submits}"]


def saved_messages(trace: Path) -> int:
    return sum(map(len, TraceReader(trace).batches("messages")))
