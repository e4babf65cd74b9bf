"""Reports two invocations on one place, one of them writing, with nothing that orders them."""

from typing import ClassVar

from gpusonde.events.site_kinds import RACES
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.checks.races.blind_spots import BLIND_SPOTS
from gpusonde.passes.checks.races.device_memory import DeviceMemoryRaces
from gpusonde.passes.checks.races.shared_memory import SharedMemoryRaces


class RacesPass(CheckPass):
    kind = RACES
    blind_spots: ClassVar[BlindSpots] = BLIND_SPOTS

    def add_tests(self) -> int:
        arguments = self.shader, self.inspection, self.emitter, self.report
        return sum(part(*arguments).add_tests() for part in (SharedMemoryRaces, DeviceMemoryRaces))
