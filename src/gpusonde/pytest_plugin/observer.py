"""Opens a capture around each test that asks for one."""

import gc
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from gpusonde.api.observing import capture
from gpusonde.errors import Error
from gpusonde.pytest_plugin import NAME, is_observed
from gpusonde.pytest_plugin.live_trace import LiveTrace
from gpusonde.pytest_plugin.settings import capture_options, marked_checks
from gpusonde.pytest_plugin.verdict import failures, shown_messages


class Observer:
    def __init__(self, config: pytest.Config, items: Sequence[pytest.Item]) -> None:
        self.trace: LiveTrace | None = None
        self._waiting: pytest.Item | None = None
        self._capture = ExitStack()
        self._options: dict[str, Any] = {}
        # Each test reports it, since an error here would bring a worker of xdist down.
        self._failure = ""
        try:
            self._options = capture_options(config.getini("gpusonde_options"))
            # Shaders outlive a test, so a trap that one test needs is on for all.
            for item in items:
                with suppress(Error):
                    for trap in marked_checks(item).fail_on & {"nan", "inf"}:
                        self._options[f"trap_{trap}"] = True
            if not config.getoption("collectonly", False):
                with capture(**self._options):
                    pass
        except (Error, TypeError) as error:
            self._failure = str(error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.trace, self._waiting = None, item if is_observed(item) else None

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        # pytest sets wider scopes up first, and what they do belongs to no single test.
        if fixturedef.scope == "function":
            self._begin()
        return (yield)

    def _begin(self) -> None:
        item, self._waiting = self._waiting, None
        if item is None:
            return
        try:
            if self._failure:
                raise Error(self._failure)
            for trap in marked_checks(item).fail_on & {"nan", "inf"}:
                if not self._options.get(f"trap_{trap}"):
                    raise Error(f"its shaders have no trap; add trap_{trap} to gpusonde_options")
            self.trace = LiveTrace(self._capture.enter_context(capture(**self._options)))
        except Error as error:
            raise pytest.fail.Exception(f"gpusonde: {error}", pytrace=False) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        self._begin()
        if self.trace is None:
            return (yield)
        checks = marked_checks(item)
        # What a fixture holds is no leak: it has yet to be torn down.
        of_fixtures = len(self.trace.allocations) if "leak" in checks.fail_on else 0
        try:
            yield
            if "leak" in checks.fail_on:
                gc.collect()
        finally:
            self._capture.close()
        if found := failures(self.trace.whole, checks, of_fixtures):
            pytest.fail("\n".join(f"gpusonde: {each}" for each in found), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self.trace and report.when != "teardown":
            with suppress(Error):
                report.sections.append(
                    (f"Captured {NAME} {report.when}", shown_messages(self.trace.now()))
                )
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._waiting = None
        self._capture.close()
