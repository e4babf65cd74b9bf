"""What is to be proved: a device with its driver, and the way in which a process reached them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gpusonde.wire.control import DeviceIdentity

# The dynamic loader's options that take a value and bear on which libraries it finds.
_LOADER_OPTIONS = ("--library-path", "--preload", "--inhibit-rpath")


@dataclass(frozen=True)
class Identity:
    name: str
    driver: str  # its name and its own words for its version; empty if it does not say
    vendor_id: int
    device_id: int
    driver_id: int
    driver_version: int
    is_cpu: bool
    # In hexadecimal. The first two are all zeros where Vulkan is too old to give them.
    device_uuid: str
    driver_uuid: str
    compiler_uuid: str  # that of the pipeline cache, which changes with each build of a driver

    @property
    def driver_text(self) -> str:
        return self.driver or f"driver version {self.driver_version:#x}"

    def is_found_in(self, other: "Identity") -> bool:
        """Whether another process sees the same device and driver as `other`.

        UUIDs decide, since a driver may show one program another vendor, name or compiler.
        """
        if (self.driver_version, self.is_cpu) != (other.driver_version, other.is_cpu):
            return False
        if self.driver and other.driver and self.driver != other.driver:
            return False
        if self.device_uuid.strip("0") and other.device_uuid.strip("0"):
            return (self.device_uuid, self.driver_uuid) == (other.device_uuid, other.driver_uuid)
        return (self.vendor_id, self.device_id) == (other.vendor_id, other.device_id)


def reported_identity(report: DeviceIdentity, names: bytes) -> Identity:
    name, _, driver = names.decode(errors="replace").partition("\0")
    return Identity(
        name=name,
        driver=driver.strip(),
        vendor_id=report.vendor_id,
        device_id=report.device_id,
        driver_id=report.driver_id,
        driver_version=report.driver_version,
        is_cpu=bool(report.is_cpu),
        device_uuid=bytes(report.device_uuid).hex(),
        driver_uuid=bytes(report.driver_uuid).hex(),
        compiler_uuid=bytes(report.compiler_uuid).hex(),
    )


@dataclass(frozen=True)
class Surroundings:
    """Those of a process when it made its instance. They may hold secrets, so none is saved."""

    environment: Mapping[str, str] = field(default_factory=dict)
    folder: str = "/"
    # The dynamic loader with its options, if the process was started through one of its own.
    launcher: tuple[str, ...] = ()


def surroundings_of(process: int, environment: Mapping[str, str]) -> Surroundings:
    try:
        folder, program = (Path(f"/proc/{process}/{each}").readlink() for each in ("cwd", "exe"))
        if not program.name.startswith(("ld-", "ld.so")):
            return Surroundings(environment, str(folder))
        words = os.fsdecode(Path(f"/proc/{process}/cmdline").read_bytes()).split("\0")[1:]
    except OSError:
        return Surroundings(environment)
    launcher = [str(program)]
    while len(words) > 1 and words[0] in _LOADER_OPTIONS:
        launcher, words = launcher + words[:2], words[2:]
    return Surroundings(environment, str(folder), tuple(launcher))


@dataclass(frozen=True)
class Target:
    identity: Identity
    surroundings: Surroundings
    first_sharing: int  # it decides in which memory the checks' atomics work
