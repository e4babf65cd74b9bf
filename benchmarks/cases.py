"""What `cut`, `replay` and `verify` cost, on llama.cpp and on one large dispatch."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import llama
from building import compute, program

from benchmarks.measuring import GPUSONDE, execute, medians, report, require

# A product of a matrix and a vector: early in the run, and in its last token.
_LAUNCHES = (462, 3000)
_GROUP = 256


def _cut(folder: Path, launch: int, command: Sequence[object]) -> float:
    case = folder / f"case-{launch}"
    return execute(
        [GPUSONDE, "cut", "--launch", launch, "--force", "-o", case, "--", *command], folder
    ).seconds


def _verify(folder: Path, command: Sequence[object], *options: str) -> float:
    outcome = execute([GPUSONDE, "verify", *options, "--", *command], folder)
    require("same: " in outcome.stdout.read_text(), "the launches do not agree")
    return outcome.seconds


def _report_ratios(name: str, times: dict[str, float], **most: float) -> None:
    for key, seconds in times.items():
        if key != "alone":
            basis = f"{seconds:.2f} s against {times['alone']:.2f} s"
            limit = most.get(key.partition("_")[0], 0)
            report(
                f"{name}, {key.replace('_', ' ')}", seconds / times["alone"], "x", basis, most=limit
            )


def cut_llama(folder: Path) -> None:
    command, (early, late) = [*llama.ENV_COMMAND, *llama.command()], _LAUNCHES
    case = folder / f"case-{early}"
    replay_in_python = f"import gpusonde; assert gpusonde.open_case({str(case)!r}).replay()"
    # The median leaves out the run that fills the driver's cache.
    times = medians(
        7,
        alone=lambda: execute(command, folder).seconds,
        cut_early=lambda: _cut(folder, early, command),
        cut_late=lambda: _cut(folder, late, command),
        replay=lambda: execute([GPUSONDE, "replay", case], folder).seconds,
        replay_from_Python=lambda: (
            execute([sys.executable, "-c", replay_in_python], folder).seconds
        ),
        verify=lambda: _verify(folder, command),
    )
    _report_ratios("llama.cpp", times, cut=1.3, replay=0.33, verify=5)
    bindings = json.loads((case / "case.json").read_text())["bindings"]
    bound = sum(each["range"]["size"] for own in bindings for each in own["descriptors"])
    for name, pattern in (("inputs", "*.before.npy"), ("whole folder", "*")):
        size = sum(each.stat().st_size for each in case.glob(pattern))
        report(
            f"a case's {name}, against its ranges",
            size / bound,
            "x",
            f"{size:,} B against {bound:,} B",
        )
    for launches in ("1..300", "1..1200"):
        words = [GPUSONDE, "verify", "--launch", launches, "--", *command]
        outcome = execute(words, folder, watch_memory=True)
        report(
            f"verify of launches {launches}, own memory",
            outcome.private_bytes / 1e6,
            "MB",
            f"{outcome.seconds:.1f} s",
        )


def cut_sizes(folder: Path) -> None:
    for count in (1 << 12, 1 << 24):
        _cut_elementwise(folder, count)


def _cut_elementwise(folder: Path, count: int) -> None:
    shader = compute("data[i] = data[i] * 3 + 1;", size=_GROUP)
    sizes = [f"x={min(count // _GROUP, 65535)}", f"bytes={4 * count}", "dispatches=3"]
    command = [program("compute"), f"shader={shader}", *sizes]
    times = medians(
        5,
        alone=lambda: execute(command, folder).seconds,
        cut=lambda: _cut(folder, 2, command),
        replay=lambda: execute([GPUSONDE, "replay", folder / "case-2"], folder).seconds,
        verify=lambda: _verify(folder, command),
    )
    _report_ratios(f"{4 * count:,} bytes", times)
