"""IREE, which the tests' own environment has, on attention with two independent branches."""

import sys
from pathlib import Path

import iree.compiler
import numpy as np
from packages import FOLDER, WORKLOADS

ENVIRONMENT = {}


def command(result):
    """Writes float32 numbers to `result`."""
    module, inputs = FOLDER / "attention.vmfb", FOLDER / "attention.npy"
    if not module.exists():
        np.save(inputs, np.random.default_rng(1).normal(0, 0.3, (64, 64)).astype(np.float32))
        source, flags = str(WORKLOADS / "attention.mlir"), ["--iree-hal-target-device=vulkan"]
        module.write_bytes(iree.compiler.compile_file(source, extra_args=flags))
    runner = Path(sys.executable).with_name("iree-run-module")
    arguments = [f"--module={module}", "--device=vulkan", f"--input=@{inputs}"]
    return [str(runner), *arguments, f"--output=@{result}"]
