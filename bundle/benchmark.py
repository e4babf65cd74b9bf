"""A few seconds of figures from a device. It has no targets, and fails only on a wrong result."""

import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path

from building import compute, program, shader

from benchmarks.measuring import GPUSONDE, execute, medians, report, require
from benchmarks.programs import BURST, RUN, STORE, flooding

# The median of three leaves out the run that fills the driver's cache.
_ROUNDS = 3
_SIDE = 256
_COSTS = {
    "--timing": [*RUN, "--timing"],
    "--digest": [*RUN, "--digest", "--force", "-o", "digests.trace"],
    "--trap-nan": [*RUN, "--fail-on", "nan"],
    "--check bounds": [*RUN, "--fail-on", "bounds"],
    "gpusonde check": [GPUSONDE, "check"],
}


def start_up(folder: Path) -> None:
    command = [program("compute"), f"shader={compute(STORE)}"]
    times = medians(
        _ROUNDS,
        alone=lambda: execute(command, folder).seconds,
        observed=lambda: execute([*RUN, "--", *command], folder).seconds,
    )
    basis = f"{times['observed']:.2f} s against {times['alone']:.2f} s"
    report(
        "start-up: added to the shortest program", times["observed"] - times["alone"], "s", basis
    )


def flood(folder: Path) -> None:
    def printed() -> float:
        outcome = execute([*RUN, "--no-prefix", "--ring-size", "64M", "--", *flooding(1)], folder)
        require(outcome.occurrences(b"x") == BURST, "the flood lost messages")
        return outcome.seconds

    seconds = medians(_ROUNDS, printed=printed)["printed"]
    basis = f"{BURST:,} in a run of {seconds:.2f} s"
    report("flood: messages to a file", BURST / seconds / 1e6, "M/s", basis)


def matmul(folder: Path) -> None:
    (folder / "constants").write_bytes(struct.pack("4I", _SIDE, 0, 0, 0))
    files = [f"shader={shader('matmul.comp')}", f"constants={folder / 'constants'}"]
    sizes = [f"x={_SIDE // 8}", f"y={_SIDE // 8}", f"bytes={12 * _SIDE**2}"]
    command = [program("compute"), *files, *sizes, "submits=3", "time=1"]

    def loop_seconds(prefix: Sequence[str]) -> float:
        """The lesser of two runs, since a driver may compile at the first launch."""
        return min(execute([*prefix, *command], folder).loop_seconds for _ in range(2))

    alone = loop_seconds([])
    for name, prefix in _COSTS.items():
        seconds = loop_seconds([*prefix, "--"])
        basis = f"{seconds * 1e3:.1f} ms against {alone * 1e3:.1f} ms"
        report(f"matmul, three submits: {name}", seconds / alone, "x", basis)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for workload in (start_up, flood, matmul):
            workload(Path(name))
