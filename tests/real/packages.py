"""Installs other people's programs under build/real, each once and in a folder of its own."""

import shutil
import subprocess
import sys

from building import TESTS

FOLDER = (TESTS.parent / "build" / "real").resolve()
WORKLOADS = TESTS / "real" / "workloads"
SETUP_SECONDS = 1800


def from_conda_forge(name, *packages):
    """Returns the prefix that has them."""
    create = ["micromamba", "create", "-y", "-q", "-p", FOLDER / name]
    channel = ["--override-channels", "-c", "conda-forge"]
    return _install(name, packages, [*create, *channel, *packages])


def from_pypi(name, *packages):
    """Returns the virtual environment that has them."""
    create = [sys.executable, "-m", "venv", FOLDER / name]
    install = [FOLDER / name / "bin" / "python", "-m", "pip", "install", "-q", *packages]
    return _install(name, packages, create, install)


def from_debian(name, release, *packages):
    """Returns a root folder that has them and all that they need, libc too."""
    unpack = [TESTS.parent / "scripts" / "unpack-debian", FOLDER / name, release, *packages]
    return _install(name, packages, unpack)


def _install(name, packages, *commands):
    prefix, wanted = FOLDER / name, "\n".join(packages)
    # It is written last, so a folder that is not whole, or has other versions, is made again.
    receipt = prefix / "installed"
    if receipt.exists() and receipt.read_text() == wanted:
        return prefix
    if not shutil.which(commands[0][0]):
        raise RuntimeError(f"this needs {commands[0][0]}, to install {name}")
    shutil.rmtree(prefix, ignore_errors=True)
    for command in commands:
        subprocess.run(command, check=True, timeout=SETUP_SECONDS)
    receipt.write_text(wanted)
    return prefix
