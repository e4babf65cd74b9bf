"""A trace's folder and its manifest."""

import json
import math
import os
import stat
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

from gpusonde.errors import Error
from gpusonde.text import readable_size
from gpusonde.trace.masking import masked_command, program_name
from gpusonde.trace.permissions import Permissions, create_file, permissions_of, strictest

FORMAT = "gpusonde-trace"
VERSION = 1
MANIFEST = "manifest.json"
MANIFEST_DRAFT = f"{MANIFEST}.new"
JOURNAL = "journal.jsonl"
MODULES = "shaders"
# The first release had none of these.
LATER_TABLES = (
    *("launches", "digests", "dump", "bindings", "array_elements", "push_constants", "precision"),
)
TABLE_FILES = {name: f"{name}.arrows" for name in ("messages", "memory", "log", *LATER_TABLES)}
_MAX_MANIFEST_BYTES = 8 << 20


@dataclass
class Manifest:
    command: list[str]
    finished: bool = False
    status: int | None = None
    rank: int | None = None
    # Each file's size and CRC-32, once the run has finished.
    files: dict[str, tuple[int, int]] = field(default_factory=dict)
    # False if something was masked or left out, so that the command would not run as it did.
    is_command_whole: bool = True

    def __post_init__(self) -> None:
        """Masks what is about to be saved, and what an earlier release saved."""
        self._shorten_command(masked_command(self.command))

    def keep_only_program_name(self) -> None:
        self._shorten_command([program_name(self.command)])

    def _shorten_command(self, command: list[str]) -> None:
        self.is_command_whole &= command == self.command
        self.command = command

    def text(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1) + "\n"

    def replace_in(self, folder: Path) -> None:
        """In one step, so that a kill leaves the old manifest or the new one."""
        permissions = permissions_of(folder / MANIFEST) or permissions_of(folder / JOURNAL)
        with create_file(folder / MANIFEST_DRAFT, permissions) as draft:
            draft.write(self.text().encode())
        (folder / MANIFEST_DRAFT).replace(folder / MANIFEST)


class TraceFolder:
    """Creates a trace's files, with the permissions of those of the trace that it replaces."""

    def __init__(self, path: Path) -> None:
        self.path = path
        parts = [path / name for name in (MANIFEST, JOURNAL, *TABLE_FILES.values())]
        self._earlier: dict[Path, Permissions] = {}
        for part in (*parts, *(path / MODULES).glob("*.spv")):
            if permissions := permissions_of(part):
                self._earlier[part] = permissions
        self._for_new_files = strictest(list(self._earlier.values()))

    def create(self, name: str) -> BinaryIO:
        """One that the earlier trace did not have gets the strictest of that trace's."""
        permissions = self._earlier.get(self.path / name, self._for_new_files)
        return create_file(self.path / name, permissions)


def damaged(folder: Path, detail: str) -> Error:
    return Error(f"{folder} is a damaged trace: {detail}; copy it again, or repeat the run")


def open_part(folder: Path, name: str, limit: float = math.inf) -> BinaryIO:
    """A pipe or a device in a file's place could be waited for, or read, for ever."""
    facts = (folder / name).stat()
    if not stat.S_ISREG(facts.st_mode):
        raise damaged(folder, f"{name} is not a plain file")
    if facts.st_size > limit:
        raise damaged(folder, f"{name} is over the limit of {readable_size(int(limit))}")
    return (folder / name).open("rb")


def trace_having(path: Path) -> Path | None:
    """The trace that this file is a part of, or would become a part of."""
    # Before Python 3.13, `resolve` fails on a loop of links.
    path = Path(os.path.realpath(path))
    if path.parent.name == MODULES and path.suffix == ".spv":
        folder = path.parent.parent
    elif path.name in (MANIFEST, JOURNAL, *TABLE_FILES.values()):
        folder = path.parent
    else:
        return None
    return folder if (folder / TABLE_FILES["messages"]).exists() else None


def read_manifest(folder: Path) -> Manifest:
    import msgspec

    if not os.path.exists(folder):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise Error(f"{folder} does not exist; make a trace with gpusonde run -o")
    foreign = Error(f"{folder} is not a gpusonde trace; name a folder made by gpusonde run -o")
    try:
        with open_part(folder, MANIFEST) as stream:
            fields = json.loads(stream.read(_MAX_MANIFEST_BYTES))
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError) as error:
        if (folder / TABLE_FILES["messages"]).exists():
            raise damaged(folder, f"its {MANIFEST} is missing or unreadable") from error
        raise foreign from error
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise foreign
    try:
        if fields["version"] > VERSION:
            raise Error(
                f"{folder} is a newer trace, of format version {fields['version']}; "
                f"this gpusonde reads up to version {VERSION}, so upgrade it"
            )
        if not fields.keys() >= {"finished", "files"}:
            raise KeyError
        return msgspec.convert(fields, Manifest)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"its {MANIFEST} lacks a field or has a wrong one") from error
