"""The checks that a user can ask for."""

from collections.abc import Iterable
from dataclasses import dataclass

from gpusonde.events.site_kinds import FINDING_KINDS, TRAP_KINDS, SiteKind
from gpusonde.text import parse_size

LEAK, DROP, MAX_MEMORY = "leak", "drop", "max_memory"
FINDINGS = (LEAK, DROP, *FINDING_KINDS)
# Every check of shaders, which is what `gpusonde check` runs.
ALL = "all"
# What --fail-on takes.
FINDING_NAMES = (*FINDINGS, ALL)


@dataclass(frozen=True)
class Checks:
    fail_on: frozenset[str] = frozenset()
    max_memory: int | None = None
    allow_incomplete: bool = False

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def names(self) -> list[str]:
        names = [name for name in FINDINGS if name in self.fail_on]
        if self.max_memory is not None:
            names.append(MAX_MEMORY)
        return names

    @property
    def need_memory(self) -> bool:
        return LEAK in self.fail_on or self.max_memory is not None

    @property
    def of_shaders(self) -> list[str]:
        return [name for name in FINDING_KINDS if name in self.fail_on]

    @property
    def traps(self) -> list[SiteKind]:
        """Those that must be on, or a check could not fail."""
        return [kind for name, kind in TRAP_KINDS.items() if name in self.fail_on]


def parse_checks(fail_on: str | Iterable[str], max_memory: str | int | None) -> Checks:
    """As Python callers write them. Raises ValueError."""
    limit = None if max_memory is None else parse_size(str(max_memory))
    return Checks(parse_findings(fail_on), limit)


def split_names(texts: str | Iterable[str]) -> list[str]:
    """Each text has one or more names, separated by commas or spaces."""
    names = []
    for text in [texts] if isinstance(texts, str) else texts:
        names += str(text).lower().replace(",", " ").split() or [""]
    return names


def parse_findings(texts: str | Iterable[str]) -> frozenset[str]:
    names = split_names(texts)
    for name in names:
        if name not in FINDING_NAMES:
            raise ValueError(f"{name!r} is not a finding; choose from {', '.join(FINDING_NAMES)}")
    if ALL in names:
        names += FINDING_KINDS
    return frozenset(names) - {ALL}
