"""Writes what the launches of traces bound, for `kernels`."""

from collections.abc import Sequence
from typing import BinaryIO

from gpusonde.analysis.bindings.by_launch import bound_launches
from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.analysis.bindings.tables import (
    BINDING_SCHEMA,
    PUSH_CONSTANT_SCHEMA,
    binding_batches,
    push_constant_batches,
)
from gpusonde.cli.destination import Destination
from gpusonde.errors import Error
from gpusonde.report.bindings import BindingTexts, binding_lines, why_no_bindings
from gpusonde.report.formats import write_table
from gpusonde.report.ranks import heading
from gpusonde.text import utf8
from gpusonde.trace.reader import TraceReader


def require_bindings(readers: Sequence[TraceReader]) -> None:
    for reader in readers:
        if not reader.has_bindings:
            raise Error(f"{reader.folder} {why_no_bindings(reader)}")


def write_bound(
    traces: Sequence[SavedBindings], destination: Destination, only_pushed: bool
) -> None:
    with destination.open() as stream:
        if destination.format == "text":
            _write_text(traces, only_pushed, stream)
            return
        schema = PUSH_CONSTANT_SCHEMA if only_pushed else BINDING_SCHEMA
        read = push_constant_batches if only_pushed else binding_batches
        parts = [(each.reader.manifest.rank, read(each)) for each in traces]
        write_table(destination.format, schema, parts, stream)


def _write_text(traces: Sequence[SavedBindings], only_pushed: bool, stream: BinaryIO) -> None:
    nothing = "no push constants" if only_pushed else "no descriptors and no push constants"
    for saved in traces:
        if len(traces) > 1:
            stream.write(utf8(heading(saved.reader)))
        texts, launches = BindingTexts(saved), bound_launches(saved)
        if only_pushed:
            launches = (each._replace(descriptors=[]) for each in launches)
        stream.writelines(map(utf8, binding_lines(launches, texts, nothing)))
