"""Commands for the user to paste into a shell."""

import re
import shlex
from collections.abc import Sequence

from gpusonde.text import one_line

_NAME = re.compile("[A-Z_][A-Z0-9_]*")


def _quoted(word: str) -> str:
    """A control character must not reach the terminal, so the shell makes it from an escape."""
    if word == one_line(word):
        return shlex.quote(word)
    return "$'{}'".format(one_line(word.replace("\\", "\\\\").replace("'", "\\'")))


def command_line(words: Sequence[str], environment: Sequence[str] = ()) -> str:
    """Returns gpusonde's command with these arguments, after each NAME=VALUE."""
    settings = (each.partition("=") for each in environment)
    # A shell allows no quotes in a name, and a trace may come from anywhere.
    prefix = [f"{name}={_quoted(value)}" for name, _, value in settings if _NAME.fullmatch(name)]
    return " ".join([*prefix, "gpusonde", *map(_quoted, words)])
