"""Writes the digests, the dumps or the rounding errors of traces, for `kernels`."""

from collections.abc import Sequence
from functools import partial

from gpusonde.analysis.digest_table import DIGEST_SCHEMA, digest_batches
from gpusonde.analysis.dumps import DUMP_SCHEMA, dump_batches
from gpusonde.analysis.precision_table import PRECISION_SCHEMA, precision_batches
from gpusonde.cli.destination import Destination
from gpusonde.errors import Error
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.report.digests import dump_lines
from gpusonde.report.formats import write_table
from gpusonde.report.launch_list import launch_lines
from gpusonde.report.precision import precision_text
from gpusonde.report.ranks import heading
from gpusonde.report.text_table import terminal_width
from gpusonde.text import utf8
from gpusonde.trace.reader import TraceReader


def write_stored(
    readers: Sequence[TraceReader], wanted: LaunchFilter, destination: Destination, is_dump: bool
) -> None:
    for reader in readers:
        plan = reader.journal.coverage.plan_or_default
        if is_dump and not plan.dumps:
            raise Error(f"{reader.folder} has no dump; repeat the run with --dump and --launch")
        if not plan.digests:
            raise Error(f"{reader.folder} has no digests; repeat the run with --digest")
    schema, read = (DUMP_SCHEMA, dump_batches) if is_dump else (DIGEST_SCHEMA, digest_batches)
    with destination.open() as stream:
        if destination.format != "text":
            parts = [(each.manifest.rank, read(each, wanted)) for each in readers]
            write_table(destination.format, schema, parts, stream)
            return
        for reader in readers:
            if len(readers) > 1:
                stream.write(utf8(heading(reader)))
            if is_dump:
                stream.writelines(dump_lines(read(reader, wanted)))
            else:
                width = terminal_width(stream.fileno())
                stream.writelines(launch_lines(partial(read, reader, wanted), width))


def write_precision(
    readers: Sequence[TraceReader], wanted: LaunchFilter, destination: Destination
) -> None:
    for reader in readers:
        if not reader.journal.coverage.plan_or_default.precision_limit:
            raise Error(
                f"{reader.folder} has no rounding errors; repeat the run with --check precision"
            )
    with destination.open() as stream:
        if destination.format != "text":
            parts = [(each.manifest.rank, precision_batches(each, wanted)) for each in readers]
            write_table(destination.format, PRECISION_SCHEMA, parts, stream)
            return
        width = terminal_width(stream.fileno())
        for reader in readers:
            if len(readers) > 1:
                stream.write(utf8(heading(reader)))
            stream.write(utf8(precision_text(precision_batches(reader, wanted), width)))
