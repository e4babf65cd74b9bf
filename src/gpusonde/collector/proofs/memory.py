"""Remembers which planted bugs were found, in one small file for each device and driver.

It is only a cache: whatever cannot be read or written is proved again.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from gpusonde.collector.proofs.target import Target

CACHE_VARIABLE = "GPUSONDE_CACHE"
_PACKAGE = Path(__file__).parents[2]
# The variables of these drivers and compilers change the code that they make.
_TUNING_PREFIXES = (
    *("RADV_", "ACO_", "AMDVLK_", "ANV_", "INTEL_", "NVK_", "NAK_", "__GL_"),
    *("TU_", "IR3_", "PAN_", "NIR_", "LP_", "GALLIVM_"),
)
_MOST_FILES = 100
_MOST_BYTES = 4096


def recall(target: Target) -> dict[str, bool]:
    """Returns, by check, whether its bug was found."""
    with suppress(OSError, ValueError, RecursionError):
        with os.fdopen(os.open(_file(target), os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as file:
            is_own = os.fstat(file.fileno()).st_uid == os.geteuid()
            results = json.loads(file.read(_MOST_BYTES) or b"")
        if is_own and isinstance(results, dict):
            return {check: each for check, each in results.items() if isinstance(each, bool)}
    return {}


def remember(target: Target, results: Mapping[str, bool]) -> None:
    """Of two processes that do so at once, one may lose its results. No reader sees half a file."""
    with suppress(OSError):
        file = _file(target)
        file.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.parent.mkdir(0o700, exist_ok=True)
        draft = file.with_suffix(f".{os.urandom(8).hex()}.proof")
        try:
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w"
            ) as output:
                json.dump({**recall(target), **results}, output)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        by_age = sorted(file.parent.glob("*.proof"), key=lambda each: each.stat().st_mtime)
        for old in by_age[:-_MOST_FILES]:
            old.unlink()


def key_of(target: Target) -> str:
    """Equal for targets of which one proof speaks."""
    environment = target.surroundings.environment
    tuning = sorted(each for each in environment.items() if each[0].startswith(_TUNING_PREFIXES))
    return _hashed((target.identity, int(target.first_sharing), tuning, _own_code()))


def _file(target: Target) -> Path:
    choices = [
        os.environ.get(CACHE_VARIABLE, ""),
        os.environ.get("XDG_CACHE_HOME") and f"{os.environ['XDG_CACHE_HOME']}/gpusonde",
        os.path.expanduser("~/.cache/gpusonde"),  # noqa: PTH111
    ]
    # A relative path is ignored, as the XDG specification says, and so is a ~ with no home.
    folder = next((each for each in choices if each and each.startswith("/")), None)
    if not folder:
        raise FileNotFoundError("this user has no home")
    return Path(folder, "proofs", f"{key_of(target)}.proof")


@cache
def _own_code() -> str:
    """Changes when gpusonde does, even between two commits of one version. It reads no file."""
    return _hashed(sorted(_stamps(str(_PACKAGE))))


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith((".py", ".so")):
                status = entry.stat()
                yield entry.path, status.st_size, status.st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
                yield from _stamps(entry.path)


def _hashed(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
