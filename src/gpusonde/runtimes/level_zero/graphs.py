"""Captures that are open, each of which collects commands for a graph in place of running them."""

from dataclasses import dataclass, field

from gpusonde.runtimes.level_zero.launch_rows import Command


@dataclass
class Capture:
    graph: int  # 0 if the driver makes the graph when the capture ends
    commands: list[Command] = field(default_factory=list)


class Captures:
    def __init__(self) -> None:
        self._open: dict[int, Capture] = {}  # by the list that began it

    def begin(self, owner: int, graph: int) -> None:
        self._open[owner] = Capture(graph)

    def add(self, handle: int, commands: list[Command]) -> bool:
        """Returns False if the list has joined one of several captures, and so could be in any."""
        capture = self._open.get(handle)
        if capture is None and len(self._open) == 1:
            (capture,) = self._open.values()
        if capture is None:
            return False
        # A graph may run any number of times, so no event holds the times of one run.
        capture.commands += [each._replace(stopwatch=0) for each in commands]
        return True

    def end(self, owner: int) -> Capture | None:
        return self._open.pop(owner, None)
