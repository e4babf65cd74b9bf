from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click
import pyarrow as pa

from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.analysis.digest_table import DigestJoin
from gpusonde.analysis.launches.saved import (
    GROUPINGS,
    kept_launches,
    measures_errors,
    sum_launches,
    sums_schema,
    total_sums,
)
from gpusonde.analysis.launches.table import LAUNCH_SCHEMA, launch_table
from gpusonde.cli.bound import require_bindings, write_bound
from gpusonde.cli.destination import Destination, output_options
from gpusonde.cli.parameters import launch_filter_options
from gpusonde.cli.reading import open_traces, progress_bar, say_unmatched_globs, traces_argument
from gpusonde.cli.stored import write_precision, write_stored
from gpusonde.cli.sums import write_sums
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.report.console import say
from gpusonde.report.formats import write_table
from gpusonde.report.kernels import counts_of, sums_text, what_is_missing
from gpusonde.report.launch_list import launch_lines
from gpusonde.report.ranks import heading
from gpusonde.report.text_table import terminal_width
from gpusonde.text import some_of, utf8
from gpusonde.trace.reader import TraceReader


@click.command()
@traces_argument
@click.option(
    "--each",
    is_flag=True,
    help="List the launches, in place of their sums. As text, each has its digests, if it has any.",
)
@click.option(
    "--bindings",
    is_flag=True,
    help="List what each launch bound: its descriptors, and as text its push constants too.",
)
@click.option(
    "--elements",
    is_flag=True,
    help="As --bindings, with the elements of large arrays of descriptors. Best with --launch.",
)
@click.option("--push-constants", is_flag=True, help="List each launch's push constants alone.")
@click.option("--digests", is_flag=True, help="List the digests of run --digest.")
@click.option("--dump", is_flag=True, help="List each value that run --dump has saved.")
@click.option(
    "--precision",
    is_flag=True,
    help="List each launch's rounding error from the precision check, the largest first.",
)
@click.option(
    "--by",
    type=click.Choice(list(GROUPINGS), case_sensitive=False),
    help="What to sum the launches by. [default: kernel]",
)
@launch_filter_options
@output_options
def kernels(
    traces: tuple[Path, ...],
    each: bool,
    bindings: bool,
    elements: bool,
    push_constants: bool,
    digests: bool,
    dump: bool,
    precision: bool,
    by: str | None,
    wanted: LaunchFilter,
    destination: Destination,
) -> None:
    """Show or export how often each kernel ran, and for how long.

    A launch is one dispatch, draw, ray trace or offloaded kernel as it ran. Its time on the
    device is known if the trace is of run --timing. After the precision check, each kernel has its
    largest rounding error, and is ranked by that unless it has a time.

    \b
    Examples:
      gpusonde kernels run.trace
      gpusonde kernels run.trace --each --kernel 'mul_mat*' --launch 100..200
      gpusonde kernels run.trace --bindings --launch 7
      gpusonde kernels run.trace --digests -o digests.parquet
    """
    if each and by:
        raise click.UsageError("--by is for sums, which --each replaces")
    bindings = bindings or elements
    is_bound = bindings or push_constants
    # Bindings are listed by launch, so --each may come with them.
    views = (each and not is_bound, bool(by), bindings, push_constants, precision, digests, dump)
    if sum(views) > 1:
        raise click.UsageError(
            "choose one of --each, --by, --bindings, --push-constants, --precision, --digests "
            "and --dump"
        )
    readers = open_traces(traces)
    if is_bound:
        require_bindings(readers)
        saved = [SavedBindings.filtered(reader, wanted, elements) for reader in readers]
        write_bound(saved, destination, only_pushed=push_constants)
        for own in saved:
            _say_missing(own.reader, wanted, _why_nothing_is_bound(own, wanted))
        return
    if precision:
        write_precision(readers, wanted, destination)
        return
    if digests or dump:
        write_stored(readers, wanted, destination, is_dump=dump)
        return
    view = _LaunchView(readers, wanted)
    passes = 2 if each and destination.format == "text" else 1
    with destination.open() as stream:
        if each:
            with progress_bar(readers, "launches", destination.is_terminal, passes):
                view.write_each(destination.format, stream)
        else:
            view.write_sums(by or "kernel", destination.format, stream)
    view.say_what_is_missing()


class _LaunchView:
    def __init__(self, readers: Sequence[TraceReader], wanted: LaunchFilter) -> None:
        self._readers = readers
        self._wanted = wanted
        # For each trace that was read to its end: its launches, and those that have a time.
        self._counts: dict[TraceReader, tuple[int, int]] = {}

    def _batches(self, reader: TraceReader) -> Iterator[pa.RecordBatch]:
        count = untimed = 0
        for rows in kept_launches(reader, self._wanted):
            batch = launch_table(rows, reader.journal)
            count += len(batch)
            untimed += batch["duration"].null_count
            yield batch
        self._counts[reader] = count, count - untimed

    def write_each(self, format_name: str, stream: BinaryIO) -> None:
        if format_name != "text":
            parts = [(each.manifest.rank, self._batches(each)) for each in self._readers]
            write_table(format_name, LAUNCH_SCHEMA, parts, stream)
            return
        width = terminal_width(stream.fileno())
        for reader in self._readers:
            if len(self._readers) > 1:
                stream.write(utf8(heading(reader)))
            stream.writelines(
                launch_lines(partial(self._joined, reader, DigestJoin(reader)), width)
            )

    def _joined(self, reader: TraceReader, join: DigestJoin) -> Iterator[pa.RecordBatch]:
        return map(join, self._batches(reader))

    def write_sums(self, by: str, format_name: str, stream: BinaryIO) -> None:
        has_errors = measures_errors(self._readers)
        with progress_bar(self._readers, "launches", hidden=False):
            tables = {
                each: sum_launches(each, self._wanted, by, has_errors) for each in self._readers
            }
        self._counts = {reader: counts_of(table) for reader, table in tables.items()}
        add_up = partial(total_sums, by=by, has_errors=has_errors)
        write_sums(format_name, sums_schema(by, has_errors), tables, stream, add_up, sums_text)

    def say_what_is_missing(self) -> None:
        for reader, (count, timed) in self._counts.items():
            text = what_is_missing(count, timed, reader.journal.coverage.plan, bool(self._wanted))
            _say_missing(reader, self._wanted, text)


def _why_nothing_is_bound(saved: SavedBindings, wanted: LaunchFilter) -> str:
    """Empty if something is, or if the trace's other launches bind something."""
    reader = saved.reader
    if not len(saved):
        return what_is_missing(0, 0, reader.journal.coverage.plan, bool(wanted))
    if any(next(reader.batches(table, 1), None) for table in ("bindings", "push_constants")):
        return ""
    return "no launch has a descriptor or a push constant; they are recorded only for Vulkan"


def _say_missing(reader: TraceReader, wanted: LaunchFilter, text: str) -> None:
    """With the names of the kernels, if --kernel fits none."""
    known = reader.journal.kernels.values()
    if known and not any(map(wanted.keeps_kernel, known)):
        text += f"; the kernels are: {some_of(sorted({each.name for each in known}))}"
    elif known:
        say_unmatched_globs(reader, wanted)
    if text:
        say(f"{reader.folder}: {text}")
