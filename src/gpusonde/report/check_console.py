"""The live view of `gpusonde check`. It keeps quiet while the program runs, unless that hangs."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from gpusonde.events.notices import Notice
from gpusonde.events.origins import ShaderInfo
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import LOOPS
from gpusonde.report.console import begin_line, say
from gpusonde.report.output import STDERR, Output
from gpusonde.text import counted

if TYPE_CHECKING:
    from gpusonde.events.messages import Messages

_FIRST_PAUSE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 30


class CheckConsole(Sink):
    def __init__(self, quiet: bool) -> None:
        self.prints = 0
        self._shows_progress = Output(STDERR).is_terminal and not quiet
        self._shaders: set[str] = set()
        self._fired: set[int] = set()
        self._compiling = ""
        self._pause = _FIRST_PAUSE_SECONDS
        self._due = time.monotonic() + self._pause

    def shader(self, shader: ShaderInfo) -> None:
        self._shaders.add(shader.id)

    def messages(self, batch: Messages) -> None:
        for number, rows in batch.by_site():
            site = batch.sites[number]
            if not site.kind.finding:
                self.prints += len(batch.site[rows])
            elif number not in self._fired:
                self._fired.add(number)
                if site.kind == LOOPS:
                    # The run may never get to its end.
                    (line,) = batch.select(rows).select(slice(1)).each_line(prefix=True)
                    _interrupt(line.decode(errors="replace"))

    def notice(self, notice: Notice) -> None:
        if notice.code.is_urgent:
            _interrupt(notice.text)

    def progress(self, text: str) -> None:
        self._compiling = text

    def tick(self, launches: int) -> None:
        """Each line of progress is whole, since the program writes to the same terminal."""
        if not self._shows_progress or time.monotonic() < self._due:
            return
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._due = time.monotonic() + self._pause
        text = f"checking: {counted(len(self._shaders), 'shader')}, {counted(launches, 'launch')}"
        if self._fired:
            text += f", reports from {counted(len(self._fired), 'site')}"
        _interrupt(f"{text} so far; {self._compiling}" if self._compiling else f"{text} so far")
        self._compiling = ""


def _interrupt(text: str) -> None:
    begin_line()
    say(text)
