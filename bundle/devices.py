"""Finds the machine's drivers and devices, and makes one device the only one."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from bundle.environment import NVIDIA_FOLDERS
from bundle.errors import Refusal
from bundle.layout import PROGRAMS, SOURCE, VULKAN, WORK

_MANIFEST_FOLDERS = ("/etc", "/usr/local/etc", "/usr/local/share", "/usr/share")
_NVIDIA_SHARE = "/usr/local/nvidia/share"
# Each of these two holds the whole Vulkan driver. The second needs no X library.
_NVIDIA_LIBRARIES = ("libGLX_nvidia.so.0", "libEGL_nvidia.so.0")
_KINDS_BY_PREFERENCE = ("discrete gpu", "integrated gpu", "virtual gpu", "other", "cpu")
_LISTING_SECONDS = 20


@dataclass(frozen=True)
class Device:
    name: str
    kind: str
    driver: str
    api: str
    uuid: str
    manifest: str
    # Its place among the devices of its driver, and their count.
    index: int = 0
    count: int = 1

    def __str__(self) -> str:
        return f"{self.name} ({self.kind}; {self.driver}; Vulkan {self.api})"


@dataclass
class Listing:
    devices: list[Device] = field(default_factory=list)
    # What the loader said of each driver that gave no device.
    complaints: list[str] = field(default_factory=list)


def _write_manifest(name: str, library: str, **more: str) -> Path:
    path = WORK / f"{name}.json"
    about = {"library_path": library, **more}
    path.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": about}))
    return path


def _named_manifests(*variables: str) -> list[Path]:
    text = next(filter(None, map(os.environ.get, variables)), "")
    paths = [Path(each).absolute() for each in text.split(":") if each]
    return [e for path in paths for e in (sorted(path.glob("*.json")) if path.is_dir() else [path])]


def _installed_manifests() -> list[Path]:
    folders = [*_MANIFEST_FOLDERS, _NVIDIA_SHARE, f"{os.environ.get('HOME')}/.local/share"]
    for name in ("XDG_CONFIG_DIRS", "XDG_DATA_DIRS"):
        folders += filter(None, os.environ.get(name, "").split(":"))
    found = (e for folder in folders for e in sorted(Path(folder).glob("vulkan/icd.d/*.json")))
    return list(dict.fromkeys([*_named_manifests("VK_ADD_DRIVER_FILES"), *found]))


def _with_driver(variables: dict[str, str], manifest: object) -> dict[str, str]:
    """NVIDIA's driver starts through EGL, whose manifest a container may lack too."""
    variables = variables | {"VK_DRIVER_FILES": str(manifest)}
    if "nvidia" in Path(str(manifest)).name:
        variables.setdefault("__EGL_VENDOR_LIBRARY_FILENAMES", str(WORK / "egl_vendor.json"))
    return variables


def _list(variables: dict[str, str]) -> Listing:
    manifest = variables["VK_DRIVER_FILES"]
    command = [VULKAN / "bin/vulkaninfo", "--summary"]
    try:
        done = subprocess.run(command, env=variables, capture_output=True, timeout=_LISTING_SECONDS)
    except subprocess.TimeoutExpired:
        return Listing(complaints=[f"{manifest}: no answer in {_LISTING_SECONDS} s"])
    blocks = re.split(r"(?m)^GPU\d+:$", done.stdout.decode(errors="replace"))[1:]
    if not blocks:
        said = done.stderr.decode(errors="replace").splitlines()
        errors = [each for each in said if "ERROR" in each] or said or [f"status {done.returncode}"]
        return Listing(complaints=[f"{manifest}: {errors[0]}"])
    devices = []
    for index, block in enumerate(blocks):
        facts = dict(re.findall(r"(?m)^\s*(\w+) += (.*)", block))
        kind = facts["deviceType"].removeprefix("PHYSICAL_DEVICE_TYPE_").lower().replace("_", " ")
        driver = f"{facts.get('driverName', '')} {facts.get('driverInfo', facts['driverVersion'])}"
        identity = (facts["deviceName"], kind, driver.strip(), facts["apiVersion"])
        devices.append(Device(*identity, facts.get("deviceUUID", ""), manifest, index, len(blocks)))
    return Listing(devices)


def _list_each(manifests: list[Path], variables: dict[str, str]) -> list[Listing]:
    """A driver that crashes or hangs must not hide the others."""
    with ThreadPoolExecutor(len(manifests) or 1) as pool:
        return list(pool.map(lambda each: _list(_with_driver(variables, each)), manifests))


