"""Opens a trace folder, and streams its tables."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpusonde.events.messages import Messages
from gpusonde.printf.cells import Array
from gpusonde.trace.folder import JOURNAL, TABLE_FILES, damaged, read_manifest
from gpusonde.trace.journal import Journal
from gpusonde.trace.tables import SCHEMAS, load_memory, load_messages

_READ_BYTES = 1 << 20
# Small batches are joined, since each has a fixed cost.
_BATCH_ROWS = 1 << 15
_MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, pa.ArrowException)


class TraceReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.journal = Journal()
        # By table; called with the number of bytes just read.
        self.on_progress: dict[str, Callable[[int], None]] = {}
        # A run that is still going may add rows whose sites this journal lacks.
        self._sizes = {table: self._size(name) for table, name in TABLE_FILES.items()}
        self._checked: set[str] = set()
        self._check(JOURNAL)
        with self._malformed_as_error(JOURNAL):
            self.journal.read((folder / JOURNAL).read_bytes() if self._size(JOURNAL) else b"")

    def table_bytes(self, table: str) -> int:
        return self._sizes[table]

    def _size(self, name: str) -> int:
        path = self.folder / name
        size = path.stat().st_size if path.exists() else 0
        expected = self.manifest.files.get(name, [size])[0]
        if size != expected:
            raise damaged(self.folder, f"{name} has {size:,} bytes, not {expected:,}")
        return size

    def _check(self, name: str) -> None:
        if name in self._checked or name not in self.manifest.files or not self._size(name):
            return
        checksum = 0
        with (self.folder / name).open("rb") as stream:
            while data := stream.read(_READ_BYTES):
                checksum = zlib.crc32(data, checksum)
        if checksum != self.manifest.files[name][1]:
            raise damaged(self.folder, f"{name} has changed since it was written")
        self._checked.add(name)

    @contextmanager
    def _malformed_as_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except _MALFORMED as error:
            raise damaged(self.folder, f"{name} cannot be read ({error})") from error

    def batches(self, table: str) -> Iterator[pa.RecordBatch]:
        self._check(TABLE_FILES[table])
        pending: list[pa.RecordBatch] = []
        rows = 0
        for batch in self._stored_batches(table):
            pending.append(batch)
            rows += len(batch)
            if rows >= _BATCH_ROWS:
                yield pa.concat_batches(pending)
                pending, rows = [], 0
        if rows:
            yield pa.concat_batches(pending)

    def _stored_batches(self, table: str) -> Iterator[pa.RecordBatch]:
        name, size, schema = TABLE_FILES[table], self._sizes[table], SCHEMAS[table]
        if not size:
            return
        with (self.folder / name).open("rb") as file, self._malformed_as_error(name):
            position = 0
            try:
                for batch in pa.ipc.open_stream(file):
                    if file.tell() > size:
                        return
                    batch.validate(full=True)
                    self.on_progress.get(table, int)(file.tell() - position)
                    position = file.tell()
                    yield batch.select(schema.names).cast(schema)
            except (OSError, pa.ArrowInvalid) as error:
                # Only the very end of an unfinished trace may be cut short.
                if self.manifest.finished or file.tell() < size:
                    raise ValueError(error) from error

    def messages(self) -> Iterator[Messages]:
        sites = self.journal.sites
        site_words = np.array([site.words for site in sites], np.intp)
        for stored in self.batches("messages"):
            with self._malformed_as_error(TABLE_FILES["messages"]):
                batch = load_messages(stored, sites, site_words)
            yield batch

    def memory(self) -> Array:
        rows = load_memory(self.table("memory"))
        if not np.isin(rows["device"], [device.number for device in self.journal.devices]).all():
            raise damaged(self.folder, f"{JOURNAL} lacks a device")
        return rows

    def table(self, table: str) -> pa.Table:
        return pa.Table.from_batches(self.batches(table), SCHEMAS[table])
