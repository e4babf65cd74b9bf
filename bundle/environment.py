"""The environment in which every part runs: the bundle's tools, and no writing outside it."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from bundle.errors import Refusal
from bundle.layout import DRIVER_LIBRARIES, LIBRARIES, PROGRAMS, SOURCE, VENV, VULKAN, WORK

# Where NVIDIA's container runtimes mount the driver, not always with the linker told of it.
NVIDIA_FOLDERS = (Path("/usr/local/nvidia/lib64"), Path("/usr/local/nvidia/lib"))

# The validation layer needs a newer C++ library than a driver may have loaded before it.
_OWN_LIBRARIES = (
    *("libvulkan.so.1", "libVkLayer_khronos_validation.so"),
    *("libstdc++.so.6", "libgcc_s.so.1"),
)
# The user's settings of these would change what is tested, or where pip installs.
_DROPPED = ("GPUSONDE_", "PIP_", "PYTEST_", "VK_", "PYTHON", "DISPLAY", "WAYLAND_DISPLAY")
_TRY_LOADING = """import ctypes, sys
for name in sys.argv[1:]:
    try:
        ctypes.CDLL(name)
        print(name)
    except OSError:
        pass"""


def prepare() -> dict[str, str]:
    """Makes the work folder anew, and returns the variables."""
    for stale in (WORK, SOURCE / "build"):
        shutil.rmtree(stale, ignore_errors=True)
    for folder in (PROGRAMS, LIBRARIES, WORK / "home", WORK / "tmp"):
        folder.mkdir(parents=True)
    variables = _variables()
    _link_libraries(variables)
    _link_programs(variables)
    _wrap_compiler()
    return variables


def _joined(*paths: object) -> str:
    return ":".join(str(each) for each in paths if each)


def _variables() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    if "PYTHONHOME" in os.environ:
        kept["PYTHONHOME"] = os.environ["PYTHONHOME"]
    nvidia = [each for each in NVIDIA_FOLDERS if each.is_dir()]
    return kept | {
        "PATH": _joined(VENV / "bin", PROGRAMS, os.environ.get("PATH", os.defpath)),
        "LD_LIBRARY_PATH": _joined(LIBRARIES, os.environ.get("LD_LIBRARY_PATH"), *nvidia),
        "VK_LAYER_PATH": str(VULKAN / "share/vulkan/explicit_layer.d"),
        # Neither the loader nor Mesa's layer may reorder the devices, since one is chosen by place.
        "VK_LOADER_DISABLE_SELECT": "1",
        "NODEVICE_SELECT": "1",
        "CC": "cc",
        "HOME": str(WORK / "home"),
        "XDG_CACHE_HOME": str(WORK / "home/.cache"),
        "XDG_STATE_HOME": str(WORK / "home/.local/state"),
        "XDG_RUNTIME_DIR": str(WORK / "tmp"),
        "TMPDIR": str(WORK / "tmp"),
        "PYTHONPYCACHEPREFIX": str(WORK / "bytecode"),
    }


def _link_libraries(variables: dict[str, str]) -> None:
    trial = [sys.executable, "-I", "-B", "-c", _TRY_LOADING, *DRIVER_LIBRARIES]
    present = subprocess.run(trial, env=variables, capture_output=True, text=True, timeout=20)
    lacking = [name for name in DRIVER_LIBRARIES if name not in present.stdout.split()]
    for name in (*_OWN_LIBRARIES, *lacking):
        (LIBRARIES / name).symlink_to(VULKAN / "lib" / name)
    (LIBRARIES / "libvulkan.so").symlink_to("libvulkan.so.1")


def _link_programs(variables: dict[str, str]) -> None:
    for program in (VULKAN / "bin").iterdir():
        if program.name == "spirv-cross":
            trial = subprocess.run([program, "--help"], env=variables, capture_output=True)
            if trial.returncode:
                continue
        (PROGRAMS / program.name).symlink_to(program)


def _wrap_compiler() -> None:
    """Another compiler has other warnings, and those must not fail the tests."""
    choices = [shlex.split(os.environ["CC"])] if os.environ.get("CC") else []
    for name, *flags in choices or (["cc"], ["gcc"], ["clang"]):
        if path := shutil.which(name):
            compiler = shlex.join([str(Path(path).absolute()), *flags])
            break
    else:
        raise Refusal("there is no C compiler; name one with CC")
    first = [f"-I{VULKAN / 'include'}", f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}"]
    # This one comes last, so that the probes get their own, generated vulkan_core.h.
    paths = shlex.join([*first, f"-idirafter{VULKAN / 'include/vulkan'}"])
    wrapper = PROGRAMS / "cc"
    wrapper.write_text(f'#!/bin/sh\nexec {compiler} {paths} "$@" -Wno-error\n')
    wrapper.chmod(0o755)
