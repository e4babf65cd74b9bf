from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.memory.blocks import BLOCK_SCHEMA, all_blocks
from gpusonde.analysis.memory.census import MemoryFilter, live_at
from gpusonde.analysis.memory.device import DeviceMemory, take_census
from gpusonde.analysis.memory.moments import Moment, When, find_moment, no_such_moment, parse_when
from gpusonde.analysis.memory.resources import RESOURCE_SCHEMA, all_resources
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.cli import parameters
from gpusonde.cli.destination import Destination, output_options
from gpusonde.cli.reading import judge_traces, open_traces, traces_argument
from gpusonde.events import codes
from gpusonde.events.checks import Checks
from gpusonde.events.origins import LOCALITIES, Detail
from gpusonde.report.console import say
from gpusonde.report.formats import write_table
from gpusonde.report.memory import LACKS_RESOURCES, MemoryReport
from gpusonde.report.ranks import TOTAL_HEADING, heading
from gpusonde.report.totals import sums_text
from gpusonde.text import utf8


@click.command()
@traces_argument
@click.option(
    "--type",
    "locality",
    type=click.Choice(LOCALITIES, case_sensitive=False),
    help="List only memory of this kind.",
)
@click.option("--text", default="", help="List only what has this text in a name or a call stack.")
@click.option(
    "--top", type=click.IntRange(1), default=10, show_default=True, help="Entries in each list."
)
@click.option(
    "--frames",
    type=click.IntRange(0),
    help="Show this many of each call stack's innermost frames, wrappers too. Without it, each "
    "entry has the program's own that tell it from the others.",
)
@click.option(
    "--at",
    "when",
    metavar="MOMENT",
    callback=parameters.parsed_by(parse_when),
    help="List what was live then: 1.5s, 250ms, frame=12, submit=40 or launch=300.",
)
@click.option(
    "--resources",
    is_flag=True,
    help="Export a row for each buffer and image, and not for each allocation.",
)
@parameters.check_options
@output_options
def memory(
    traces: tuple[Path, ...],
    locality: str | None,
    text: str,
    top: int,
    frames: int | None,
    when: When | None,
    resources: bool,
    checks: Checks,
    destination: Destination,
) -> int:
    """Show what held the device memory in saved traces, what leaked, and what grows.

    Formats other than text give a row for each allocation, or with --resources for each resource.

    \b
    Example:
      gpusonde memory run.trace --text weights
    """
    if others := checks.of_shaders:
        raise click.UsageError(f"--fail-on {min(others)} is for gpusonde run and gpusonde messages")
    runs = [SavedRun(reader) for reader in open_traces(traces)]
    kept = MemoryFilter(locality, text)
    views = [_MemoryView(run, kept, _moments(run, when)) for run in runs]
    for run in runs:
        if not run.accounts and not checks.need_memory:
            say(f"{run.reader.folder}: {codes.NO_MEMORY_EVENTS().text}")
    with destination.open() as stream:
        if destination.format == "text":
            texts = [each for view in views for each in view.texts(top, frames, len(runs) > 1)]
            if len(runs) > 1:
                texts.append(TOTAL_HEADING + sums_text([e for run in runs for e in run.accounts]))
            stream.write(utf8("\n".join(texts)))
        else:
            schema = RESOURCE_SCHEMA if resources else BLOCK_SCHEMA
            parts = [(e.run.reader.manifest.rank, e.batches(schema, resources)) for e in views]
            write_table(destination.format, schema, parts, stream)
    return judge_traces(runs, checks)


def _moments(run: SavedRun, when: When | None) -> dict[int, Moment] | None:
    """By process. One that has no such frame or launch is left out."""
    if when is None:
        return None
    processes = {account.device.process for account in run.accounts}
    found = {each: find_moment(run.survey, when, each, run.start_ns) for each in processes}
    if processes and not any(found.values()):
        raise no_such_moment(run.survey, when)
    return {process: moment for process, moment in found.items() if moment}


@dataclass(frozen=True)
class _MemoryView:
    run: SavedRun
    kept: MemoryFilter
    moments: dict[int, Moment] | None

    def texts(self, top: int, frames: int | None, is_one_of_many: bool) -> Iterator[str]:
        run, moments = self.run, self.moments or {}
        census = take_census(run.survey, self.kept, tuple(e.position for e in moments.values()))
        for account in run.accounts:
            moment = moments.get(account.device.process)
            if moment or self.moments is None:
                memory = DeviceMemory(account, run.survey, census, self.kept, top)
                report = MemoryReport(memory, run.start_ns, top, frames, bool(self.kept))
                yield (heading(run.reader) if is_one_of_many else "") + report.text(moment)

    def batches(self, schema: pa.Schema, of_resources: bool) -> Iterator[pa.RecordBatch]:
        run = self.run
        if any(each.device.detail is Detail.TOTALS for each in run.accounts):
            say(f"{run.reader.folder} has a source that gives totals, not single allocations")
        if of_resources and any(each.device.lacks_resources for each in run.accounts):
            say(f"{run.reader.folder}: {LACKS_RESOURCES}")
        for table in (all_resources if of_resources else all_blocks)(run.survey):
            table = self.kept.apply(table, run.journal)
            if self.moments is None:
                yield from table.select(schema.names).to_batches()
            for process, moment in (self.moments or {}).items():
                live = live_at(table.filter(pc.field("process") == process), moment.position)
                yield from live.select(schema.names).to_batches()
