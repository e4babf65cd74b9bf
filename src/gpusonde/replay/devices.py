"""Finds the device to replay on."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from gpusonde.cases.manifest import Device
from gpusonde.client import lavapipe
from gpusonde.client.features import Offer
from gpusonde.client.ffi import VulkanError
from gpusonde.client.instance import DeviceFacts, Instance
from gpusonde.errors import Error

_CHOOSERS_OF_DRIVERS = (
    *("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"),
    *("VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"),
)
# What users call a driver, and what it calls itself.
_NICKNAMES = {"lavapipe": "llvmpipe", "lvp": "llvmpipe", "anv": "intel open-source"}

_Settings = Mapping[str, str | None]


def device_of(offer: Offer) -> Device:
    return Device(offer.facts.name, offer.facts.driver, offer.subgroups.subgroupSize)


def is_same_driver(one: Device, other: Device) -> bool:
    return (one.name, one.driver) == (other.name, other.driver)


class Devices:
    """An instance, and those of its devices that were asked for. Raises Error if there is none."""

    def __init__(self, on: str | None, subgroup_size: int, is_reference: bool) -> None:
        """`on` is part of a name, or a manifest. A reference is a CPU driver by default."""
        self._is_reference = is_reference
        settings: dict[str, str | None] = {**lavapipe.settings_for(subgroup_size, os.environ)}
        self._settings = settings
        every_driver = settings | dict.fromkeys(_CHOOSERS_OF_DRIVERS)
        if on and (on.lower().endswith(".json") or Path(on).is_file()):
            self._open_manifest(Path(on).expanduser(), every_driver)
            return
        # The user's environment is there for their program, and may hide the driver that is meant.
        is_hidden = (on or is_reference) and any(
            each in os.environ for each in _CHOOSERS_OF_DRIVERS
        )
        seen: list[str] = []
        for each in [settings, every_driver] if is_hidden else [settings]:
            if self._open(each, lambda facts: _fits(facts, on, is_reference), seen):
                return
        raise Error(_absence(on, is_reference, seen))

    def _open_manifest(self, path: Path, settings: _Settings) -> None:
        if not path.is_file():
            raise Error(f"there is no driver manifest {path}")
        own = dict.fromkeys(_CHOOSERS_OF_DRIVERS[:2], str(path.absolute()))
        if not self._open({**settings, **own}, lambda _: True, []):
            raise Error(f"the driver of {path} does not load, or has no device that computes")

    def _open(
        self, settings: _Settings, fits: Callable[[DeviceFacts], bool], seen: list[str]
    ) -> bool:
        try:
            with _environment(settings):
                self.instance = Instance("gpusonde replay", names_objects=True)
        except VulkanError as error:
            if "not installed" in str(error):
                raise
            return False
        every = [
            Offer(each, self.instance.describe(each)) for each in self.instance.physical_devices
        ]
        seen += [str(device_of(each)) for each in every]
        self._offers = [e for e in every if e.facts.compute_family is not None and fits(e.facts)]
        if not self._offers:
            self.close()
        return bool(self._offers)

    def for_case(self, recorded: Device) -> Offer:
        """A replay prefers the device that made the case, and a reference prefers another."""

        def rank(offer: Offer) -> tuple[bool, bool]:
            is_same = is_same_driver(device_of(offer), recorded)
            return is_same == self._is_reference, offer.facts.is_cpu

        return min(self._offers, key=rank)

    def in_use(self) -> AbstractContextManager[None]:
        """Newer lavapipe reads its width again when a device is made, and compiles for that."""
        return _environment(self._settings)

    def close(self) -> None:
        self.instance.close()


def _fits(facts: DeviceFacts, on: str | None, is_reference: bool) -> bool:
    if not on:
        return facts.is_cpu or not is_reference
    return _NICKNAMES.get(on.lower(), on.lower()) in f"{facts.name}, {facts.driver}".lower()


def _absence(on: str | None, is_reference: bool, seen: list[str]) -> str:
    known = "; ".join(dict.fromkeys(seen))
    if on and seen:
        return f"no device is called {on!r}; give a driver's manifest, or a part of one of: {known}"
    if is_reference and not on:
        driver = "lavapipe (on Debian, apt install mesa-vulkan-drivers)"
        return f"there is no CPU driver to compare with; install {driver}, or give --on"
    return "Vulkan has no device that computes; check the driver with gpusonde doctor"


@contextmanager
def _environment(settings: _Settings) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    _apply(settings)
    try:
        yield
    finally:
        _apply(before)


def _apply(settings: _Settings) -> None:
    for name, value in settings.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
