"""Runs a suite that uses gpusonde's plugin, in a pytest of its own."""

import re
import sys
import textwrap
from pathlib import Path

import pytest
from running import execute

from gpusonde.pytest_plugin.settings import capture_options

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


def configured_options(*lines):
    """What the plugin makes of these lines of `gpusonde_options`."""
    setting = "gpusonde_options=" + "\n".join(lines)
    return capture_options(pytest.Config.fromdictargs({}, ["-o", setting, "-s"]))
