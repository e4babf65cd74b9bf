"""Runs every case on every device, and words the block for a bug report as it goes."""

import os
import platform
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from importlib.metadata import version
from pathlib import Path

from gpusonde.client.instance import DeviceFacts
from gpusonde.doctor.conformance.bench import Bench, CaseFailed, NotOffered, OutOfTime
from gpusonde.doctor.conformance.cases import CASES, Case
from gpusonde.errors import Error
from gpusonde.runtimes.vulkan.names import version_name

# With the listing of the devices, this stays under two minutes.
_SECONDS_FOR_ALL_CASES = 100
_VARIABLE_PREFIXES = ("VK_", "GPUSONDE_", "MESA_", "LD_PRELOAD")
_PATH = re.compile(r"(?<![\w.])~?/[^\s'\"),;:]+")


class Outcome(Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    NOT_OFFERED = "not offered"
    OUT_OF_TIME = "OUT OF TIME"


def run_conformance(devices: Sequence[DeviceFacts], show: Callable[[str], None]) -> bool:
    """Returns whether some case passed and none failed or ran out of time."""
    start, outcomes = time.monotonic(), Counter[Outcome]()
    for line in _system(devices[0].loader):
        show(line)
    for index, device in enumerate(devices):
        show("")
        for line in _device(index, device):
            show(line)
        # A device that hangs must leave the later ones their time.
        now = time.monotonic()
        deadline = now + (start + _SECONDS_FOR_ALL_CASES - now) / (len(devices) - index)
        for name, case in CASES.items():
            with tempfile.TemporaryDirectory(prefix="gpusonde-") as folder:
                outcome, details = run_case(case, Bench(index, device, Path(folder), deadline))
            outcomes[outcome] += 1
            show(f"  {name:<23}{outcome.value:<13}{without_paths(details)}")
    totals = ", ".join(f"{outcomes[each]} {each.value.lower()}" for each in Outcome)
    show("")
    show(f"{totals}, in {time.monotonic() - start:.0f} s")
    unproved = outcomes[Outcome.FAILED] + outcomes[Outcome.OUT_OF_TIME]
    return outcomes[Outcome.PASSED] > 0 and not unproved


def run_case(case: Case, bench: Bench) -> tuple[Outcome, str]:
    try:
        return Outcome.PASSED, case(bench)
    except NotOffered as reason:
        return Outcome.NOT_OFFERED, str(reason)
    except OutOfTime:
        return (
            Outcome.OUT_OF_TIME,
            "repeat on an idle machine, or with one driver in VK_DRIVER_FILES",
        )
    except (CaseFailed, Error) as failure:
        return Outcome.FAILED, str(failure)


def without_paths(text: str) -> str:
    """A path may hold the user's name."""
    # The home folder goes first, since it may have a space in it.
    if home := os.environ.get("HOME", "").rstrip("/"):
        text = text.replace(home, "/home")
    return _PATH.sub("<path>", text)


def _system(loader: int) -> Iterator[str]:
    python, libc = platform.python_version(), " ".join(platform.libc_ver()).strip()
    yield f"gpusonde {version('gpusonde')}, Python {python}, Vulkan loader {version_name(loader)}"
    yield f"{platform.system()} {platform.release()}, {platform.machine()}, {libc or 'no glibc'}"
    # Their values are often paths.
    names = sorted(name for name in os.environ if name.startswith(_VARIABLE_PREFIXES))
    yield f"variables set: {', '.join(names) or 'none'}"


def _device(index: int, device: DeviceFacts) -> Iterator[str]:
    ids = f"{device.vendor_id:04x}:{device.device_id:04x}"
    yield f"device {index}: {device.name} [{ids}], Vulkan {version_name(device.api)}"
    yield f"driver: {device.driver or 'unnamed'}, version {device.driver_version:#x}"
