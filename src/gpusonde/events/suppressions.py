"""An entry of a suppression file, and what it set aside in one run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from typing import NamedTuple

_WILDCARD = re.compile(r"[*?\\]")
_ESCAPED_OR_BRACKET = re.compile(r"\\([*?\\])|(\[)")


def fits(globs: Sequence[str], texts: Iterable[str]) -> bool:
    """Whether any glob fits any text. Brackets are plain characters, since code is full of them."""
    return any(_pattern(glob).match(text) for text in map(_single_spaced, texts) for glob in globs)


@cache
def _pattern(glob: str) -> re.Pattern[str]:
    return re.compile(translate(_ESCAPED_OR_BRACKET.sub(r"[\1\2]", _single_spaced(glob))))


def literal(text: str) -> str:
    """Returns the glob that fits only this text."""
    return _WILDCARD.sub(r"\\\g<0>", _single_spaced(text))


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


class CodePlace(NamedTuple):
    """One way to name a site: by its source, by its decompiled text, or by its expression."""

    file: str
    line: int
    code: str


@dataclass(frozen=True)
class Suppression:
    """Each field but the first two holds globs, of which one must fit. An empty one fits all."""

    place: str  # of the entry itself, such as `known.toml:12`
    reason: str
    check: tuple[str, ...]
    kernel: tuple[str, ...] = ()
    file: tuple[str, ...] = ()
    line: tuple[int, int] | None = None
    code: tuple[str, ...] = ()
    hazard: tuple[str, ...] = ()  # see `Hazard.signature`
    gap: tuple[str, ...] = ()  # with any, the entry is for gaps and not for findings
    # The code of the only consequences that go with its finding. With None, all do.
    consequences: tuple[str, ...] | None = None
    # For code that other shaders may have too: the ids of those that it was written for, and how
    # many sites they had. Once one is edited, the entry takes that many in its place.
    shader: tuple[str, ...] = ()
    sites: int | None = None

    @property
    def names_a_place(self) -> bool:
        return bool(self.file or self.line or self.code)

    def fits_check(self, check: str) -> bool:
        return fits(self.check, [check])

    def fits_places(self, places: Iterable[CodePlace]) -> bool:
        """`places` is read only as far as needed, since the later ones are slow to make."""
        return not self.names_a_place or any(map(self._fits_place, places))

    def _fits_place(self, place: CodePlace) -> bool:
        if self.file and not fits(self.file, _path_ends(place.file)):
            return False
        if self.line and not self.line[0] <= place.line <= self.line[1]:
            return False
        return not self.code or bool(place.code and fits(self.code, [place.code]))


def _path_ends(path: str) -> list[str]:
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))] if path else []


@dataclass(frozen=True)
class Suppressed:
    """What one entry matched. A trace keeps this, and not the entry, which may quote source."""

    place: str
    reason: str
    sites: tuple[int, ...] = ()  # with those of its findings' consequences
    gaps: tuple[tuple[str, str], ...] = ()  # each as its check and its sentence
    # If it matched nothing: kernels that it does not name, whose findings it would have hidden.
    other_kernels: tuple[str, ...] = ()
    advice: str = ""  # if something else kept it from matching

    @property
    def has_matched(self) -> bool:
        return bool(self.sites or self.gaps)
