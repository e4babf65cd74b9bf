"""Makes a virtual environment with gpusonde in the work folder. It runs on the machine's Python."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy
import pip
import pyarrow

from bundle.layout import PYTHON, SOURCE, VENV, WHEELS

_SITE = VENV / "lib/python3.12/site-packages"


def _borrow(package) -> None:
    """Only these are linked in: the machine's other packages may hold pytest plugins."""
    folder = Path(package.__file__).parent
    print(f"{folder.name} {package.__version__} from {folder}", flush=True)
    for each in (folder, *folder.parent.glob(f"{folder.name}-*-info")):
        (_SITE / each.name).symlink_to(each)


def install() -> None:
    venv.create(VENV, symlinks=True)
    for package in (numpy, pyarrow, pip):
        _borrow(package)
    # From here on, the machine's packages must not pass for installed ones.
    os.environ.pop("PYTHONPATH", None)
    options = ["--isolated", "install", "-q", "--no-index", "--no-compile", "--no-cache-dir"]
    subprocess.run([PYTHON, "-m", "pip", *options, *sorted(WHEELS.iterdir())], check=True)
    probes = "import sys, pathlib, probes.build as b; b.build_probes(pathlib.Path(sys.argv[1]))"
    subprocess.run([PYTHON, "-c", probes, _SITE / "gpusonde/_probes"], cwd=SOURCE, check=True)


if __name__ == "__main__":
    try:
        install()
    except subprocess.CalledProcessError as error:
        sys.exit(f"a step of the installation ended with status {error.returncode}")
