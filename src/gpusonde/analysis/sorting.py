"""Orders messages by invocation, so that two runs can be compared line by line."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from gpusonde.errors import Error
from gpusonde.events.message_origins import ORIGIN_ROW, Origins
from gpusonde.events.messages import ROW_COLUMNS, Messages
from gpusonde.events.origins import Origin
from gpusonde.events.sink import Sink
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array

_TYPES = dict.fromkeys((*ROW_COLUMNS, "words", "origin"), "u4") | {"stage": "u1", "starts": "i8"}
_BATCH_ROWS = 1 << 15


class Spool:
    """Keeps messages in unnamed temporary files, so that only their order needs memory."""

    def __init__(self) -> None:
        self._files: dict[str, BinaryIO] = {}
        self._sites: Sequence[Site] = ()
        self._has_ids = True
        self._origins = [np.array([tuple(Origin())], ORIGIN_ROW)]
        self._origin_count = 1
        self._last_origins: Origins | None = None
        self._words = 0
        self._failure: OSError | None = None

    def add(self, batch: Messages) -> None:
        words, bounds = batch.packed_words()
        columns = {name: getattr(batch, name) for name in ROW_COLUMNS}
        columns |= {"starts": bounds[:-1] + self._words, "words": words}
        columns["origin"] = self._add_origins(batch)
        self._sites, self._has_ids = batch.sites, batch.has_ids
        self._words += len(words)
        try:
            for name, column in columns.items():
                if name not in self._files:
                    self._files[name] = tempfile.TemporaryFile()  # noqa: SIM115
                self._files[name].write(np.ascontiguousarray(column, _TYPES[name]).data)
                self._files[name].flush()
        except OSError as error:
            self._failure = error

    def _add_origins(self, batch: Messages) -> Array:
        if batch.origins is None:
            return np.zeros(len(batch), np.uint32)
        first, self._last_origins = self._origin_count, batch.origins
        self._origins.append(batch.origins.rows)
        self._origin_count += len(batch.origins.rows)
        return batch.origins.choice + first

    def in_order(self) -> Iterator[Messages]:
        """All that was added, sorted. It closes the files, so it works once."""
        try:
            if self._failure:
                raise Error(
                    f"cannot sort: {self._failure.strerror}; set TMPDIR to a roomier folder"
                )
            if self._files:
                columns = {name: self._map(name) for name in _TYPES}
                origins, choice = self._last_origins, columns.pop("origin")
                if origins:
                    origins = replace(origins, rows=np.concatenate(self._origins), choice=choice)
                everything = Messages(
                    self._sites, **columns, has_ids=self._has_ids, origins=origins
                )
                order = _order(everything)
                for start in range(0, len(order), _BATCH_ROWS):
                    yield everything.select(order[start : start + _BATCH_ROWS])
        finally:
            for file in self._files.values():
                with suppress(OSError):
                    file.close()

    def _map(self, name: str) -> Array:
        file = self._files[name]
        if not file.tell():
            # An empty file cannot be mapped.
            return np.zeros(0, _TYPES[name])
        return np.asarray(np.memmap(file, _TYPES[name], "r"))


def _order(batch: Messages) -> Array:
    launches = batch.dispatch
    # Only a launch that the lines show may order them, or two runs could differ for no seen reason.
    if batch.origins and batch.origins.is_shown_for_prints:
        rows = batch.origins.rows
        numbers = np.where(rows["launch"], rows["launch"], rows["render_pass"])
        launches = numbers.astype(np.uint32).take(batch.origins.choice)
    # The last is compared first. The sort is stable, so an invocation keeps its own order.
    return np.lexsort([batch.x, batch.y, batch.z, batch.stage, launches, batch.process])


def sort_messages(batches: Iterable[Messages]) -> Iterator[Messages]:
    """The messages in order of process, launch, stage and invocation."""
    spool = Spool()
    for batch in batches:
        spool.add(batch)
    yield from spool.in_order()


class Sorter(Sink):
    """Holds a run's messages back, and at its end gives them to `sink` in order."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._spool = Spool()

    def messages(self, batch: Messages) -> None:
        self._spool.add(batch)

    def close(self) -> None:
        for batch in self._spool.in_order():
            self._sink.messages(batch)
        self._sink.close()
