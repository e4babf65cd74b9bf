"""Compiles models with IREE."""

from pathlib import Path

import iree.compiler

CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]


def compiled(source, target):
    Path("model.vmfb").write_bytes(iree.compiler.compile_str(source, extra_args=target))
    return "model.vmfb"
