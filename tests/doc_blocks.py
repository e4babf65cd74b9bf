"""Finds the docs' code blocks, and runs their commands."""

import os
import re
import sys
from pathlib import Path

from building import TESTS
from running import execute

ROOT = TESTS.parent
PAGES = {each.name: each for each in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "WGPU_BACKEND_TYPE": "Vulkan",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", PAGES[page].read_text())


def succeeds(*command):
    result = execute(*command, env=ENVIRONMENT, input=b"")
    assert result.status == 0, (command, result.stdout, result.stderr)
    return result.lines + result.stderr.splitlines()
