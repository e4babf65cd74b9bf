"""`cut`, `replay` and `verify` on programs that others wrote. See `make real`."""

import math
import re
import shlex
from pathlib import Path

import ffmpeg
import godot
import llama
import ncnn_branches
import onnx_runtime
import pytest
from limits import run_limited
from running import GPUSONDE

import gpusonde

# The first test of a program also waits for its download. Opening a trace warns of its gaps.
pytestmark = [pytest.mark.timeout(3600), pytest.mark.filterwarnings("ignore:gpusonde")]
FILTERS = (
    *("avgblur_vulkan", "gblur_vulkan", "flip_vulkan", "chromaber_vulkan", "bwdif_vulkan"),
    *("blackdetect_vulkan", "nlmeans_vulkan=r=3:p=3", "scale_vulkan=w=50:h=36", "transpose_vulkan"),
)
PROGRAMS = {
    "llama.cpp": (llama, llama.command),
    "llama.cpp-q8": (llama, lambda: llama.command(quantised=True)),
    "ncnn": (ncnn_branches, lambda: ncnn_branches.command("result")),
    "onnxruntime": (onnx_runtime, lambda: onnx_runtime.command("result")),
    "ffmpeg": (ffmpeg, lambda: ffmpeg.command("result", ",".join(FILTERS))),
    "godot": (godot, lambda: godot.command("result")),
}


def older_lavapipe():
    [manifest] = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    return str(manifest)


def command(program, *words):
    return run_limited(GPUSONDE, *words, env=program.ENVIRONMENT, seconds=1800)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_launch_of_every_compute_kernel_replays_to_the_bit(name):
    program, words = PROGRAMS[name]
    # ncnn takes the first device, which is the system's.
    on = ["--on", older_lavapipe()] if program is ncnn_branches else []
    result = command(program, "verify", *on, "--rtol", "0", "--", *words())
    assert result.status == 0, result.stdout[-5000:]
    assert "these are one driver" in result.stdout
    verdict = re.search(
        r"^same: (\d+) launches of (\d+) kernels agree, \1 to the bit", result.stdout, re.M
    )
    command(program, "run", "--no-memory", "-o", "trace", "--", *words())
    launches = gpusonde.open("trace").launches.to_pylist()
    kernels = {each["kernel"] for each in launches if "Dispatch" in each["command"]}
    assert int(verdict[2]) == len(kernels) >= 5


def test_the_case_of_a_planted_nan_has_the_same_finding():
    command(
        llama, "check", "--checks", "nan", "-o", "trace", "--", *llama.command(planted=math.nan)
    )
    origin = gpusonde.open("trace").findings[0]
    assert command(llama, *shlex.split(origin.cut_command)[1:]).status == 0
    case = f"case-{origin.launch}"
    assert command(llama, "check", "-o", "replayed", "--", GPUSONDE, "replay", case).status == 1
    again = gpusonde.open("replayed").findings[0]
    for key in ("check", "location", "message", "code", "invocation"):
        assert getattr(again, key) == getattr(origin, key)


def test_llama_agrees_from_one_lavapipe_to_the_other():
    result = command(llama, "verify", "--on", older_lavapipe(), "--", *llama.command())
    assert result.status == 0, result.stdout[-5000:]
    assert "these are one driver" not in result.stdout
