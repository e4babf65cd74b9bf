"""SARIF's messages, in which braces are placeholders and `[text](1)` is a link."""

import re

_LINK_SYNTAX = re.compile(r"[\\\[\]]")


def escaped(text: str) -> str:
    """Returns the text as a part of a message that a viewer shows unchanged.

    Brackets are escaped even where they make no link, since a link may follow them.
    """
    return _LINK_SYNTAX.sub(r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")


def link(text: str, location_id: int) -> str:
    return f"[{escaped(text)}]({location_id})"


def message(text: str) -> dict[str, str]:
    return {"text": escaped(text)}
