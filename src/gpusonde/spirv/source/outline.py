"""The functions and other outermost definitions of a source text in a language with braces."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


class Definition(NamedTuple):
    heading: str  # all that stands between the last definition and the opening brace
    body: str  # from that brace to the closing one, without comments
    body_line: int

    @property
    def lines(self) -> range:
        first = self.body_line - self.heading.lstrip().count("\n")
        return range(first, self.line_at(len(self.body)) + 1)

    def line_at(self, offset: int) -> int:
        """Returns the line of a place in the body."""
        return self.body_line + self.body.count("\n", 0, offset)


def definitions(source: str) -> Iterator[Definition]:
    text = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source)
    depth = start = opening = counted = 0
    line = 1
    for mark in re.finditer("[{};]", text):
        if mark[0] == "{":
            if not depth:
                opening = mark.start()
            depth += 1
        elif not depth:
            start = mark.end()
        elif mark[0] == "}":
            depth -= 1
            if not depth:
                line, counted = line + text.count("\n", counted, opening), opening
                yield Definition(text[start:opening], text[opening : mark.end()], line)
                start = mark.end()
