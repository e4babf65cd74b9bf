"""Opens a capture around each test that asks for one."""

import gc
import warnings
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import astuple
from typing import Any

import pytest

from gpusonde.analysis.findings.finding import Finding
from gpusonde.analysis.replacements import failed_replacements
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.api.observing import capture, capture_without_warning_of, claim_between_captures
from gpusonde.api.traces import Trace
from gpusonde.collector.remote.client import Claim
from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.checks import LEAK, Checks
from gpusonde.events.notices import Notice
from gpusonde.pytest_plugin import FOLLOWED, NAME, SUPPRESSION_USE, is_observed
from gpusonde.pytest_plugin.coverage import checks_that_apply, coverage_lines, has_kept_launch
from gpusonde.pytest_plugin.live_trace import LiveTrace
from gpusonde.pytest_plugin.settings import (
    capture_options,
    marked_checks,
    marked_suppressions,
    option_line,
    own_checks,
    with_traps,
)
from gpusonde.pytest_plugin.shown import captured_text
from gpusonde.pytest_plugin.suppressing import SuppressionUses
from gpusonde.pytest_plugin.unmatched import UNMATCHED_KEY
from gpusonde.pytest_plugin.verdict import failing_findings, other_failures
from gpusonde.report.findings import findings_text
from gpusonde.request.reading import chosen_traps, read_keywords

# A trap, a watch, a replacement or a filter may be there for another test.
_OF_OTHER_TESTS = (
    codes.NOTHING_TO_INSPECT,
    codes.REPLACEMENT_UNMATCHED,
    codes.KERNEL_UNMATCHED,
    codes.NO_LAUNCH_KEPT,
)


def _note_unmatched(config: pytest.Config, field: str, notices: list[Notice]) -> None:
    """`field` is that of the notices which names the option."""
    texts = {each.fields.get(field, each.text): each.text for each in notices}
    config.stash[UNMATCHED_KEY].own[field] = texts


def _note_filter(config: pytest.Config, trace: Trace) -> None:
    """One launch that passes the filter, in any test, settles it for the session."""
    reader, unmatched = trace._reader, config.stash[UNMATCHED_KEY].own
    if not reader.journal.coverage.has_launched or unmatched.get("filter") == {}:
        return
    notice = next((each for each in reader.notices if each.code == codes.NO_LAUNCH_KEPT), None)
    unmatched["filter"] = {"all": f"in every test, {notice.text}"} if notice else {}


