"""Names target regions and other constructs by the place of their call into the runtime."""

from collections import defaultdict
from pathlib import PurePath

import numpy as np

from gpusonde.events.kernel_suffix import suffix_part
from gpusonde.events.origins import Address, Kernel
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.runtimes.stacks import Stacks
from gpusonde.symbols.dwarf import Frame
from gpusonde.symbols.library import symbolise
from gpusonde.text import one_line, place_text


class Regions:
    def __init__(self, stacks: Stacks, names: KernelNames, process: int) -> None:
        self._stacks = stacks
        self._names = names
        self._process = process
        self._frames: dict[int, Frame] = {}
        self._numbers: dict[object, int] = {}

    def places(self, stacks: list[int]) -> list[str]:
        """Each stack's place in words, such as `step (step.c:7)`."""
        self._look_up(stacks)
        return [self._place(stack) for stack in stacks]

    def kernels(self, stacks: Array, sink: Sink) -> tuple[list[Kernel | None], Array]:
        """The kernels that are launched from these stacks, and which of them each stack has."""
        distinct, choice = np.unique(stacks, return_inverse=True)
        self._look_up(distinct.tolist())
        return [self._kernel(stack, sink) if stack else None for stack in distinct.tolist()], choice

    def _place(self, stack: int) -> str:
        if not stack:
            return "an unknown place"
        function, file, line = self._frames[stack]
        return place_text(function, PurePath(file).name, line)

    def _kernel(self, stack: int, sink: Sink) -> Kernel:
        frame = self._frames[stack]
        library, offset = self._stacks.addresses[stack][0]
        if frame.line:
            # A region that was inlined or unrolled is launched by several calls.
            key: object = library, frame
            names = [f"{frame.function}:{frame.line}", frame.function]
        else:
            key, names = stack, [frame.function]
        if key not in self._numbers:
            suffix = suffix_part(PurePath(library).name, frame.file if frame.line else offset)
            self._numbers[key] = self._names.add(self._process, names, suffix).number
            self._names.send(self._numbers[key], sink)
        return self._names.by_number[self._numbers[key]]

    def _look_up(self, stacks: list[int]) -> None:
        unknown: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for stack in stacks:
            if stack and stack not in self._frames:
                library, offset = self._stacks.addresses[stack][0]
                unknown[library][offset] = stack
        for library, by_offset in unknown.items():
            found = symbolise(library, by_offset.keys())
            for offset, stack in by_offset.items():
                frame = found.get(offset, [Frame("")])[0]
                function = one_line(frame.function or str(Address(library, offset)))
                self._frames[stack] = frame._replace(function=function)
