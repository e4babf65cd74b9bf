"""ffmpeg 8 with its Vulkan filters, set up once under build/real."""

from packages import from_conda_forge

PACKAGE = "ffmpeg=8.1.2=gpl*"
FRAMES = 3
ENVIRONMENT = {}


def command(result, filters="avgblur_vulkan"):
    """Filters a test pattern on the device, and writes each frame's hash to the file `result`."""
    on_device = f"format=yuv420p,hwupload,{filters},hwdownload,format=yuv420p"
    return [
        str(from_conda_forge("ffmpeg", PACKAGE) / "bin" / "ffmpeg"),
        *("-loglevel", "error", "-nostdin", "-y"),
        *("-init_hw_device", "vulkan=vk:0", "-filter_hw_device", "vk"),
        # Neither side is a multiple of a workgroup's.
        *("-f", "lavfi", "-i", f"testsrc2=size=100x70:rate=1:duration={FRAMES}"),
        *("-vf", on_device, "-f", "framemd5", str(result)),
    ]