class Observer:
    def __init__(self, config: pytest.Config, items: Sequence[pytest.Item]) -> None:
        self.trace: LiveTrace | None = None
        self._waiting: pytest.Item | None = None
        self._capture = ExitStack()
        # What a fixture holds is no leak, since it has yet to be torn down.
        self._fixture_rows: list[slice] = []
        self._in_checked_body = False
        self._options: Any = {}
        self._has_observed = False
        self._failing_findings: list[Finding] = []
        self._suppression_uses = SuppressionUses()
        # Each test reports it, since an error here would bring a worker of xdist down.
        self._failure = ""
        try:
            self._options = capture_options(config)
            # Shaders outlive a test, so a trap that one test needs is on for all.
            for item in items:
                with suppress(Error):
                    self._options = with_traps(self._options, marked_checks(item).traps)
            if not config.getoption("collectonly", False):
                self._empty_capture()
                # Any test may make a device that an observed one uses later.
                claim_between_captures(Claim.OWN_PROCESS)
        except Error as error:
            self._failure = str(error)

    def _empty_capture(self) -> Trace:
        # Each test gets its own warnings.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with capture(**self._options) as trace:
                return trace

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.trace, self._waiting = None, item if is_observed(item) else None
        self._failing_findings = []

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        # pytest sets wider scopes up first, and what they do belongs to no single test.
        if fixturedef.scope == "function":
            self._begin()
        elif not self._in_checked_body:
            # It may start a server for the observed tests.
            claim_between_captures(Claim.ALL)
            try:
                return (yield)
            finally:
                claim_between_captures(Claim.OWN_PROCESS)
        if not self._in_checked_body:
            return (yield)
        start = self._memory_rows()
        try:
            return (yield)
        finally:
            self._fixture_rows.append(slice(start, self._memory_rows()))

    def _memory_rows(self) -> int:
        assert self.trace
        return len(self.trace.memory)

    def _begin(self) -> None:
        item, self._waiting = self._waiting, None
        if item is None:
            return
        try:
            if self._failure:
                raise Error(self._failure)
            for trap in marked_checks(item).traps:
                if trap not in chosen_traps(read_keywords(self._options)):
                    line = option_line(trap)
                    raise Error(f"its shaders have no trap; add {line} to gpusonde_options")
            own = capture_without_warning_of(
                _OF_OTHER_TESTS, None, False, self._options, marked_suppressions(item)
            )
            self.trace = LiveTrace(self._capture.enter_context(own))
            self._has_observed = True
        except Error as error:
            raise pytest.fail.Exception(f"gpusonde: {error}", pytrace=False) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        self._begin()
        if self.trace is None:
            return (yield)
        checks = marked_checks(item)
        self._in_checked_body = LEAK in checks.fail_on
        self._fixture_rows = [slice(self._memory_rows())] if self._in_checked_body else []
        try:
            yield
            if self._in_checked_body:
                gc.collect()
        finally:
            self._end()
            if self._options.keys() & {"kernel", "launch", "frame"}:
                _note_filter(item.config, self.trace.whole)
        found = self._judge(item, self.trace.whole, checks) if checks else []
        failed = self._failed_replacements(self.trace.whole)
        found += [each.text for each in failed if each.code not in _OF_OTHER_TESTS]
        if found or self._failing_findings:
            entries = findings_text(self._failing_findings, is_brief=True).splitlines()
            lines = [*entries, *(f"gpusonde: {each}" for each in found)]
            pytest.fail("\n".join(lines), pytrace=False)

    def _judge(self, item: pytest.Item, trace: Trace, marked: Checks) -> list[str]:
        """Sets `_failing_findings`, and returns each other reason for which the test fails."""
        run = SavedRun(trace._reader, trace._suppressions)
        record, notices = run.record, run.record.notices
        if marked.of_shaders and has_kept_launch(record) and "kernel" in self._options:
            # Each capture names those that have matched no launch since the session began.
            unmatched = [each for each in notices if each.code == codes.KERNEL_UNMATCHED]
            _note_unmatched(item.config, "glob", unmatched)
        record.notices = [each for each in notices if each.code != codes.KERNEL_UNMATCHED]
        applied = checks_that_apply(record, marked, own_checks(item))
        if not (applied.of_shaders and record.coverage.has_launched):
            # Nothing was asked of the launches that the filter left out.
            record.notices = [each for each in record.notices if each.code != codes.NO_LAUNCH_KEPT]
        item.user_properties += [(NAME, each) for each in coverage_lines(record, marked, applied)]
        followed = (e for e in record.coverage.followed.values() if e.check in applied.of_shaders)
        item.user_properties += [(FOLLOWED, astuple(each)) for each in followed]
        self._failing_findings = failing_findings(run, applied) if applied.of_shaders else []
        return other_failures(run, applied, self._fixture_rows)

    def _failed_replacements(self, trace: Trace) -> list[Notice]:
        return failed_replacements(trace._reader.notices) if "replace" in self._options else []

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Only now is it known that no test had the shader or the kernel that an option names."""
        if not self._failure and self._has_observed and "replace" in self._options:
            with suppress(Error):
                failed = self._failed_replacements(self._empty_capture())
                _note_unmatched(session.config, "option", failed)
        claim_between_captures(Claim.NONE)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.trace is None or report.when == "teardown":
            return report
        with suppress(Error):
            if report.failed and (text := captured_text(self.trace.now(), self._failing_findings)):
                report.sections.append((f"Captured {NAME} {report.when}", text))
            whole = self.trace.whole
            if report.when == "call" and (whole._suppressions or "suppress" in self._options):
                use = self._suppression_uses.of_test(whole._run.findings)
                setattr(report, SUPPRESSION_USE, use)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._end()

    def _end(self) -> None:
        self._waiting, self._in_checked_body = None, False
        self._capture.close()
