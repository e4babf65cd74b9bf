"""tinygrad on Dawn, which is Chrome's WebGPU, set up once under build/real."""

import sysconfig

from packages import FOLDER, WORKLOADS, from_pypi

PACKAGES = ("tinygrad==0.14.0", "dawn-python==0.3.0", "numpy==2.4.*")
_LIBRARIES = sysconfig.get_path("platlib", "venv", {"platbase": FOLDER / "tinygrad"})
ENVIRONMENT = {
    "DEV": "WEBGPU",
    "WEBGPU_PATH": f"{_LIBRARIES}/pydawn/lib/libwebgpu_dawn_x86_64.so",
    # Or it would keep a database in the user's home.
    "CACHELEVEL": "0",
}


def command(result):
    """Trains a small network, and writes float32 numbers to `result`. Needs ENVIRONMENT."""
    python = from_pypi("tinygrad", *PACKAGES) / "bin" / "python"
    return [str(python), str(WORKLOADS / "train_convnet.py"), str(result)]


def wgsl_command():
    """Runs the WGSL file that follows it on Dawn alone."""
    python = from_pypi("tinygrad", *PACKAGES) / "bin" / "python"
    return [str(python), str(WORKLOADS / "run_on_dawn.py")]
