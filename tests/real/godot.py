"""The Godot game engine, from Debian, set up once under build/real."""

from pathlib import Path

from packages import FOLDER, WORKLOADS, from_debian

# No stable release of Debian has Godot 4, and sid keeps only one revision of a package.
RELEASE, PACKAGE = "sid", "godot=4.6.*"
# Or it would keep its settings and logs in the user's home.
ENVIRONMENT = {
    f"XDG_{kind}_HOME": str(FOLDER / "godot" / "home") for kind in ("CACHE", "CONFIG", "DATA")
}


def command(result, *arguments):
    """Draws a scene on an X server of its own, and writes a frame's RGB bytes to `result`."""
    root = from_debian("godot", RELEASE, PACKAGE)
    libraries = root / "usr" / "lib" / "x86_64-linux-gnu"
    search_path = f"{libraries}:{libraries / 'pulseaudio'}"
    return [
        *("xvfb-run", "--auto-servernum"),
        # It needs that release's libc, and so its dynamic loader.
        *(str(libraries / "ld-linux-x86-64.so.2"), "--library-path", search_path),
        *(str(root / "usr" / "bin" / "godot"), "--path", str(WORKLOADS / "godot")),
        *("--audio-driver", "Dummy", "--fixed-fps", "30"),
        *("--rendering-driver", "vulkan", "--rendering-method", "forward_plus"),
        *("--", str(Path(result).absolute()), *arguments),
    ]
