"""The names of real programs' kernels, and the advice on how to get better ones."""

from pathlib import Path

import godot
import onnx_runtime
import pygfx_wgpu
import pytest
import tinygrad_dawn
from limits import run_limited
from running import GPUSONDE

import gpusonde
from gpusonde.events.kernel_labels import is_nameless
from gpusonde.trace.reader import TraceReader

pytestmark = pytest.mark.timeout(3600)

ADVICE = "known only by a hash"


def observed(program, *options, command=None):
    """What gpusonde said, and the kernels that there were."""
    run = [GPUSONDE, "run", "--timing", "--force", "-o", "trace", *options, "--"]
    done = run_limited(*run, *command or program.command("result"), env=program.ENVIRONMENT)
    assert done.status == 0, done.stderr[-5000:]
    return done.stderr, list(TraceReader(Path("trace")).journal.kernels.values())


def test_onnx_runtimes_kernels_have_the_same_names_in_every_run():
    """Its threads make the pipelines in an order that varies."""
    runs = [observed(onnx_runtime) for _ in range(4)]
    first, *others = ({each.name: each.shaders for each in kernels} for _, kernels in runs)
    assert len(first) > 10 and all(each == first for each in others)
    assert all(name == f"shader-{shaders[0]}" for name, shaders in first.items())
    # Its users cannot set Dawn's toggles.
    assert ADVICE not in runs[0][0]
    name = max(first)
    said, _ = observed(onnx_runtime, "--kernel", name)
    assert [each for each in first if each in said] == [name]


def test_godot_labels_its_passes_as_advised():
    said, _ = observed(godot)
    assert said.count("labels its passes if you run it with --verbose") == 1
    command = godot.command("result")
    command.insert(command.index("--path"), "--verbose")
    said, _ = observed(godot, command=command)
    labels = gpusonde.open("trace").launches["label"].drop_null().to_pylist()
    assert ADVICE not in said and any(each.startswith("Tonemap") for each in labels)


@pytest.mark.parametrize(("program", "framework"), [(tinygrad_dawn, "Dawn"), (pygfx_wgpu, "wgpu")])
def test_a_webgpu_is_recognised(program, framework):
    said, kernels = observed(program)
    assert said.count(f"{framework} names its pipelines") == 1
    assert all(map(is_nameless, kernels))
