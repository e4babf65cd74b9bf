"""Taichi on Vulkan, set up once under build/real."""

from packages import WORKLOADS, from_pypi

PACKAGE = "taichi==1.7.*"
ENVIRONMENT = {}


def command(result):
    """Writes float32 numbers to `result`."""
    python = from_pypi("taichi", PACKAGE) / "bin" / "python"
    return [str(python), str(WORKLOADS / "simulate_particles.py"), str(result)]
