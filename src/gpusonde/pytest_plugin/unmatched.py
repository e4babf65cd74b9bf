"""Fails the session for a replacement or a filter that matched nothing in any test."""

from collections import defaultdict
from typing import Any

import pytest

# By a kind of option, and then by the option: what to say of it.
Unmatched = dict[str, dict[str, str]]
_WORKER_OUTPUT = "gpusonde_unmatched"


class UnmatchedOptions:
    """Under pytest-xdist each worker tells the controller, since another may have had a match."""

    def __init__(self) -> None:
        # What this process's observer found. It has a kind only if some test could have matched it.
        self.own: Unmatched = {}
        self._of_workers: list[Unmatched] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._of_workers.append(getattr(node, "workeroutput", {}).get(_WORKER_OUTPUT, {}))

    def _texts(self) -> list[str]:
        by_kind = defaultdict(list)
        for unmatched in (self.own, *self._of_workers):
            for kind, texts in unmatched.items():
                by_kind[kind].append(texts)
        return [
            text
            for first, *others in by_kind.values()
            for option, text in first.items()
            if all(option in each for each in others)
        ]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output[_WORKER_OUTPUT] = self.own
        elif self._texts() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for text in self._texts():
            terminalreporter.write_line(f"gpusonde: {text}", red=True)


UNMATCHED_KEY = pytest.StashKey[UnmatchedOptions]()
