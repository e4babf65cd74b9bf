"""What `gpusonde check` costs, beside the validation layer's GPU-assisted checks."""

import struct
from collections.abc import Sequence
from pathlib import Path

import llama
from building import compute, program, shader
from running import GPUSONDE

from benchmarks.measuring import GPU_ASSISTED, execute, medians, report, require
from benchmarks.programs import COLD

_SIDE = 512
_LAYERS_BOUNDS = GPU_ASSISTED | {
    "VK_LAYER_GPUAV_SHADER_SANITIZER": "0",
    "VK_LAYER_GPUAV_POST_PROCESS_DESCRIPTOR_INDEXING": "0",
}


def _checked(folder: Path, check: str, command: Sequence[object], *setting: str) -> float:
    """The status is 0 only if every check was complete and found nothing."""
    return execute([*setting, GPUSONDE, "check", "--checks", check, "--", *command], folder).seconds


def _require_layers_check(folder: Path) -> None:
    overrun = [program("compute"), f"shader={compute('data[i + 8] = 1;')}", "bytes=32"]
    said = execute(overrun, folder, _LAYERS_BOUNDS).stderr
    require("VALIDATION" in said, "the validation layer does not check bounds")


def _compare(name: str, folder: Path, command: Sequence[object], cold_rounds: int) -> None:
    _require_layers_check(folder)
    # The median of three leaves out the run that fills the cache.
    warm = medians(
        3,
        alone=lambda: execute(command, folder).seconds,
        bounds=lambda: _checked(folder, "bounds", command),
        all=lambda: _checked(folder, "all", command),
        layer=lambda: execute(command, folder, _LAYERS_BOUNDS).seconds,
    )
    cold = medians(
        cold_rounds,
        alone=lambda: execute([*COLD, *command], folder).seconds,
        all=lambda: _checked(folder, "all", command, *COLD),
    )
    for title, times, ours, other, most in (
        ("bounds, warm", warm, "bounds", "alone", 2),
        ("bounds against the validation layer", warm, "bounds", "layer", 1),
        ("all, warm", warm, "all", "alone", 10),
        ("all, cold", cold, "all", "alone", 6),
    ):
        basis = f"{times[ours]:.2f} s against {times[other]:.2f} s"
        report(f"{name}, {title}", times[ours] / times[other], "x", basis, most=most)


def checked_matmul(folder: Path) -> None:
    sizes = [f"x={_SIDE // 8}", f"y={_SIDE // 8}", f"bytes={12 * _SIDE**2}", "dispatches=10"]
    (folder / "constants").write_bytes(struct.pack("4I", _SIDE, 0, 0, 0))
    files = [f"shader={shader('matmul.comp')}", f"constants={folder / 'constants'}"]
    _compare("matmul", folder, [program("compute"), *files, *sizes], 3)


def checked_llama(folder: Path) -> None:
    _compare("llama.cpp", folder, [*llama.ENV_COMMAND, *llama.command()], 1)
