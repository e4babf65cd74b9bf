"""Where a reading command writes its result, and in what format."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import click

from gpusonde.cli.bundles import Decorator, bundled, stacked
from gpusonde.cli.files import new_file
from gpusonde.errors import Error
from gpusonde.report.output import cause_text

_FORMATS = ("text", "jsonl", "csv", "parquet")
_OTHER_SUFFIXES = {"json": "jsonl", "ndjson": "jsonl", "pq": "parquet"}

force_option = click.option("--force", is_flag=True, help="Let -o replace a file.")


def file_options(required_as: str | None = None) -> Decorator:
    """The command gets a `destination`."""
    output = click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path, dir_okay=False),
        metavar=required_as,
        required=bool(required_as),
        help="The file to write." if required_as else "Write to this file, not to stdout.",
    )
    return stacked(output, force_option, bundled("destination", Destination))


@dataclass(frozen=True)
class Destination:
    output: Path | None = None
    force: bool = False
    format_name: str | None = None

    @property
    def format(self) -> str:
        return self.format_among(_FORMATS)

    def format_among(self, formats: Sequence[str]) -> str:
        suffix = self.output.suffix[1:].lower() if self.output else ""
        suffix = _OTHER_SUFFIXES.get(suffix, suffix)
        return self.format_name or (suffix if suffix in formats else "text")

    @property
    def is_terminal(self) -> bool:
        return not self.output and sys.stdout.isatty()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.output and str(self.output) not in ("-", "/dev/stdout"):
            with new_file(self.output, self.force) as stream:
                yield stream
        elif self.format == "parquet" and self.is_terminal:
            raise click.UsageError("Parquet is not for a terminal; add -o FILE.parquet")
        else:
            try:
                with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as stream:
                    yield stream
            except BrokenPipeError:
                pass  # That is how `head` ends.
            except OSError as error:
                raise Error(f"could not write all of the output: {cause_text(error)}") from error


def format_option(formats: Sequence[str]) -> Decorator:
    return click.option(
        "--format",
        "format_name",
        type=click.Choice(formats, case_sensitive=False),
        help="[default: by the suffix of -o, or else text]",
    )


output_options = stacked(format_option(_FORMATS), file_options())
