"""ncnn, which the tests' own environment has, on a network with branches."""

import os
import sys

from packages import WORKLOADS

ENVIRONMENT = {}


def command(result):
    """Writes the float32 scores to `result`."""
    # Given either variable, ncnn loads the driver itself, and no layer sees it.
    drivers = f"VK_ADD_DRIVER_FILES={os.environ.get('VK_DRIVER_FILES', '')}"
    through_loader = ["env", "-u", "VK_DRIVER_FILES", "-u", "VK_ICD_FILENAMES", drivers]
    return [*through_loader, sys.executable, str(WORKLOADS / "classify_picture.py"), str(result)]
