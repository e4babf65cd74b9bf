"""Saves a run as it goes. Each batch is written whole, after all that it refers to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from zlib_ng import zlib_ng

from gpusonde.events import codes
from gpusonde.events.coverage import CoverageEntry
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Device, Kernel, ShaderInfo, Shape, Stack
from gpusonde.events.sink import Sink
from gpusonde.trace.claim import Claim
from gpusonde.trace.folder import JOURNAL, TABLE_FILES, Manifest, TraceFolder
from gpusonde.trace.journal import Symbol, addresses_to_symbolise, journal_line
from gpusonde.trace.modules import remove_modules, save_module
from gpusonde.trace.ranks import own_rank
from gpusonde.trace.symbolising import Symboliser

if TYPE_CHECKING:
    import pyarrow as pa

    from gpusonde.events.bindings import BindingRows
    from gpusonde.events.messages import Messages
    from gpusonde.events.sites import Site
    from gpusonde.printf.cells import Array

_BACKGROUND_BYTES = 128 << 10


class TraceWriter(Sink):
    """After a failed write it tells `listener` and writes no more, so the program runs on."""

    def __init__(
        self,
        folder: Path,
        command: Sequence[str],
        force: bool,
        listener: Sink,
        keeps_shaders: bool = True,
    ) -> None:
        """Without `keeps_shaders` it leaves out modules, all source and the program's arguments."""
        self._keeps_shaders = keeps_shaders
        self._saved_modules: set[str] = set()
        self.manifest = Manifest(list(command), rank=own_rank())
        if not keeps_shaders:
            self.manifest.keep_only_program_name()
        self.failure = ""  # why the trace lacks the rest of the run
        self._listener = listener
        self.claim = Claim(folder, force)
        self._folder = TraceFolder(folder)
        self._files: dict[str, BinaryIO] = {}
        self._checks: defaultdict[str, tuple[int, int]] = defaultdict(lambda: (0, 0))
        self._disk = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None
        self._sites_written = 0
        self._symboliser = Symboliser()

    def start(self) -> None:
        try:
            self.manifest.replace_in(self._folder.path)
            remove_modules(self._folder.path)
            for name in (*TABLE_FILES.values(), JOURNAL):
                self._files[name] = self._folder.create(name)
        except OSError as error:
            self._fail(error)
        from gpusonde.trace.tables import SCHEMAS

        for table, schema in SCHEMAS.items():
            self._write(TABLE_FILES[table], schema.serialize())

    def device(self, device: Device) -> None:
        self._write(JOURNAL, journal_line(device))

    def stack(self, stack: Stack) -> None:
        self._write(JOURNAL, journal_line(stack))
        self._symboliser.add(addresses_to_symbolise(stack))

    def allow_helpers(self, is_allowed: bool) -> None:
        self._symboliser.allow_helper(is_allowed)
        self._write_symbols(self._symboliser.answered())

    def shape(self, shape: Shape) -> None:
        self._write(JOURNAL, journal_line(shape))

    def shader(self, shader: ShaderInfo) -> None:
        if not self._keeps_shaders:
            shader = replace(shader, sources=dict.fromkeys(shader.sources, ""))
        elif shader.code:
            self._save_module(shader)
            shader = replace(shader, is_saved=True)
        self._write(JOURNAL, journal_line(shader))

    def _save_module(self, shader: ShaderInfo) -> None:
        if self.failure or shader.id in self._saved_modules:
            return
        self._saved_modules.add(shader.id)
        try:
            save_module(self._folder, shader)
        except OSError as error:
            self._fail(error)

    def kernel(self, kernel: Kernel) -> None:
        self._write(JOURNAL, journal_line(kernel))

    def launches(self, rows: Array) -> None:
        self._write_rows("launches", rows)

    def bindings(self, rows: BindingRows) -> None:
        from gpusonde.trace.binding_tables import BINDING_SCHEMAS, store_tuples
        from gpusonde.trace.tables import compressed

        for table in BINDING_SCHEMAS:
            if own := getattr(rows, table):
                self._write(TABLE_FILES[table], compressed(store_tuples(own, table)))

    def digests(self, rows: Array, sites: Sequence[Site]) -> None:
        self.sites(sites)
        self._write_rows("digests", rows)

    def precision(self, rows: Array, sites: Sequence[Site]) -> None:
        self.sites(sites)
        self._write_rows("precision", rows)

    def _write_rows(self, table: str, rows: Array) -> None:
        from gpusonde.trace.tables import store_rows

        self._write(TABLE_FILES[table], store_rows(rows, table).serialize())

    def notice(self, notice: Notice) -> None:
        if not self._keeps_shaders and notice.fields.get("source"):
            notice = Notice(notice.code, {**notice.fields, "source": ""})
        self._write(JOURNAL, journal_line(notice))

    def coverage(self, entry: CoverageEntry) -> None:
        self._write(JOURNAL, journal_line(entry))

    def messages(self, batch: Messages) -> None:
        self._write_messages("messages", batch)

    def dump(self, batch: Messages) -> None:
        self._write_messages("dump", batch)

    def _write_messages(self, table: str, batch: Messages) -> None:
        from gpusonde.trace.tables import store_messages

        self.sites(batch.sites)
        self._write(TABLE_FILES[table], store_messages(batch).serialize())

    def sites(self, sites: Sequence[Site]) -> None:
        if new_sites := sites[self._sites_written :]:
            self._sites_written += len(new_sites)
            if not self._keeps_shaders:
                new_sites = [replace(site, source="") for site in new_sites]
            self._write(JOURNAL, b"".join(map(journal_line, new_sites)))

    def memory(self, rows: Array) -> None:
        from gpusonde.trace.tables import compressed, store_memory

        self._write(TABLE_FILES["memory"], compressed(store_memory(rows)))

    def log(self, batch: pa.RecordBatch) -> None:
        from gpusonde.trace.tables import compressed

        self._write(TABLE_FILES["log"], compressed(batch))

    def flush(self) -> None:
        self._write_symbols(self._symboliser.rest())
        self._settle()

    def close(self) -> None:
        self.flush()
        self._disk.shutdown()
        self.manifest.finished, self.manifest.files = True, dict(self._checks)
        self.manifest.files.setdefault(JOURNAL, (0, 0))
        try:
            for file in self._files.values():
                file.close()
            if not self.failure:
                self.manifest.replace_in(self._folder.path)
        except OSError as error:
            self._fail(error)
        self.claim.release()

    def _write_symbols(self, symbols: Iterable[Symbol]) -> None:
        if lines := b"".join(map(journal_line, symbols)):
            self._write(JOURNAL, lines)

    def _write(self, name: str, data: bytes | pa.Buffer) -> None:
        self._settle()
        if not self.failure:
            self._pending = self._disk.submit(self._append, name, data)
        # A large batch is written while the next is read. A small one is safe when this returns.
        if len(data) < _BACKGROUND_BYTES:
            self._settle()

    def _settle(self) -> None:
        pending, self._pending = self._pending, None
        try:
            if pending:
                pending.result()
        except OSError as error:
            self._fail(error)

    def _append(self, name: str, data: bytes | pa.Buffer) -> None:
        self._files[name].write(data)
        self._files[name].flush()
        size, checksum = self._checks[name]
        self._checks[name] = size + len(data), zlib_ng.crc32(data, checksum)

    def _fail(self, error: OSError) -> None:
        if not self.failure:
            notice = codes.TRACE_NOT_WRITTEN(folder=str(self._folder.path), error=error.strerror)
            self.failure = notice.text
            self._listener.notice(notice)
