"""Tables that name tests by pattern."""

import re


def matches(pattern, test):
    """A pattern is `file::function`, with `*` for any text, and fits every set of parameters."""
    expression = re.escape(pattern).replace(r"\*", ".*") + r"(\[.*\])?"
    return bool(re.fullmatch(expression, test.removeprefix("tests/device/"), re.DOTALL))


def look_up(table, test):
    """The first key that has a pattern for the test's id, or None."""
    return next((key for key, own in table.items() if any(matches(e, test) for e in own)), None)
