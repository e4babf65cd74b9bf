"""The folders of an unpacked bundle."""

from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
ROOT = SOURCE.parent
VERSION = ROOT / "VERSION"
WHEELS = ROOT / "wheels"
VULKAN = ROOT / "vulkan"

# Each run makes these anew.
WORK = ROOT / "work"
VENV = WORK / "venv"
PYTHON = VENV / "bin" / "python"
PROGRAMS = WORK / "bin"
LIBRARIES = WORK / "lib"

# A driver may need these. NVIDIA's does even with no display, and a container often lacks them.
DRIVER_LIBRARIES = (
    *("libEGL.so.1", "libGL.so.1", "libGLX.so.0", "libGLdispatch.so.0", "libOpenGL.so.0"),
    *("libX11.so.6", "libXext.so.6", "libxcb.so.1", "libXau.so.6", "libXdmcp.so.6"),
)
