"""--write-suppressions, for the commands that have it."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

import click

from gpusonde.analysis.record import RunRecord
from gpusonde.errors import Error
from gpusonde.report.console import say
from gpusonde.text import counted

_ANY_ENTRY = {"check": "*", "kernel": "*", "reason": "any"}


def _require_writable(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> Path | None:
    """Before the run, so that a long one is not in vain."""
    if path is None:
        return None
    from gpusonde.report.suppression_file import with_entries
    from gpusonde.request.suppressions import parse_suppressions, read_text

    if path.is_file():
        text = read_text(path)
        parse_suppressions(text, str(path))
        try:
            parse_suppressions(with_entries(text, [_ANY_ENTRY]), str(path))
        except Error as error:
            raise Error(f"cannot add to {path}; write its entries as [[suppress]]") from error
    if path.is_file() or not path.exists():
        try:
            # A file is replaced by a new one, so its folder must take one.
            TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
        except OSError as error:
            raise Error(f"cannot write {path}: {error.strerror}") from error
    return path


write_suppressions_option = click.option(
    "--write-suppressions",
    type=click.Path(path_type=Path, dir_okay=False),
    callback=_require_writable,
    metavar="FILE",
    help="Add an entry to this file for each finding, and for each gap in a shader.",
)


def write_suppressions(path: Path, records: Iterable[RunRecord]) -> None:
    """Adds to the file what it does not suppress yet. Its own text stays as it is."""
    from gpusonde.analysis.findings.entries import Findings
    from gpusonde.analysis.findings.proposals import proposals
    from gpusonde.analysis.findings.suppressing import with_suppressions
    from gpusonde.cli.files import new_file
    from gpusonde.report.suppression_file import with_entries
    from gpusonde.request.suppressions import parse_suppressions, read_text

    text = read_text(path) if path.is_file() else ""
    known, added = parse_suppressions(text, str(path)), 0
    for record in records:
        entries = proposals(Findings(with_suppressions(record, known)))
        text, added = with_entries(text, entries), added + len(entries)
        try:
            known = parse_suppressions(text, str(path))
        except Error as error:
            raise Error(f"cannot add to {path}, since it would not be valid: {error}") from error
    if added or not path.exists():
        mark = BOM_UTF8 if path.is_file() and path.read_bytes().startswith(BOM_UTF8) else b""
        with new_file(path, force=True) as stream:
            stream.write(mark + text.encode(errors="replace"))
    say(f"added {counted(added, 'entry', 'entries')} to {path}; --suppress {path} reads it")
