"""Runs a suite that uses gpusonde's plugin, in a pytest of its own."""

import re
import sys
import textwrap
from pathlib import Path

from running import execute

PRELUDE = """
import subprocess, pytest, wgpu
from gpusonde.doctor import self_test

def new_device():
    return wgpu.gpu.request_adapter_sync().request_device_sync()

def allocate(device, mebibytes):
    return device.create_buffer(size=mebibytes << 20, usage="STORAGE")
"""


def run_pytest(text, *options):
    Path("test_it.py").write_text(PRELUDE + textwrap.dedent(text))
    arguments = ("-rN", "-p", "no:cacheprovider", "--strict-markers", *options)
    return execute(sys.executable, "-m", "pytest", *arguments, env={"WGPU_BACKEND_TYPE": "Vulkan"})


def reports(result):
    parts = re.split(r"(?m)^_+ (?:ERROR at setup of )?(?:\w+\.)?(test_\w+) _+$", result.stdout)
    return dict(zip(parts[1::2], parts[2::2], strict=True))
