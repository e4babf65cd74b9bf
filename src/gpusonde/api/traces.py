import os
import warnings
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpusonde.errors import Error
from gpusonde.events.notices import Weight
from gpusonde.printf.cells import Array
from gpusonde.report.message_table import MESSAGE_SCHEMA, message_table
from gpusonde.report.queries import dispatch_labels, require_sites
from gpusonde.trace.reader import TraceReader


class Trace:
    """A saved run. Get one from `gpusonde.open`, `gpusonde.run` or `gpusonde.capture`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._opened: TraceReader | None = None

    def __repr__(self) -> str:
        return f"<gpusonde.Trace {str(self.path)!r}>"

    def _load(self, stacklevel: int) -> None:
        self._opened = reader = TraceReader(self.path)
        troubles = [each.text for each in reader.journal.notices if each.weight != Weight.ADVICE]
        if not reader.manifest.finished:
            troubles.append(f"{self.path} is unfinished: its run is still going, or was cut short")
        for text in troubles:
            warnings.warn(f"gpusonde: {text}", RuntimeWarning, stacklevel=stacklevel + 1)

    @property
    def _reader(self) -> TraceReader:
        if self._opened is None:
            raise Error("the trace is still being captured; read it after the with block")
        return self._opened

    @property
    def finished(self) -> bool:
        """False if the run is still going, or was cut short by a kill or a full disk."""
        return bool(self._reader.manifest.finished)

    @property
    def status(self) -> int | None:
        """The program's exit status, as a shell gives it. None for a capture."""
        return self._reader.manifest.status

    @property
    def notices(self) -> list[str]:
        """What gpusonde had to say of the run: drops, problems, why nothing printed."""
        return [notice.text for notice in self._reader.journal.notices]

    @cached_property
    def messages(self) -> pa.Table:
        labels = dispatch_labels(self._reader)
        batches = (message_table(batch, labels) for batch in self._reader.messages())
        return pa.Table.from_batches(batches, MESSAGE_SCHEMA)

    @cached_property
    def memory(self) -> pa.Table:
        return self._reader.table("memory")

    @cached_property
    def log(self) -> pa.Table:
        return self._reader.table("log")

    def arguments(self, site: str) -> tuple[Array, ...]:
        """One array for each argument of a site such as `blur.comp:14`, in the shader's type.

        Rows are in the order of that site's rows in `messages`. A vector has a column for each
        component.
        """
        sites = self._reader.journal.sites
        require_sites([site], sites)
        named = np.array([each.is_named(site) for each in sites])
        first, *others = (each for each in sites if each.is_named(site))
        if any((each.format, each.arguments) != (first.format, first.arguments) for each in others):
            choices = ", ".join(f"{each.exact_name} ({each.format!r})" for each in (first, *others))
            raise Error(f"{site!r} names different prints; choose one of {choices}")
        parts = [batch.arguments(first, named[batch.site]) for batch in self._reader.messages()]
        if not parts:
            raise Error(f"{self.path} ends before its first message")
        arrays = (np.concatenate(each) for each in zip(*parts, strict=True))
        return tuple(each[:, 0] if each.shape[1] == 1 else each for each in arrays)


def open(path: str | os.PathLike[str]) -> Trace:
    """Opens a trace folder. Warns if the run lost anything, or is unfinished."""
    trace = Trace(Path(path).absolute())
    trace._load(stacklevel=2)
    return trace
