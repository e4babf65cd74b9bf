"""A trace's folder and its manifest."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gpusonde.errors import Error

FORMAT = "gpusonde-trace"
VERSION = 1
MANIFEST = "manifest.json"
JOURNAL = "journal.jsonl"
TABLE_FILES = {name: f"{name}.arrows" for name in ("messages", "memory", "log")}
_MAX_MANIFEST_BYTES = 8 << 20


@dataclass
class Manifest:
    command: list[str]
    finished: bool = False
    status: int | None = None
    # Each file's size and CRC-32, once the run has finished.
    files: dict[str, list[int]] = field(default_factory=dict)

    def text(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1) + "\n"

    def replace_in(self, folder: Path) -> None:
        """In one step, so that a kill leaves the old manifest or the new one."""
        draft = folder / f"{MANIFEST}.new"
        draft.write_text(self.text())
        draft.replace(folder / MANIFEST)


def damaged(folder: Path, detail: str) -> Error:
    return Error(f"{folder} is a damaged trace: {detail}; copy it again, or repeat the run")


def read_manifest(folder: Path) -> Manifest:
    if not folder.exists():
        raise Error(f"{folder} does not exist; make a trace with gpusonde run -o")
    foreign = Error(f"{folder} is not a gpusonde trace; name a folder made by gpusonde run -o")
    try:
        with (folder / MANIFEST).open("rb") as stream:
            fields = json.loads(stream.read(_MAX_MANIFEST_BYTES))
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError) as error:
        if (folder / JOURNAL).exists():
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
        files = {name: [int(size), int(crc)] for name, (size, crc) in fields["files"].items()}
        return Manifest(list(fields["command"]), fields["finished"], fields["status"], files)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"its {MANIFEST} lacks a field or has a wrong one") from error


def claim_folder(folder: Path, manifest: Manifest, force: bool) -> bool:
    """Checks, before the program starts, that a trace can go here. True if one must be replaced."""
    try:
        if (folder / JOURNAL).exists() or _is_trace(folder):
            if not force:
                raise Error(f"{folder} already holds a trace; add --force to replace it")
            if not os.access(folder, os.W_OK):
                raise Error(f"cannot write a trace to {folder}: Permission denied")
            return True
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise Error(f"{folder} exists and is not a trace; not even --force replaces it")
        folder.mkdir(parents=True, exist_ok=True)
        # Exclusive, since the ranks of a job may all have been given one name.
        with (folder / MANIFEST).open("x") as stream:
            stream.write(manifest.text())
    except OSError as error:
        raise Error(f"cannot write a trace to {folder}: {error.strerror}") from error
    return False


def _is_trace(folder: Path) -> bool:
    manifest = folder / MANIFEST
    return manifest.is_file() and FORMAT.encode() in manifest.read_bytes()
