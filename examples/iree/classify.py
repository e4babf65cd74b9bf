"""Compiles the int8 classifier beside this file, runs it, and checks it against NumPy.

Usage: gpusonde run -- python classify.py [local-sync | local-task]
"""

import sys
from pathlib import Path

import iree.compiler
import numpy as np

import gpusonde

CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]

device = sys.argv[1] if len(sys.argv) > 1 else "local-sync"
source = Path(__file__).with_name("classifier.mlir")
code = iree.compiler.compile_file(str(source), extra_args=CPU)
model = gpusonde.load_iree(code, device=device)

random = np.random.default_rng(1)
sample, first, second = (
    random.integers(-128, 128, shape, np.int8) for shape in ((1, 16), (16, 8), (8, 4))
)
scores = np.array(model.classify(sample, first, second).to_host())
hidden = np.clip(sample.astype(np.int32) @ first >> 8, 0, 127)
print("scores", scores[0].tolist(), "match" if (scores == hidden @ second).all() else "DIFFER")
