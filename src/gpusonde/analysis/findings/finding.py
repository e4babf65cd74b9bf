"""One bug, as every view shows it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from gpusonde.events.hazards import Hazard
from gpusonde.events.sightings import AccessedResource
from gpusonde.events.site_kinds import TOO_LARGE, kind_named
from gpusonde.text import counted

State = Literal["found", "suppressed", "note"]
_MOST_LISTED = 2


@dataclass(frozen=True)
class Occurrence:
    """What one site of a shader reported. Numbers are None where they are not known."""

    check: str
    message: str  # what happened, with its values
    location: str  # such as blur.comp:14, or shader-5e1f09ab#57
    count: int = 1
    file: str = ""
    line: int | None = None
    # The source line, or else the decompiled one, whose place `decompiled` then gives.
    code: str = ""
    decompiled: str = ""
    shader: str = ""
    # Where the message's values were seen.
    kernel: str = ""
    stage: str = ""
    process: int | None = None
    launch: int | None = None
    frame: int | None = None
    invocation: tuple[int, int, int] | None = None
    where: str = ""  # those in words
    resource: AccessedResource | None = None  # the buffer or the image that it accessed there
    hazard: Hazard | None = None  # the two commands, if nothing ordered them
    site: int | None = field(default=None, repr=False, compare=False)

    @property
    def how_often(self) -> str:
        if self.message.startswith(TOO_LARGE):
            return counted(self.count, "pipeline")
        return counted(self.count, kind_named(self.check).counts)


@dataclass(frozen=True)
class Finding(Occurrence):
    """A bug. Its own fields are those of the site where it arises."""

    state: State = "found"
    same_line: tuple[Occurrence, ...] = ()  # the other sites of its line
    consequences: tuple[Occurrence, ...] = ()
    # Sites of `arithmetic` whose operation is shown already, for the NaN or the infinity it made.
    twins: tuple[Occurrence, ...] = ()
    hint: str = ""
    next_command: str = ""
    cut_command: str = ""  # saves its launch as a case, if that is a dispatch
    reason: str = ""  # for which it is suppressed

    @property
    def occurrences(self) -> tuple[Occurrence, ...]:
        return (self, *self.same_line, *self.consequences)

    @property
    def checks(self) -> list[str]:
        """Each check that this bug fails, its own first."""
        return list(dict.fromkeys(each.check for each in (*self.occurrences, *self.twins)))

    @property
    def what_is_shared(self) -> str:
        """With the sites of `same_line`."""
        if self.hazard:
            return "between the same commands"
        return "on the same line" if self.line else "from the same operation"

    @property
    def headline(self) -> str:
        level = "error" if self.state == "found" else self.state
        return f"{self.location}: {level}: {self.message} [{self.check}]"

    @property
    def details(self) -> list[str]:
        """The sentences between its code and its next step."""
        lines = [f"{self.where}; {self.how_often} in all" if self.where else self.how_often]
        if self.hazard:
            lines = [*self.hazard.lines, f"{self.how_often} in all"]
        if self.resource:
            lines.append(str(self.resource))
        lines += _listed(self.what_is_shared, self.same_line, lambda each: each.message)
        if self.hint:
            lines.append(self.hint)
        lines += _listed("it leads to", self.consequences, lambda e: f"{e.location}: {e.message}")
        if self.reason:
            lines.append(f"reason: {self.reason}")
        return lines

    @property
    def commands(self) -> list[str]:
        """Each after the word that says what it is for."""
        given = {"next": self.next_command, "as a test": self.cut_command}
        return [f"{purpose}: {command}" for purpose, command in given.items() if command]

    def __str__(self) -> str:
        lines = [self.headline]
        if self.code:
            number = self.decompiled or self.line
            lines.append(f"    {number} | {self.code}")
        lines += [f"    {each}" for each in self.details]
        lines += [f"    {each}" for each in self.commands]
        return "\n".join(lines)


def _listed(
    lead: str, occurrences: tuple[Occurrence, ...], text_of: Callable[[Occurrence], str]
) -> list[str]:
    lines = [f"{lead}: {text_of(e)} [{e.check}], {_frequency(e)}" for e in occurrences]
    if len(lines) <= _MOST_LISTED + 1:
        return lines
    rest = occurrences[_MOST_LISTED:]
    checks = ", ".join(dict.fromkeys(each.check for each in rest))
    return [*lines[:_MOST_LISTED], f"{lead}: {counted(len(rest), 'more site')} [{checks}]"]


def _frequency(occurrence: Occurrence) -> str:
    return occurrence.how_often if occurrence.hazard else f"in {occurrence.how_often}"
