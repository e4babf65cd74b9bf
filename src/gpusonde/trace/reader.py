"""Opens a trace folder, and streams its tables."""

import io
import math
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from zlib_ng import zlib_ng

from gpusonde.events import codes
from gpusonde.events.bindings import ArrayElement, Binding, PushConstants
from gpusonde.events.digests import DIGEST_ROW
from gpusonde.events.messages import Messages
from gpusonde.events.notices import Notice
from gpusonde.events.precision import PRECISION_ROW
from gpusonde.printf.cells import Array
from gpusonde.trace.binding_tables import tuples_of
from gpusonde.trace.folder import JOURNAL, TABLE_FILES, damaged, open_part, read_manifest
from gpusonde.trace.journal import Journal
from gpusonde.trace.modules import load_module
from gpusonde.trace.tables import (
    SCHEMAS,
    in_schema,
    load_digests,
    load_launches,
    load_memory,
    load_messages,
    load_precision,
    with_printable_text,
)

_READ_BYTES = 1 << 20
_MAX_JOURNAL_BYTES = 1 << 30
_LONGEST_HEADER = 1 << 12
# Small batches are joined, since each has a fixed cost.
_BATCH_ROWS = 1 << 15
_MALFORMED = (
    ValueError,
    TypeError,
    KeyError,
    IndexError,
    AttributeError,
    RecursionError,
    pa.ArrowException,
)


