"""What became of each test. Each line is appended at once, so the journal outlives a kill."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
LEFT_OUT, CUT_OFF, NOT_REACHED = "left out", "cut off", "not reached"
OUTCOMES = (PASSED, FAILED, CUT_OFF, NOT_REACHED, SKIPPED, LEFT_OUT)


@dataclass(frozen=True)
class Entry:
    test: str
    outcome: str
    detail: str = ""
    seconds: float = 0


def append(path: Path, *entries: Entry) -> None:
    with path.open("a") as file:
        file.write("".join(json.dumps(vars(each)) + "\n" for each in entries))


def read(path: Path) -> list[Entry]:
    """Each test's last entry, in the planned order. A failure is final."""
    latest: dict[str, Entry] = {}
    # What follows the last newline is nothing, or a line that a kill has cut.
    for line in path.read_text().split("\n")[:-1] if path.exists() else []:
        entry = Entry(**json.loads(line))
        if latest.setdefault(entry.test, entry).outcome != FAILED:
            latest[entry.test] = entry
    return list(latest.values())


def totals(entries: list[Entry]) -> dict[str, int]:
    counts = Counter(each.outcome for each in entries)
    return {outcome: counts[outcome] for outcome in OUTCOMES}