def _is_absent_guess(complaint: str) -> bool:
    """Our manifests for NVIDIA's libraries are guesses, and most machines have neither."""
    is_absent = any(f"{name}: cannot open" in complaint for name in _NVIDIA_LIBRARIES)
    return is_absent and complaint.startswith(str(WORK))


def find(variables: dict[str, str]) -> Listing:
    _write_manifest("egl_vendor", "libEGL_nvidia.so.0")
    named = _named_manifests("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
    installed = named or _installed_manifests()
    own = [
        _write_manifest(library.partition(".")[0], library, api_version="1.4.0")
        for library in (() if named else _NVIDIA_LIBRARIES)
    ]
    found = Listing()
    for listing in _list_each([*installed, *own], variables):
        # Several manifests may lead to one driver.
        known = {(each.name, each.driver, each.uuid) for each in found.devices}
        found.devices += [e for e in listing.devices if (e.name, e.driver, e.uuid) not in known]
        found.complaints += [e for e in listing.complaints if not _is_absent_guess(e)]
    return found


def has_gpu_hardware() -> bool:
    nodes = [*Path("/dev").glob("dri/renderD*"), *Path("/dev").glob("nvidia[0-9]*")]
    return bool(nodes) or any(any(each.glob("libcuda.so*")) for each in NVIDIA_FOLDERS)


def choose(devices: list[Device], wanted: str | None, expects_gpu: bool) -> Device:
    """`wanted` is a device's number, or a part of its name, its driver or its UUID."""
    if not devices:
        raise Refusal("no Vulkan driver gave a device; name its manifest with VK_DRIVER_FILES")
    if wanted is not None and wanted.isdecimal() and int(wanted) < len(devices):
        return devices[int(wanted)]
    if wanted is not None:
        # A short number that is no device's would match some version.
        is_text = not wanted.isdecimal() or len(wanted) > 2
        devices = [e for e in devices if is_text and wanted.lower() in f"{e} {e.uuid}".lower()]
        if not devices:
            raise Refusal(f"no device matches --device {wanted}; --list shows them")
    best = min(devices, key=lambda each: _KINDS_BY_PREFERENCE.index(each.kind))
    if best.kind == "cpu" and wanted is None and expects_gpu:
        raise Refusal(
            "this machine has a GPU, but only a CPU driver works; name the GPU driver's manifest "
            "with VK_DRIVER_FILES, or test the CPU driver with --device cpu"
        )
    return best


def isolate(device: Device, variables: dict[str, str]) -> dict[str, str]:
    """Returns the variables under which programs see only `device`, having tried them."""
    variables = _with_driver(variables, device.manifest)
    # Some tests unset VK_DRIVER_FILES, and the loader would then find the other drivers.
    variables["VK_LOADER_DRIVERS_SELECT"] = Path(device.manifest).name
    if device.count > 1:
        variables |= _hide_others(device.index, variables)
    seen = [replace(each, index=0, count=1) for each in _list(variables).devices]
    if seen != [replace(device, index=0, count=1)]:
        raise Refusal(f"programs would not see only {device}, but: {', '.join(map(str, seen))}")
    return variables


def _hide_others(index: int, variables: dict[str, str]) -> dict[str, str]:
    """The loader can filter only by model, and the cards of a cluster's node are all alike."""
    folder = WORK / "one-device"
    folder.mkdir()
    library = folder / "libone_device.so"
    source = [SOURCE / "bundle/one_device.c", f"-DCHOSEN={index}"]
    includes = [f"-I{SOURCE / 'probes'}"]
    command = [PROGRAMS / "cc", "-shared", "-fPIC", *includes, *source, "-o", library]
    if subprocess.run(command, env=variables, timeout=_LISTING_SECONDS).returncode:
        raise Refusal("the C compiler does not work; name another with CC")
    layer = {
        "name": "VK_LAYER_GPUSONDE_one_device",
        "type": "GLOBAL",
        "library_path": str(library),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "hides every device but one",
        "disable_environment": {"GPUSONDE_ALL_DEVICES": "1"},
    }
    manifest = {"file_format_version": "1.1.2", "layer": layer}
    (folder / "one_device.json").write_text(json.dumps(manifest))
    return {"VK_ADD_IMPLICIT_LAYER_PATH": str(folder)}