class TraceReader:
    def __init__(self, folder: Path, is_open_capture: bool = False) -> None:
        """With `is_open_capture`, the caller knows that the trace is up to date, and not cut."""
        self.folder = folder
        self._is_open_capture = is_open_capture
        self.manifest = read_manifest(folder)
        self.journal = Journal()
        # By table; called with the number of bytes just read.
        self.on_progress: dict[str, Callable[[int], None]] = {}
        # Held open, so that a later run with --force cannot change them under this reader.
        self._files: dict[str, BinaryIO] = {}
        closing = ExitStack()
        weakref.finalize(self, closing.close)
        # The journal last: a run that is still going writes to it before the rows that need it.
        self._sizes = {name: self._open(name, closing) for name in (*TABLE_FILES.values(), JOURNAL)}
        self._checked: set[str] = set()
        with self._malformed_as_error(JOURNAL):
            self.journal.read(self._rewound(JOURNAL).read())

    @property
    def notices(self) -> list[Notice]:
        """The journal's, after one that says so if the trace has no end."""
        if self.manifest.finished or self._is_open_capture:
            return list(self.journal.notices)
        return [codes.TRACE_UNFINISHED(), *self.journal.notices]

    def module(self, shader: str) -> bytes:
        return load_module(self.folder, self.journal.shaders.get(shader))

    def table_bytes(self, table: str) -> int:
        return self._sizes[TABLE_FILES[table]]

    def _open(self, name: str, closing: ExitStack) -> int:
        try:
            limit = _MAX_JOURNAL_BYTES if name == JOURNAL else math.inf
            self._files[name] = open_part(self.folder, name, limit)
        except FileNotFoundError:
            self._files[name] = io.BytesIO()
        closing.callback(self._files[name].close)
        size = self._files[name].seek(0, os.SEEK_END)
        expected = self.manifest.files.get(name, [size])[0]
        if size != expected:
            raise damaged(self.folder, f"{name} has {size:,} bytes, not {expected:,}")
        return size

    def _rewound(self, name: str) -> BinaryIO:
        """The first time, this also checks the file against the manifest."""
        file = self._files[name]
        if name not in self._checked and name in self.manifest.files:
            checksum = file.seek(0)
            while data := file.read(_READ_BYTES):
                checksum = zlib_ng.crc32(data, checksum)
            if checksum != self.manifest.files[name][1]:
                raise damaged(self.folder, f"{name} has changed since it was written")
            self._checked.add(name)
        file.seek(0)
        return file

    @contextmanager
    def _malformed_as_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except _MALFORMED as error:
            raise damaged(self.folder, f"{name} cannot be read ({error})") from error

    def batches(self, table: str, least_rows: int = _BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        pending: list[pa.RecordBatch] = []
        rows = 0
        for batch in self._stored_batches(table):
            pending.append(batch)
            rows += len(batch)
            if rows >= least_rows:
                yield self._joined(pending, table)
                pending, rows = [], 0
        if rows:
            yield self._joined(pending, table)

    def _joined(self, batches: list[pa.RecordBatch], table: str) -> pa.RecordBatch:
        with self._malformed_as_error(TABLE_FILES[table]):
            return with_printable_text(in_schema(pa.concat_batches(batches), table))

    def _stored_batches(self, table: str) -> Iterator[pa.RecordBatch]:
        name = TABLE_FILES[table]
        file, size, position = self._rewound(name), self._sizes[name], 0
        if not size and name not in self.manifest.files:
            # It is one of LATER_TABLES.
            return
        with self._malformed_as_error(name):
            try:
                stream = pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False))
                position = file.tell()
                for batch in stream:
                    if file.tell() > size:
                        return
                    batch.validate(full=True)
                    self.on_progress.get(table, int)(file.tell() - position)
                    position = file.tell()
                    yield batch
            except (OSError, pa.ArrowInvalid) as error:
                # Only the very end of an unfinished trace may be cut short.
                if (
                    self.manifest.finished
                    or file.tell() < size
                    or not _begins_batch(file, position)
                ):
                    raise ValueError(error) from error

    def messages(self, large: bool = False, table: str = "messages") -> Iterator[Messages]:
        """`large` is for a reader that has a fixed cost for each site in a batch."""
        sites = self.journal.sites
        site_words = np.array([site.words for site in sites], np.intp)
        for stored in self.batches(table, _BATCH_ROWS * (16 if large else 1)):
            with self._malformed_as_error(TABLE_FILES[table]):
                batch = load_messages(stored, sites, site_words, self.journal.kernels)
            yield batch

    def launches(self) -> Iterator[Array]:
        """Rows of LAUNCH_ROW, a batch at a time. With timing they come as they finished."""
        for stored in self.batches("launches", _BATCH_ROWS // 4):
            with self._malformed_as_error(TABLE_FILES["launches"]):
                rows = load_launches(stored)
            yield rows

    def digests(self) -> Array:
        """Rows of DIGEST_ROW, by process and then by launch."""
        with self._malformed_as_error(TABLE_FILES["digests"]):
            parts = [load_digests(each, self.journal.sites) for each in self.batches("digests")]
        rows = np.concatenate([np.zeros(0, DIGEST_ROW), *parts])
        del parts
        return rows[np.lexsort((rows["site"], rows["launch"], rows["process"]))]

    def precision(self) -> Array:
        """Rows of PRECISION_ROW, by process and then by launch."""
        with self._malformed_as_error(TABLE_FILES["precision"]):
            parts = [load_precision(each, self.journal.sites) for each in self.batches("precision")]
        rows = np.concatenate([np.zeros(0, PRECISION_ROW), *parts])
        return rows[np.lexsort((rows["site"], rows["launch"], rows["process"]))]

    def memory(self) -> Iterator[Array]:
        """Rows of MEMORY_ROW, a batch at a time."""
        devices, position = [device.number for device in self.journal.devices], 0
        for stored in self.batches("memory"):
            with self._malformed_as_error(TABLE_FILES["memory"]):
                rows = load_memory(stored, position)
            if not np.isin(rows["device"], devices).all():
                raise damaged(self.folder, f"{JOURNAL} lacks a device")
            position += len(stored)
            yield rows

    @property
    def has_bindings(self) -> bool:
        """Whether its run recorded what launches bind."""
        plan = self.journal.coverage.plan
        return bool(plan and plan.bindings)

    def bindings(self) -> Iterator[Binding]:
        """A launch's rows are adjacent. Launches come as they were submitted."""
        for stored in self.batches("bindings", _BATCH_ROWS // 4):
            yield from map(Binding._make, tuples_of(stored))

    def array_elements(self) -> Iterator[ArrayElement]:
        for stored in self.batches("array_elements", _BATCH_ROWS // 4):
            yield from map(ArrayElement._make, tuples_of(stored))

    def push_constants(self) -> Iterator[PushConstants]:
        for stored in self.batches("push_constants", _BATCH_ROWS // 4):
            yield from map(PushConstants._make, tuples_of(stored))

    def table(self, table: str) -> pa.Table:
        return pa.Table.from_batches(self.batches(table), SCHEMAS[table])


def _begins_batch(file: BinaryIO, position: int) -> bool:
    """As far as there are bytes: Arrow's marker, then a likely length for a batch's header."""
    file.seek(position)
    marker, length = file.read(4), int.from_bytes(file.read(4), "little")
    return not marker.strip(b"\xff") and length < _LONGEST_HEADER
