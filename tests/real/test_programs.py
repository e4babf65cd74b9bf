"""Programs that others wrote give their own result under gpusonde. See `make real`."""

from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import ffmpeg
import godot
import iree_attention
import ncnn_branches
import numpy as np
import onnx_runtime
import pygfx_wgpu
import pytest
import taichi_particles
import tinygrad_dawn
from checking import CHECKS
from limits import run_limited
from running import GPUSONDE

import gpusonde
from gpusonde.events.codes import SHADER_UNCHANGED
from gpusonde.runtimes.vulkan.codes import PROBLEMS
from gpusonde.trace.reader import TraceReader

# The first test of a program also waits for its download. Opening a trace warns of its gaps.
pytestmark = [pytest.mark.timeout(3600), pytest.mark.filterwarnings("ignore:gpusonde")]

EVERYTHING = ("--check", "all", "--trap-inf", "--digest", "--timing")
LEFT_UNINSTRUMENTED = {each.name for each in (SHADER_UNCHANGED, *PROBLEMS.values())}


@dataclass
class Case:
    program: ModuleType
    least_launches: int
    # For each check that has a finding, words of one. Each was confirmed in the program's shader.
    findings: dict[str, str] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    gives_floats: bool = False
    by_chance: frozenset[str] = frozenset()  # checks whose finding depends on garbage

    def run(self, *prefix, result):
        command = self.program.command(result, *self.arguments)
        done = run_limited(*prefix, *command, env=self.program.ENVIRONMENT, seconds=1800)
        assert done.status == 0, done.stderr[-5000:]
        return done


def filtering(filters, **findings):
    return Case(ffmpeg, ffmpeg.FRAMES - 1, findings, (filters,))


CASES = {
    # It reads past every edge, and indexes an array of images without nonuniformEXT.
    "ffmpeg-avgblur": filtering("avgblur_vulkan", bounds="of input_img"),
    # It reads at size - position, which is one texel too far.
    "ffmpeg-flip": filtering("flip_vulkan", bounds="of input_image"),
    # Invocations outside the picture return before a barrier.
    "ffmpeg-blackdetect": filtering("blackdetect_vulkan", barrier="did not reach this barrier"),
    # It keeps its sums behind device addresses, and reads past the picture's edges.
    "ffmpeg-nlmeans": filtering("nlmeans_vulkan=r=3:p=3", bounds="of input_img"),
    "ffmpeg-scale-transpose": filtering("scale_vulkan=w=50:h=36,transpose_vulkan"),
    # It loads padding from outside a buffer, under robust access, and a select discards that,
    # which is no finding. Nor is the `inf * 0` of its pooling's gradient, which a select discards.
    "tinygrad": Case(tinygrad_dawn, 30, gives_floats=True),
    "onnxruntime": Case(onnx_runtime, 150, gives_floats=True),
    # A line divides 0 by 0 for a value that it does not use, which is no finding. The last pass
    # raises colours that its filter has made slightly negative to a power, and stores the NaNs.
    "pygfx": Case(pygfx_wgpu, 10, {"nan": "pow((", "arithmetic": "base is negative: pow(("}),
    # It fades a light's shadow by depths that are negative, so that the edges are in reverse.
    "godot": Case(godot, 100, {"arithmetic": "not below the second: smoothstep(-80, -100, "}),
    "libplacebo": filtering("libplacebo=w=64:h=48:deband=1"),
    # A convolution computes eight channels where there are four, from past its weights and from the
    # padding of its biases. It drops them only after a loop and a ReLU, which count as uses.
    "ncnn": Case(
        ncnn_branches,
        50,
        {"bounds": "read weight_data["},
        gives_floats=True,
        by_chance=frozenset({"nan", "arithmetic"}),
    ),
    "iree": Case(iree_attention, 5, gives_floats=True),
    "taichi": Case(taichi_particles, 30, gives_floats=True),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(scope="module")
def result_alone(case, tmp_path_factory):
    path = tmp_path_factory.mktemp("alone") / "result"
    case.run(result=path)
    result = path.read_bytes()
    # A blank picture or a tensor of zeros would be the same whatever gpusonde did.
    assert len(set(result)) > 20
    return result


def test_a_plain_run_gives_the_programs_own_result(case, result_alone):
    done = case.run(GPUSONDE, "run", "--", result="result")
    assert Path("result").read_bytes() == result_alone
    assert any(peak for _, peak, *_ in done.rows)


def test_so_does_a_run_with_every_check(case, result_alone):
    done = case.run(GPUSONDE, "run", *EVERYTHING, "-o", "trace", "--", result="result")
    result = Path("result").read_bytes()
    if case.gives_floats:
        # A driver may round otherwise once a trap tests the values between two operations.
        floats, expected = (np.frombuffer(each, np.float32) for each in (result, result_alone))
        np.testing.assert_allclose(floats, expected, rtol=0, atol=1e-5, equal_nan=False)
    else:
        assert result == result_alone

    trace = gpusonde.open("trace")
    assert len(trace.launches) >= case.least_launches
    assert trace.launches["duration"].null_count == 0
    # Only an instrumented shader has a digest. A pass that draws only depth has none.
    assert len(set(trace.digests["launch"].to_pylist())) > len(trace.launches) / 2
    codes = {notice.code.name for notice in TraceReader(trace.path).notices}
    assert codes.isdisjoint(LEFT_UNINSTRUMENTED)

    verdicts = trace.verdicts(["nan", "inf", *CHECKS])
    found = {check for check, verdict in verdicts.items() if verdict.state == "found"}
    assert found - case.by_chance == set(case.findings), done.stderr[-5000:]
    messages = "\n".join(trace.messages["text"].to_pylist())
    for words in case.findings.values():
        assert words in messages


def test_two_healthy_runs_are_the_same(case):
    for name in "ab":
        case.run(GPUSONDE, "run", "--digest", "-o", name, "--", result="result")
    comparison = gpusonde.diff("a", "b")
    assert comparison.state == "same", comparison.text
    # Godot draws with a general shader until another thread has compiled the special one.
    assert all("with another kernel" in each for each in comparison.not_compared), comparison.text
