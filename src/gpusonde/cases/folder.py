"""The files of a case. Their names follow from the manifest's numbers, which names no path."""

import os
import re
import tempfile
from pathlib import Path

from gpusonde.cases.manifest import FORMAT
from gpusonde.errors import Error

MANIFEST = "case.json"
MODULE = "shader.spv"
SOURCE = "shader.comp"
BEFORE, AFTER = "before", "after"
# Of the folder in which a new case is written. A run that is killed may leave one.
DRAFT_PREFIX = ".gpusonde-draft-"
# An editor that sorts the keys moves the format's name past the bindings.
_HEAD_BYTES = 16 << 20
_ARRAY = re.compile(rf"(buffer-\d+|image-\d+-level-\d+)\.({BEFORE}|{AFTER})\.npy")


def array_file(piece: object, moment: str) -> str:
    return f"{piece}.{moment}.npy"


def own_files(folder: Path) -> list[Path]:
    named = (
        each
        for each in folder.iterdir()
        if each.name in (MANIFEST, MODULE, SOURCE) or _ARRAY.fullmatch(each.name)
    )
    return [each for each in named if each.is_symlink() or not each.is_dir()]


def require_usable(folder: Path, force: bool) -> None:
    """Call it before the program starts. It changes nothing."""
    try:
        require_replaceable(folder)
        if folder.exists() and own_files(folder) and not force:
            raise Error(f"{folder} already holds a case; --force (force=True) replaces it")
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise Error(f"cannot write a case to {folder}: {error.strerror}") from error


def require_replaceable(folder: Path) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and _is_case_or_empty(folder)):
        raise Error(f"{folder} exists and is not a case; not even --force replaces it")


def _is_case_or_empty(folder: Path) -> bool:
    """Other files may lie beside a case, and stay. Without one, a shader.comp is the user's."""
    if (folder / MANIFEST).is_file():
        with (folder / MANIFEST).open("rb") as stream:
            return f'"{FORMAT}"'.encode() in stream.read(_HEAD_BYTES)
    return all(each.name.startswith(DRAFT_PREFIX) for each in folder.iterdir())
