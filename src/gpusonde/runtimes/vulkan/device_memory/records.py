"""What one shader of a launch is told about its windows; see `wire/device_memory.py`."""

from __future__ import annotations

from ctypes import sizeof
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpusonde.events.memory_uses import MemoryUse, ShaderMemory
from gpusonde.runtimes.vulkan.bindings.launch_table import LaunchTable, Placed
from gpusonde.wire.descriptor_tables import TableHead
from gpusonde.wire.device_memory import WindowWords
from gpusonde.wire.ring import WORD_BYTES

if TYPE_CHECKING:
    from gpusonde.runtimes.vulkan.device_memory.windows import Window
    from gpusonde.runtimes.vulkan.hazards.footprints import Footprints

_WINDOW_WORDS = sizeof(WindowWords) // WORD_BYTES
_NO_WINDOW = (0,) * _WINDOW_WORDS


@dataclass(slots=True, eq=False)
class Grant:
    """What one window gets of the batch's footprints and shadows. The numbers are its words."""

    use: MemoryUse
    window: Window
    is_repeated: bool = False  # by launches on both sides of a barrier
    is_mixed: bool = False  # it also stands for other windows, of other draws
    is_contested: bool = False  # an access that nothing orders with its own may overlap it
    footprints: Footprints | None = None
    footprint: int = 0
    pages: int = 0
    shadow: int = 0
    cell_shift: int = 0
    second_plane: int = 0

    def words(self) -> tuple[int, ...]:
        window = self.window
        places = self.footprint, self.pages, self.shadow, self.cell_shift, self.second_plane
        return window.size, *places, window.low, window.high


@dataclass(slots=True, eq=False)
class MemoryRecord:
    memory: ShaderMemory
    launch: int  # the first with that shader, among those that have one number on the device
    kernel: int  # the probe's id for it
    by_use: list[list[Grant | None]]
    launch_count: int = 1
    tag: int = 0

    @property
    def grants(self) -> list[Grant]:
        return [each for own in self.by_use for each in own if each]

    @property
    def size(self) -> int:
        """At least the words that it takes in a table."""
        return _WINDOW_WORDS * (1 + sum(len(each) + 1 for each in self.by_use))

    def placed(self, table: LaunchTable) -> Placed:
        words = [self.memory.key, self.tag, 0, 0]
        for use, grants in zip(self.memory.uses, self.by_use, strict=True):
            own = [word for each in grants for word in (each.words() if each else _NO_WINDOW)]
            if use.is_list and own:
                own = [table.append(own), len(grants), *_NO_WINDOW[2:]]
            words += own or _NO_WINDOW
        return self.memory.key, table.append(words)


@dataclass
class MemoryPlan:
    """Of one batch."""

    # By the first of the launches that have one number on the device.
    records: dict[int, list[MemoryRecord]] = field(default_factory=dict)
    head: TableHead = field(default_factory=TableHead)
