"""Under pytest-xdist, fails the session for a replacement that matched nothing in any worker."""

from typing import Any

import pytest

# In the output of each worker that observed a test: the notices of the replacements it never used.
UNMATCHED = "gpusonde_unmatched"


class WorkerReplacements:
    """Lives in the controller, which runs no test itself."""

    def __init__(self) -> None:
        self._by_worker: list[dict[str, str]] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        unmatched = getattr(node, "workeroutput", {}).get(UNMATCHED)
        if unmatched is not None:
            self._by_worker.append(unmatched)

    def _unmatched_in_all(self) -> list[str]:
        first, *others = self._by_worker or [{}]
        return [text for option, text in first.items() if all(option in each for each in others)]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._unmatched_in_all() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for text in self._unmatched_in_all():
            terminalreporter.write_line(f"gpusonde: {text}", red=True)
