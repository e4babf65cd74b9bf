"""One replay, as the command and the API make it."""

from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.cases.contents import Contents
from gpusonde.errors import Error
from gpusonde.replay.comparing import Difference, differences, is_identical
from gpusonde.replay.devices import Devices
from gpusonde.replay.running import Ran, run_case

_MOST_SUBGROUP_SIZE = 128


@dataclass
class Replayed:
    contents: Contents
    ran: Ran
    is_identical: bool
    differences: list[Difference]

    @property
    def state(self) -> Literal["same", "different", "incomplete"]:
        if not self.contents.manifest.has_outputs:
            return "incomplete"
        return "different" if self.differences else "same"


def run_on(contents: Contents, on: str | None, subgroup_size: int | None, repeat: int = 0) -> Ran:
    size, manifest = subgroup_size or 0, contents.manifest
    if subgroup_size is not None and (size.bit_count() != 1 or not 0 < size <= _MOST_SUBGROUP_SIZE):
        raise Error(
            f"a subgroup's size is a power of two up to {_MOST_SUBGROUP_SIZE}, and not {size}"
        )
    # With no device named, the aim is to do all as it was done.
    as_recorded = 0 if on else manifest.device.subgroup_size
    devices = Devices(
        on, size or manifest.required_subgroup_size or as_recorded, is_reference=False
    )
    with closing(devices):
        return run_case(contents, devices, size, repeat)


def compared(contents: Contents, ran: Ran, tolerance: Tolerance) -> Replayed:
    if is_identical(contents, ran.outputs):
        return Replayed(contents, ran, True, [])
    # Slow to import.
    from gpusonde.replay.tolerances import given

    return Replayed(contents, ran, False, differences(contents, ran.outputs, given(tolerance)))
