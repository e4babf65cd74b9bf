"""pygfx, a renderer on wgpu, set up once under build/real."""

from packages import WORKLOADS, from_pypi

PACKAGES = ("pygfx==0.17.0", "wgpu==0.33.0", "rendercanvas==3.1.2", "numpy==2.4.*")
ENVIRONMENT = {}


def command(result, *arguments):
    """Draws two frames offscreen, and writes their RGBA bytes to `result`."""
    python = from_pypi("pygfx", *PACKAGES) / "bin" / "python"
    return [str(python), str(WORKLOADS / "render_scene.py"), str(result), *arguments]
