"""The files of a case. Their names follow from the manifest's numbers, which names no path."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from gpusonde.errors import Error

MANIFEST = "case.json"
MODULE = "shader.spv"
SOURCE = "shader.comp"
BEFORE, AFTER = "before", "after"
# The manifest is written last, under this name, so that a case is there whole or not at all.
MANIFEST_DRAFT = ".case.json"
_ARRAY = re.compile(rf"(buffer-\d+|image-\d+-level-\d+)\.({BEFORE}|{AFTER})\.npy")


def array_file(piece: object, moment: str) -> str:
    return f"{piece}.{moment}.npy"


def own_files(folder: Path) -> list[Path]:
    fixed = (MANIFEST, MANIFEST_DRAFT, MODULE, SOURCE)
    return [each for each in folder.iterdir() if each.name in fixed or _ARRAY.fullmatch(each.name)]


def require_usable(folder: Path, force: bool) -> None:
    """Call it before the program starts. It changes nothing."""
    try:
        if folder.exists() and not (folder.is_dir() and _holds_only_a_case(folder)):
            raise Error(f"{folder} exists and is not a case; not even --force replaces it")
        if folder.exists() and own_files(folder) and not force:
            raise Error(f"{folder} already holds a case; --force (force=True) replaces it")
        made = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        trial = folder / MANIFEST_DRAFT
        trial.touch()
        trial.unlink()
        if made:
            shutil.rmtree(made[-1])
    except OSError as error:
        raise Error(f"cannot write a case to {folder}: {error.strerror}") from error


def _holds_only_a_case(folder: Path) -> bool:
    """Other files may lie beside a case, and stay. Without one, a shader.comp is the user's."""
    with suppress(OSError), (folder / MANIFEST).open("rb") as stream:
        return b"gpusonde case" in stream.read(4096)
    return not any(folder.iterdir())
