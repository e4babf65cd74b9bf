"""Reads a suppression file. Each mistake is reported with its line."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from gpusonde.errors import Error
from gpusonde.events.checks import DROP, LEAK
from gpusonde.events.kernel_labels import ID_PREFIX
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.events.suppressions import Suppression, fits
from gpusonde.request.parsers import parse_span
from gpusonde.text import readable_size, shortened

VERSION = 1
TABLE = "suppress"
MAX_BYTES = 4 << 20
_GLOB_KEYS = ("check", "kernel", "file", "code", "hazard", "gap", "consequences", "shader")
_KEYS = (*_GLOB_KEYS, "line", "sites", "reason")
# A header, or an inline table at the start of its line.
_ENTRY_START = re.compile(rf"""\s*(\[\[\s*["']?{TABLE}["']?\s*\]\]|\{{)""")
_LONG_NUMBER = re.compile(r"[\d_]{640}")
_FOLDER_BACKSLASH = re.compile(r"(\\[*?\\])|\\")
_LONGEST_WORD = 100


class _MistakeError(ValueError):
    def __init__(self, key: str, problem: str, word: str = "") -> None:
        """`key` is empty for a mistake of a whole entry. `word` may be on a line after its key."""
        super().__init__(problem)
        self.key = key
        self.word = word

    def line_in(self, lines: Sequence[str], start: int, end: int) -> int:
        """Returns the number of its line, or else of the first of these."""
        key = re.compile(rf"""(^|[{{,.])\s*\[*["']?{re.escape(self.key)}["']?\s*[=.\]]""")
        own = [n for n in range(start, end) if not lines[n].lstrip().startswith("#")]
        first = next((n for n in own if self.key and key.search(lines[n])), start)
        quoted = re.compile(rf"""["']{re.escape(self.word)}["']""")
        return (
            next((n for n in own if n >= first and self.word and quoted.search(lines[n])), first)
            + 1
        )


def load_suppressions(paths: Iterable[str | Path]) -> tuple[Suppression, ...]:
    """Raises Error for a file that cannot be read, or has a mistake."""
    files = dict.fromkeys(map(with_home, paths))
    return tuple(each for file in files for each in parse_suppressions(read_text(file), str(file)))


def with_home(path: str | Path) -> Path:
    """Expands `~`. A name such as `~known.toml`, which is no user's, stays as it is."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Error(f"{path} is over the limit of {readable_size(MAX_BYTES)} for suppressions")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Error(f"{path}:{line}: this is not UTF-8, as TOML must be; save it so") from error


def parse_suppressions(text: str, name: str) -> list[Suppression]:
    lines = text.split("\n")
    try:
        entries = _entries(msgspec.toml.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        number = line[1] if line else len(text.rstrip().split("\n"))
        raise Error(f"{name}:{number}: this is not TOML: {error}") from error
    except _MistakeError as error:
        raise Error(f"{name}:{error.line_in(lines, 0, len(lines))}: {error}") from error
    except ValueError as error:
        # Python converts no number of very many digits.
        index = next((n for n, each in enumerate(lines) if _LONG_NUMBER.search(each)), 0)
        raise Error(f"{name}:{index + 1}: this number has too many digits") from error
    # The parser keeps no lines. Where entries share a line, they are named by their numbers.
    starts = [index for index, line in enumerate(lines) if _ENTRY_START.match(line)]
    has_lines = len(starts) == len(entries)
    spans = list(pairwise([*starts, len(lines)])) if has_lines else [(0, len(lines))] * len(entries)
    suppressions = []
    for index, (entry, (start, end)) in enumerate(zip(entries, spans, strict=True)):
        place = f"{name}:{start + 1}" if has_lines else f"entry {index + 1} of {name}"
        try:
            suppressions.append(_suppression(entry, place))
        except _MistakeError as error:
            which = "" if has_lines else f"in entry {index + 1}, "
            raise Error(f"{name}:{error.line_in(lines, start, end)}: {which}{error}") from error
    return suppressions


def _entries(document: dict[str, Any]) -> list[dict[str, Any]]:
    version = document.get("version", VERSION)
    if type(version) is not int or version < 1:
        raise _MistakeError("version", f"the version is a whole number, such as {VERSION}")
    if version > VERSION:
        problem = f"this gpusonde reads suppressions up to version {VERSION}, so upgrade it"
        raise _MistakeError("version", problem)
    for key in document:
        if key in _KEYS:
            raise _MistakeError(key, f"{key} is outside any entry; put [[{TABLE}]] above it")
        _require_known(key, (TABLE, "version"), key, "a name at the top of the file")
    entries = document.get(TABLE, [])
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise _MistakeError(TABLE, f"begin each entry with [[{TABLE}]], in double brackets")
    return entries


def _require_known(word: str, known: Sequence[str], key: str, what: str) -> None:
    if word not in known:
        shown = shortened(word, _LONGEST_WORD)
        plain = unicodedata.normalize("NFKC", shown).lower()
        (nearest,) = get_close_matches(plain, known, n=1, cutoff=0)
        problem = f"{shown!r} is not {what}; the nearest is {nearest!r}, of {', '.join(known)}"
        raise _MistakeError(key, problem, word)


def _require_check(glob: str) -> None:
    if glob in (LEAK, DROP):
        raise _MistakeError(
            "check", f"only checks of shaders have entries; leave {glob} out of --fail-on"
        )
    if fits([glob], FINDING_KINDS):
        return
    # The command line takes these two forms.
    if glob == "all":
        raise _MistakeError("check", 'write check = "*" for all checks', glob)
    if "," in glob:
        raise _MistakeError("check", 'write several checks as a list: ["nan", "inf"]', glob)
    _require_known(glob, list(FINDING_KINDS), "check", "a check of shaders")


def _suppression(entry: dict[str, Any], place: str) -> Suppression:
    if "version" in entry:
        raise _MistakeError("version", f"put the version above the first [[{TABLE}]]")
    for key in entry:
        _require_known(key, _KEYS, key, "a key of an entry")
    globs = {key: _globs(key, entry[key]) for key in _GLOB_KEYS if key in entry}
    if "check" not in globs:
        raise _MistakeError("check", 'this entry has no check, such as check = "nan"')
    for glob in globs["check"]:
        _require_check(glob)
    reason = entry.get("reason")
    if not isinstance(reason, str) or not reason.strip():
        raise _MistakeError("reason", 'this entry needs a reason, such as reason = "never read"')
    for key in ("code", "hazard", "consequences", "shader", "sites"):
        if key in entry and "gap" in globs:
            raise _MistakeError(key, f"a gap has no {key}; match it by kernel, file or line")
    if not entry.keys() & {"kernel", "file", "line", "code", "hazard", "gap"}:
        problem = 'this entry has no kernel, file, line, code, hazard or gap; kernel = "*" fits all'
        raise _MistakeError("", problem)
    if "file" in globs:
        globs["file"] = tuple(map(_file_glob, globs["file"]))
    if any(each.startswith("!") for each in globs.get("kernel", ())):
        raise _MistakeError("kernel", "! is for --kernel; here, list the kernels that are meant")
    if "shader" in globs:
        globs["shader"] = tuple(each.removeprefix(ID_PREFIX) for each in globs["shader"])
    line = _lines(entry["line"]) if "line" in entry else None
    return Suppression(place, reason.strip(), line=line, sites=_sites(entry), **globs)


def _sites(entry: dict[str, Any]) -> int | None:
    sites = entry.get("sites")
    if sites is not None and (type(sites) is not int or sites < 1 or "shader" not in entry):
        raise _MistakeError("sites", "sites takes a count such as 1, and goes with shader")
    return sites


def _globs(key: str, value: object) -> tuple[str, ...]:
    values: list[Any] = value if isinstance(value, list) else [value]
    is_text = all(isinstance(each, str) and each.strip() for each in values)
    if not is_text or not (values or key == "consequences"):
        raise _MistakeError(key, f"{key} takes some text in quotes, or a list of texts")
    return tuple(values)


def _file_glob(glob: str) -> str:
    """Takes a path as a shell or Windows writes it. A backslash before a wildcard is an escape."""
    if re.search(r":\d+$", glob):
        raise _MistakeError("file", "give the line a key of its own, as in line = 14")
    return _FOLDER_BACKSLASH.sub(lambda match: match[1] or "/", glob).removeprefix("./") or glob


def _lines(value: object) -> tuple[int, int]:
    try:
        return parse_span(str(value))
    except ValueError as error:
        problem = 'line takes a number such as 14, or a range such as "10..20", counting from 1'
        raise _MistakeError("line", problem) from error
