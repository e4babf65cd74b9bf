"""What the checks of hazards and of races on buffers cost."""

from collections.abc import Sequence
from pathlib import Path

import llama
from building import compute, program

from benchmarks.measuring import GPUSONDE, execute, medians, report, require

_GROUP = 256
_KERNELS = {
    "elementwise": "data[i] = data[i] * 3 + 1;",
    "histogram": "atomicAdd(data[(data[256 + i] + i * 2654435761u) >> 24], 1);",
}
_LAUNCHES = 20


def _compare(name: str, folder: Path, command: Sequence[object], *most: float) -> None:
    def checked(checks: str) -> float:
        outcome = execute([GPUSONDE, "check", "--checks", checks, "--", *command], folder)
        require("gpusonde: clean" in outcome.stderr, f"{name} is not clean")
        return outcome.seconds

    # The median leaves out the run that fills the driver's cache.
    times = medians(
        5,
        alone=lambda: execute(command, folder).seconds,
        hazards=lambda: checked("hazards"),
        both=lambda: checked("hazards,races"),
    )
    titles = {"hazards": "hazards", "both": "hazards and races"}
    for (key, title), limit in zip(titles.items(), most or (0, 0), strict=True):
        basis = f"{times[key]:.2f} s against {times['alone']:.2f} s"
        report(f"{name}, {title}", times[key] / times["alone"], "x", basis, most=limit)


def ordered_llama(folder: Path) -> None:
    _compare("llama.cpp", folder, [*llama.ENV_COMMAND, *llama.command()], 2, 3)


def ordered_kernels(folder: Path) -> None:
    for name, body in _KERNELS.items():
        for count in (1 << 16, 1 << 22):
            sizes = [f"x={count // _GROUP}", f"bytes={4 * count + 1024}", f"dispatches={_LAUNCHES}"]
            command = [program("compute"), f"shader={compute(body, size=_GROUP)}", *sizes]
            _compare(f"{name} of {count:,}", folder, command)
