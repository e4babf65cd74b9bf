"""One process's recent launches, kept for as long as a message from one may still be read."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.message_origins import run_starts
from gpusonde.events.origins import Kernel, Origin
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launches.shader_users import ShaderUsers
from gpusonde.runtimes.launches.unfinished import forget_middle
from gpusonde.wire.ring import IN_RENDER_PASS

# A launch in a command buffer. `render_pass` is 1 + the place there of its pass's first, or 0.
RECORDED = np.dtype(
    [
        ("kernel", np.uint32),
        ("command", np.uint32),
        ("x", np.int64),
        ("y", np.int64),
        ("z", np.int64),
        ("render_pass", np.uint64),
        ("label", object),
        ("stack", np.uint32),
    ]
)
_FIRST = attrgetter("first")
_MOST_SUBMITTED = 1 << 18


class CommandList:
    """The launches of one command buffer, as it was recorded."""

    def __init__(self, rows: Array, objects: frozenset[int] = frozenset()) -> None:
        self.rows = rows
        # The kernels of the shader objects that a draw runs beside the one that its row names.
        self.objects = objects

    @cached_property
    def kernels(self) -> list[int]:
        """In the order of their first use."""
        return [number for number in dict.fromkeys(self.rows["kernel"].tolist()) if number]

    @cached_property
    def passes(self) -> dict[int, slice]:
        """Where the draws of each render pass lie, by their `render_pass`."""
        numbers = self.rows["render_pass"]
        starts = np.flatnonzero(run_starts(numbers)).tolist()
        spans = map(slice, starts, [*starts[1:], len(numbers)])
        return {e: span for e, span in zip(numbers[starts].tolist(), spans, strict=False) if e}


@dataclass(slots=True)
class Submitted:
    """One command buffer, as it was submitted once."""

    commands: CommandList
    first: int  # the number of its first launch
    device: int
    queue: int
    submit: int
    frame: int
    time: int

    @property
    def end(self) -> int:
        return self.first + len(self.commands.rows)


class LaunchHistory:
    def __init__(self, kernels: Mapping[int, Kernel], wanted: LaunchFilter) -> None:
        self.users = ShaderUsers(kernels, wanted)  # only those that have been launched
        # By kernel, since the process began: the first launch of its first command buffer.
        self.launched: dict[int, int] = {}
        self.forgotten_before = 0
        self._submitted: list[Submitted] = []
        self._doubts: list[range] = []

    def add(self, submitted: Submitted) -> None:
        # Two threads may report their submits in either order.
        insort(self._submitted, submitted, key=_FIRST)
        forget_middle(self._submitted, _MOST_SUBMITTED)
        for number in (*submitted.commands.kernels, *submitted.commands.objects):
            if number not in self.launched:
                self.launched[number] = submitted.first
                self.users.add(number)

    def doubt(self, markers: range) -> None:
        """The device may give these markers to the wrong launches."""
        if self._doubts and markers.start <= self._doubts[-1].stop:
            last = self._doubts.pop()
            markers = range(min(last.start, markers.start), max(last.stop, markers.stop))
        self._doubts.append(markers)

    def forget_before(self, launch: int) -> None:
        self.forgotten_before = launch
        del self._submitted[: bisect_left(self._submitted, launch, key=_FIRST)]
        self._doubts = [each for each in self._doubts if each.stop > launch]

    def between(self, first: int, end: int) -> list[Submitted]:
        start, stop = (bisect_left(self._submitted, n, key=_FIRST) for n in (first, end))
        return self._submitted[start:stop]

    def kernels_of(self, launches: Array) -> Array:
        """0 for a launch that is not known."""
        kernels = np.zeros(len(launches), np.uint32)
        start = max(bisect_right(self._submitted, int(launches.min()), key=_FIRST) - 1, 0)
        stop = bisect_right(self._submitted, int(launches.max()), key=_FIRST)
        if recent := self._submitted[start:stop]:
            numbers = np.concatenate([np.arange(each.first, each.end) for each in recent])
            known = np.concatenate([each.commands.rows["kernel"] for each in recent])
            places = np.searchsorted(numbers, launches.astype(np.int64))
            is_known = numbers.take(places, mode="clip") == launches
            kernels[is_known] = known[places[is_known]]
        return kernels

    def _holder_of(self, launch: int) -> Submitted | None:
        place = bisect_right(self._submitted, launch, key=_FIRST) - 1
        is_known = place >= 0 and launch < self._submitted[place].end
        return self._submitted[place] if is_known else None

    def kernels_at(self, launch: int) -> set[int]:
        """The launch's kernel, or for a draw all that its render pass may run."""
        if not (submitted := self._holder_of(launch)):
            return set()
        commands, row = submitted.commands, launch - submitted.first
        if render_pass := int(commands.rows["render_pass"][row]):
            draws = commands.rows[commands.passes[render_pass]]
            return {*draws["kernel"].tolist(), *commands.objects}
        return {int(commands.rows["kernel"][row])}

    def first_with(self, marker: int, shader: str) -> int:
        """The marker's launch. For a render pass, that is its first draw with the shader."""
        number = marker & ~IN_RENDER_PASS
        if not (marker & IN_RENDER_PASS and (submitted := self._holder_of(number))):
            return number
        users = self.users.candidates(shader)
        # They share one digest, which must not be filed under a draw that --kernel leaves out.
        draws, _ = _draws_with(submitted, number, self.users.kept(users))
        if not len(draws):
            draws, _ = _draws_with(submitted, number, users)
        return submitted.first + int(draws[0]) if len(draws) else number

    def launches_of(self, origin: Origin, shader: str) -> list[int]:
        """Those that a report of the shader may have come from. Empty if they are not known."""
        if origin.launch:
            return [origin.launch]
        if not (submitted := self._holder_of(origin.render_pass)):
            return []
        draws, _ = _draws_with(submitted, origin.render_pass, self.users.candidates(shader))
        return [submitted.first + each for each in draws.tolist()]

    def origin(self, marker: int, shader: str = "") -> Origin:
        """What a marker stands for. `shader` is the one that reported it."""
        users = self.users.candidates(shader)
        unnumbered = Origin(kernel=min(users) if len(users) == 1 else 0)
        number = marker & ~IN_RENDER_PASS
        submitted = self._holder_of(number)
        if not submitted or any(number in each for each in self._doubts):
            return unnumbered
        if marker & IN_RENDER_PASS:
            origin = _origin_in_pass(submitted, number, users)
            return origin._replace(kernel=origin.kernel or unnumbered.kernel)
        row = submitted.commands.rows[number - submitted.first]
        kernel = int(row["kernel"])
        return Origin(kernel or unnumbered.kernel, number, 0, submitted.frame, row["label"])


