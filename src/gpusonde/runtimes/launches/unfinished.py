"""Work that has not been seen to end: how much of it to remember, and when to tell of it."""

from typing import TypeVar

SECOND = 1_000_000_000
MOST_NAMED_KERNELS = 20
# A program that polls is taken to go on waiting for this long after each poll.
POLL_GAP = SECOND // 2
_PATIENCE = 5 * SECOND
_PROMPT_REPORTS = 3

_Work = TypeVar("_Work")


def patience(reports: int) -> int:
    """The nanoseconds after which to report slow work, given how many reports came before.

    After a few, a program is taken to be slow, and each next one takes twice as long.
    """
    return _PATIENCE << max(reports + 1 - _PROMPT_REPORTS, 0)


def forget_middle(work: list[_Work], most: int) -> list[_Work]:
    """Removes and returns the second quarter of a list that has grown longer than `most`.

    A program may never wait in a way that can be seen. Its oldest work is where a hang would be,
    and its newest is what messages come from, and what it may yet wait for.
    """
    if len(work) <= most:
        return []
    forgotten = work[most // 4 : most // 2]
    del work[most // 4 : most // 2]
    return forgotten
