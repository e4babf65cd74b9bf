from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import click
import pyarrow as pa

from gpusonde.analysis.launches.from_log import LogNarrower
from gpusonde.analysis.queries import filter_log
from gpusonde.analysis.waste import find_waste
from gpusonde.analysis.work import WORK_SCHEMA, total_work, work_table
from gpusonde.cli import parameters
from gpusonde.cli.destination import Destination, output_options
from gpusonde.cli.reading import open_traces, progress_bar, traces_argument
from gpusonde.cli.sums import write_sums
from gpusonde.events.arrow import joined
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log import LOG_SCHEMA, log_lines
from gpusonde.events.log_filter import EVERYTHING, MAX_LEVEL, LogFilter
from gpusonde.report.console import say
from gpusonde.report.formats import write_table
from gpusonde.report.log import timed_lines
from gpusonde.report.ranks import heading
from gpusonde.report.waste import waste_lines
from gpusonde.report.work import work_text
from gpusonde.request.table import OPTIONS
from gpusonde.text import utf8
from gpusonde.trace.reader import TraceReader


@click.command()
@traces_argument
@click.option(
    "--type",
    "types",
    cls=parameters.TableOption,
    row=OPTIONS["log"],
    default=[str(MAX_LEVEL)],
    help="Keep these types and levels, written as for run --log. [default: all that was saved]",
)
@click.option("--text", default="", help="Keep events that contain this text.")
@parameters.kernel_option
@parameters.frame_option
@parameters.as_launch_filter
@click.option("--times", is_flag=True, help="Begin each line with its UTC time and its thread.")
@click.option(
    "--summary",
    is_flag=True,
    help="Sum kernels and transfers by source line, and point out repeated work.",
)
@output_options
def log(
    traces: tuple[Path, ...],
    types: LogFilter,
    text: str,
    wanted: LaunchFilter,
    times: bool,
    summary: bool,
    destination: Destination,
) -> None:
    """Show, summarise or export the runtime log in saved traces.

    \b
    Example:
      gpusonde log run.trace --type Kernel,Sync --times
    """
    readers = open_traces(traces)
    view = _LogView(readers, types, text, wanted)
    with destination.open() as stream, progress_bar(readers, "log", destination.is_terminal):
        if summary:
            view.write_summary(destination.format, stream)
        else:
            view.write_events(destination.format, times, stream)
    if not view.shown:
        say("no event passes the filters; a trace has level 1 of each type, or what --log chose")


@dataclass
class _LogView:
    readers: Sequence[TraceReader]
    types: LogFilter
    text: str
    launches: LaunchFilter
    shown: int = 0

    def _batches(self, reader: TraceReader) -> Iterator[pa.RecordBatch]:
        narrower = LogNarrower(self.launches, reader.journal.kernels)
        for batch in reader.batches("log"):
            kept = filter_log(narrower.narrow(batch), self.types, self.text)
            self.shown += len(kept)
            yield kept
        if self.launches.frames and not narrower.presents.total():
            say(f"{reader.folder}: the saved log has no present, so all of it counts as frame 1")

    def write_events(self, format_name: str, times: bool, stream: BinaryIO) -> None:
        if format_name != "text":
            parts = [(each.manifest.rank, self._batches(each)) for each in self.readers]
            write_table(format_name, LOG_SCHEMA, parts, stream)
            return
        has_ranks = any(each.manifest.rank is not None for each in self.readers)
        for reader in self.readers:
            if has_ranks and len(self.readers) > 1:
                stream.write(utf8(heading(reader)))
            lines = map(timed_lines if times else log_lines, self._batches(reader))
            stream.writelines(map(joined, lines))

    def write_summary(self, format_name: str, stream: BinaryIO) -> None:
        tables = {each: work_table(self._batches(each), each.journal) for each in self.readers}
        write_sums(format_name, WORK_SCHEMA, tables, stream, total_work, work_text, self._waste)

    def _waste(self, reader: TraceReader) -> str:
        # Waste is of the whole run, so it would contradict a table that is filtered.
        if self.text or self.launches or self.types != EVERYTHING:
            return ""
        text = "".join(f"  {line}\n" for line in waste_lines(find_waste(reader)))
        return f"\nRepeated work\n{text}" if text else ""
