"""Messages as columns, and their text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpusonde.events.firings import Firing
from gpusonde.events.message_origins import Origins
from gpusonde.events.origins import Origin, origin_text
from gpusonde.events.sites import Site
from gpusonde.printf import cells
from gpusonde.printf.cells import Array, Cells
from gpusonde.printf.render import read_values, render, widest
from gpusonde.printf.types import Scalar
from gpusonde.wire.ring import Stage

ROW_COLUMNS = ("process", "site", "stage", "x", "y", "z", "dispatch", "starts")
# Text is built in pieces of about this size, which stay in the processor's cache.
_WORKING_BYTES = 2 << 20


def rows_by_value(numbers: Array) -> list[tuple[int, Array | slice]]:
    """Each distinct number, lowest first, and the rows that have it, in their order."""
    if not len(numbers):
        return []
    lowest, highest = int(numbers.min()), int(numbers.max())
    if lowest == highest:
        return [(lowest, slice(None))]
    # NumPy sorts in linear time only up to 16 bits.
    keys = (numbers - lowest).astype(np.min_scalar_type(highest - lowest))
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(numbers[rows[0]]), rows) for rows in groups]


@dataclass(frozen=True)
class Messages:
    """Some messages, in order. Message `i`'s raw values begin at `words[starts[i]]`."""

    sites: Sequence[Site]
    process: Array
    site: Array
    stage: Array
    x: Array
    y: Array
    z: Array
    dispatch: Array  # 0, except in a trace of release 0.1, which numbered dispatches
    starts: Array
    words: Array
    has_ids: bool = True  # whether x, y and z are known
    origins: Origins | None = None

    def __len__(self) -> int:
        return len(self.site)

    def select(self, rows: Array | slice) -> "Messages":
        columns = {name: getattr(self, name)[rows] for name in ROW_COLUMNS}
        return replace(self, **columns, origins=self.origins and self.origins.select(rows))

    def origin_of(self, row: int) -> str:
        """Such as `the compute stage of blur, launch 7`. Empty if nothing is known."""
        if self.origins is None:
            return ""
        origin = self.origins.origin(self.origins.choice[row])
        text = origin_text(origin, self.origins.kernels)
        return text and f"the {Stage(self.stage[row]).words} stage of {text}"

    def launch_of(self, row: int) -> int:
        """The number of the row's launch, or else of its render pass's first. 0 if unknown."""
        if self.origins is None:
            return 0
        origin = self.origins.origin(self.origins.choice[row])
        return origin.launch or origin.render_pass

    def firing(self, row: int) -> Firing:
        origin = self.origins.origin(self.origins.choice[row]) if self.origins else Origin()
        invocation = int(self.x[row]), int(self.y[row]), int(self.z[row])
        return Firing(int(self.process[row]), int(self.stage[row]), invocation, origin)

    def by_site(self) -> list[tuple[int, Array | slice]]:
        """Each site's number and its rows, in their order."""
        return rows_by_value(self.site)

    def arguments(self, site: Site, rows: Array | slice) -> list[Array]:
        """Each argument of these rows of one site, in its own type, with a column per component."""
        starts = self.starts[rows]
        word = 0
        arguments = []
        for scalar, components, text in site.arguments:
            if scalar is Scalar.TEXT:
                arguments.append(np.full((len(starts), 1), text, object))
                continue
            if scalar is Scalar.STRING:
                texts = read_values(scalar, self.words, starts, word)[:, None]
                arguments.append(np.strings.decode(texts, errors="backslashreplace").astype(object))
                word += scalar.words
                continue
            offsets = range(word, word + components * scalar.words, scalar.words)
            columns = [read_values(scalar, self.words, starts, each) for each in offsets]
            arguments.append(np.column_stack(columns))
            word = offsets.stop
        return arguments

    def packed_words(self) -> tuple[Array, Array]:
        """The messages' raw values end to end, and the bounds between one message and the next.

        Message `i` has the words from `bounds[i]` up to `bounds[i + 1]`.
        """
        groups = self.by_site()
        if len(groups) == 1:
            size = self.sites[groups[0][0]].words
            packed = np.empty((len(self), size), np.uint32)
            for word in range(size):
                packed[:, word] = self.words[word:].take(self.starts)
            return packed.ravel(), np.arange(len(self) + 1) * size
        sizes = np.zeros(len(self), np.intp)
        for number, rows in groups:
            sizes[rows] = self.sites[number].words
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        places = np.repeat(self.starts - bounds[:-1], sizes) + np.arange(bounds[-1])
        return self.words.take(places), bounds

    def lines(self, prefix: bool) -> Iterator[bytes]:
        """The text as whole lines of UTF-8."""
        return map(cells.squeeze, self.matrices(prefix, end="\n"))

    def each_line(self, prefix: bool, end: str = "") -> list[bytes]:
        """Each message's line. It makes an object of each, so it is for a few messages only."""
        return [line for each in self.matrices(prefix, end) for line in cells.lines_of(each)]

    def matrices(self, prefix: bool, end: str) -> Iterator[Array]:
        """The text as rows of cells, a manageable number at a time."""
        groups = self.by_site()
        width = max((widest(self.sites[number].template) for number, _ in groups), default=0)
        # Each site has a fixed cost, so a mixture is worth doing in larger pieces.
        step = max(1, _WORKING_BYTES * min(len(groups), 8) // max(width, 1))
        if len(self) > step:
            for start in range(0, len(self), step):
                yield from self.select(slice(start, start + step)).matrices(prefix, end)
        elif groups:
            yield self._matrix(groups, prefix, end)

    def _matrix(self, groups: list[tuple[int, Array | slice]], prefix: bool, end: str) -> Array:
        lead = self._prefix(groups) if prefix else []
        bodies = [self._body(self.sites[number], rows, prefix, end) for number, rows in groups]
        if len(groups) == 1:
            return cells.to_matrix(lead + bodies[0], len(self))
        matrix = np.zeros((len(self), len(lead) + max(map(len, bodies))), np.uint32)
        matrix[:, : len(lead)] = cells.to_matrix(lead, len(self))
        for (_, rows), body in zip(groups, bodies, strict=True):
            count = len(self.site[rows])
            matrix[rows, len(lead) : len(lead) + len(body)] = cells.to_matrix(body, count)
        return matrix

    def _body(self, site: Site, rows: Array | slice, prefix: bool, end: str) -> Cells:
        suffix = self._suffix(site, rows) if prefix else []
        if not suffix:
            return render(site.template, self.words, self.starts[rows], end)
        return (
            render(site.template, self.words, self.starts[rows], "") + suffix + cells.literal(end)
        )

    def _suffix(self, site: Site, rows: Array | slice) -> Cells:
        """Each message's ` (set 0, binding 1) in the compute stage of blur, launch 7`."""
        suffix = cells.literal(f" ({site.binding_text})") if site.binding else []
        origins = self.origins
        if origins is None or not (site.kind.finding or origins.is_shown_for_prints):
            return suffix
        keys = origins.choice[rows].astype(np.int64) << 8 | self.stage[rows]
        _, firsts, choice = np.unique(keys, return_index=True, return_inverse=True)
        texts = map(self.origin_of, np.arange(len(self))[rows][firsts].tolist())
        return suffix + cells.choose([text and f" in {text}" for text in texts], choice)

    def _prefix(self, groups: list[tuple[int, Array | slice]]) -> Cells:
        """Each message's `location [x,y,z] (dispatch N) `, or as much of that as is known."""
        choice = np.zeros(len(self) if len(groups) > 1 else 1, np.intp)
        for index, (_, rows) in enumerate(groups):
            choice[rows] = index
        opening = " [" if self.has_ids else " "
        lead = cells.choose([self.sites[number].location + opening for number, _ in groups], choice)
        if not self.has_ids:
            return lead
        constant = ""
        for axis, separator in ((self.x, ","), (self.y, ","), (self.z, "] ")):
            if axis.any():
                lead += cells.literal(constant) + cells.whole_number(axis)
                constant = separator
            else:
                constant += "0" + separator
        lead += cells.literal(constant)
        if self.dispatch.any():
            number = cells.whole_number(self.dispatch)
            lead += cells.only(
                [*cells.literal("(dispatch "), *number, *cells.literal(") ")], self.dispatch != 0
            )
        return lead
