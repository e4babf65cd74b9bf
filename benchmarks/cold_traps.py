"""Traps on large shaders and real programs, with and without the driver's shader cache."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import llama
from building import TESTS, compute, program

from benchmarks.measuring import execute, medians, report, require
from benchmarks.programs import COLD, RUN

_SCRIPTS = TESTS.parent / "scripts"
# The benchmarks run on the newer lavapipe, which these variables select.
_NEWER = ("VK_DRIVER_FILES", "VK_LAYER_PATH", "LD_LIBRARY_PATH")
_OLDER = ("env", *(f"--unset={name}" for name in _NEWER), _SCRIPTS / "with-driver")
_LAVAPIPES = {"newer lavapipe": (), "older lavapipe": _OLDER}
# Fourteen operations on vec4, each of which needs the one before.
_ROUND = "p = p * q + r; q = sqrt(r * r + abs(q)); r = (r - p) / (1.5 + abs(q)); p = 0.75 * sin(p) + cos(r);"  # noqa: E501
_PLACEBO = (
    *("ffmpeg", "-v", "error", "-nostdin", "-init_hw_device", "vulkan=vk:0"),
    *("-filter_hw_device", "vk", "-f", "lavfi", "-i", "testsrc2=s=320x240:r=10:d=2", "-vf"),
    "format=yuv420p,hwupload,libplacebo=w=640:h=480:format=yuv420p,hwdownload,format=yuv420p",
    *("-f", "framemd5", "-"),
)


def _chain(operations: int) -> list[object]:
    vectors = "layout(binding = 0) buffer Vectors { vec4 v[]; };"
    rounds = "\n".join([_ROUND] * round(operations / 14))
    body = f"vec4 p = v[i] * 0.001, q = p + 1, r = p - 0.5;\n{rounds}\nv[i] = p + q + r;"
    return [program("compute"), f"shader={compute(body, '-g0', size=64, declarations=vectors)}"]


def _compare(
    name: str,
    folder: Path,
    setting: Sequence[object],
    command: Sequence[object],
    most: float,
    traps: Sequence[str] = ("--trap-nan",),
    rounds: int = 3,
) -> None:
    def trapped() -> float:
        outcome = execute([*setting, *RUN, *traps, "--", *command], folder)
        require("no NaN in" in outcome.stderr, f"nothing was tested: {outcome.stderr[-500:]}")
        return outcome.seconds

    times = medians(
        rounds, alone=lambda: execute([*setting, *command], folder).seconds, ours=trapped
    )
    basis = f"{times['ours']:.2f} s against {times['alone']:.2f} s"
    report(f"traps, {name}", times["ours"] / times["alone"], "x", basis, most=most)


def cold_chain(folder: Path) -> None:
    for name, driver in _LAVAPIPES.items():
        _compare(f"800 operations, cold, {name}", folder, [*COLD, *driver], _chain(800), 4)


def cold_compilers(folder: Path) -> None:
    for driver in ("radv", "nvk", "anv"):
        command = [_SCRIPTS / "with-shim-driver", driver, *_chain(800)]
        # The first use fetches the driver.
        execute(command, folder)
        _compare(f"800 operations, compiled by {driver}", folder, COLD, command, 5)


def cold_placebo(folder: Path) -> None:
    require(bool(shutil.which("ffmpeg")), "ffmpeg is not installed")
    # Debian's ffmpeg does not run on the newer one.
    both = ("--trap-nan", "--trap-inf")
    _compare("libplacebo, cold, older lavapipe", folder, [*COLD, *_OLDER], _PLACEBO, 3, both)


def trapped_llama(folder: Path) -> None:
    compare = partial(_compare, folder=folder, command=llama.command())
    compare(
        "llama.cpp, cold, newer lavapipe", setting=[*COLD, *llama.ENV_COMMAND], most=3, rounds=1
    )
    compare(
        "llama.cpp, cold, older lavapipe",
        setting=[*_OLDER, *COLD, *llama.ENV_COMMAND],
        most=3,
        rounds=1,
    )
    # The median of three leaves out the run that fills the cache.
    compare("llama.cpp, warm, newer lavapipe", setting=llama.ENV_COMMAND, most=2)