def _draws_with(submitted: Submitted, render_pass: int, users: set[int]) -> tuple[Array, bool]:
    """The rows of a render pass's draws that may have a shader, and whether they surely do."""
    span = submitted.commands.passes.get(render_pass - submitted.first + 1, slice(0, 0))
    rows = submitted.commands.rows[span]
    has_shader = np.array([each in users for each in rows["kernel"].tolist()], bool)
    # A draw with shader objects is known by one of them, which may be another stage's.
    if not users.isdisjoint(submitted.commands.objects):
        has_shader[:] = False
    places = np.flatnonzero(has_shader) if has_shader.any() else np.arange(len(rows))
    return span.start + places, bool(has_shader.any())


def _origin_in_pass(submitted: Submitted, render_pass: int, users: set[int]) -> Origin:
    """All that the draws of a render pass which have the shader agree on."""
    places, is_sure = _draws_with(submitted, render_pass, users)
    rows = submitted.commands.rows[places]
    kernels, labels = set(rows["kernel"].tolist()), set(rows["label"])
    return Origin(
        kernel=kernels.pop() if len(kernels) == 1 and is_sure else 0,
        launch=submitted.first + int(places[0]) if len(places) == 1 else 0,
        render_pass=render_pass,
        frame=submitted.frame,
        label=labels.pop() if len(labels) == 1 else "",
    )
