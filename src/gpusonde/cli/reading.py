"""What the commands that read share: opening traces, showing progress, and writing the result."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import click
from rich.console import Console
from rich.progress import Progress

from gpusonde.cli.files import new_file
from gpusonde.events.notices import Weight
from gpusonde.report.console import say
from gpusonde.trace.reader import TraceReader

_FORMATS = ("text", "jsonl", "csv", "parquet")
_OTHER_SUFFIXES = {"json": "jsonl", "ndjson": "jsonl", "pq": "parquet"}
_Command = TypeVar("_Command", bound=Callable[..., Any])

traces_argument = click.argument(
    "traces", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="TRACE..."
)


def file_options(required_as: str | None = None) -> Callable[[_Command], _Command]:
    force = click.option("--force", is_flag=True, help="Let -o replace a file.")
    output = click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path, dir_okay=False),
        metavar=required_as,
        required=bool(required_as),
        help="The file to write." if required_as else "Write to this file, not to stdout.",
    )
    return lambda command: output(force(command))


def output_options(command: _Command) -> _Command:
    command = file_options()(command)
    return click.option(
        "--format",
        "format_name",
        type=click.Choice(_FORMATS, case_sensitive=False),
        help="[default: by the suffix of -o, or else text]",
    )(command)


@dataclass(frozen=True)
class Destination:
    format_name: str | None
    path: Path | None
    force: bool

    @property
    def format(self) -> str:
        suffix = self.path.suffix[1:].lower() if self.path else ""
        suffix = _OTHER_SUFFIXES.get(suffix, suffix)
        return self.format_name or (suffix if suffix in _FORMATS else "text")

    @property
    def is_terminal(self) -> bool:
        return not self.path and sys.stdout.isatty()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.path and str(self.path) not in ("-", "/dev/stdout"):
            with new_file(self.path, self.force) as stream:
                yield stream
        elif self.format == "parquet" and self.is_terminal:
            raise click.UsageError("Parquet is not for a terminal; add -o FILE.parquet")
        else:
            # A closed pipe is how `head` ends.
            with (
                suppress(BrokenPipeError),
                os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as stream,
            ):
                yield stream


def open_traces(paths: Sequence[Path]) -> list[TraceReader]:
    """Repeats what each run lost, so that nobody takes a part for the whole."""
    traces = [TraceReader(path) for path in paths]
    if all(each.manifest.rank is not None for each in traces):
        # A shell puts trace.10 before trace.2.
        traces.sort(key=lambda each: each.manifest.rank or 0)
    for trace in traces:
        if not trace.manifest.finished:
            say(f"{trace.folder} is unfinished: its run is still going, or was cut short")
        for notice in trace.journal.notices:
            if notice.weight is Weight.LOSS:
                say(f"{trace.folder}: {notice.text}")
    return traces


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
