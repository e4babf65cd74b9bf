"""Opens the traces that a command names, and shows how far it has read them."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from gpusonde.analysis.saved_run import SavedRun
from gpusonde.cli.judging import judge
from gpusonde.events.checks import Checks
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.notices import Weight
from gpusonde.report.console import say
from gpusonde.report.verdicts import distinct_texts
from gpusonde.text import some_of
from gpusonde.trace.reader import TraceReader

traces_argument = click.argument(
    "traces", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="TRACE..."
)


def read_traces(paths: Sequence[Path]) -> list[TraceReader]:
    traces = [TraceReader(path) for path in paths]
    if all(each.manifest.rank is not None for each in traces):
        # A shell puts trace.10 before trace.2.
        traces.sort(key=lambda each: each.manifest.rank or 0)
    return traces


def open_traces(paths: Sequence[Path]) -> list[TraceReader]:
    """Repeats what each run lost or missed, so that nobody takes a part for the whole."""
    traces = read_traces(paths)
    for trace in traces:
        missing = (e for e in trace.notices if e.weight is Weight.LOSS or e.code.misses)
        for text in distinct_texts(missing):
            say(f"{trace.folder}: {text}")
    return traces


def say_unmatched_globs(trace: TraceReader, wanted: LaunchFilter) -> None:
    kernels = trace.journal.kernels.values()
    for glob in wanted.unmatched(kernels):
        known = some_of(sorted({each.name for each in kernels})) or "none"
        say(f"{trace.folder}: --kernel names no kernel with {glob}; the kernels are: {known}")


def judge_traces(runs: Sequence[SavedRun], checks: Checks) -> int:
    """Says each one's verdicts, and returns the exit status."""
    if not checks:
        return 0
    return judge([(f"{run.reader.folder}: ", run.record) for run in runs], checks)


@contextmanager
def progress_bar(
    traces: Sequence[TraceReader], table: str, hidden: bool, passes: int = 1
) -> Iterator[None]:
    """Hide it where the result itself is scrolling by."""
    with Progress(
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=hidden or not sys.stderr.isatty(),
    ) as progress:
        task = progress.add_task(
            "reading", total=passes * sum(each.table_bytes(table) for each in traces)
        )
        for trace in traces:
            trace.on_progress[table] = partial(progress.advance, task)
        yield
