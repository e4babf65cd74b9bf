"""The text that --write-suppressions adds to a file."""

from collections.abc import Sequence

import tomli_w

from gpusonde.analysis.findings.proposals import Proposal
from gpusonde.request.suppressions import TABLE, VERSION

_OPENING = f"""# What gpusonde is to set aside. Say in each reason why it is harmless.
version = {VERSION}
"""


def with_entries(text: str, entries: Sequence[Proposal]) -> str:
    """Returns the file's text, untouched, and then the entries."""
    ending = "\r\n" if "\r\n" in text else "\n"
    added = "" if text.strip() else _OPENING
    if text and not text.endswith("\n"):
        added = f"\n{added}"
    added += "".join(f"\n[[{TABLE}]]\n{tomli_w.dumps(each)}" for each in entries)
    return text + added.replace("\n", ending)
