"""The `gpusonde` fixture and marker. Every pytest run loads this file, so it imports no more."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from gpusonde import Trace

NAME = "gpusonde"
# The attribute of a test's report that says what its suppressions matched.
SUPPRESSION_USE = "gpusonde_suppression_use"
# The property of a test that says how many workgroups a check followed.
FOLLOWED = "gpusonde_followed"
_OBSERVER = "gpusonde-observer"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "gpusonde_options", "keywords for gpusonde.capture, as name=value lines", "linelist"
    )
    parser.addini(
        "gpusonde_early", "start gpusonde before any test module is imported", "bool", False
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.getini("gpusonde_early"):
        _start(early_config, [])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        'gpusonde(fail_on="all,leak", max_memory="64M", suppress="known.toml", '
        "allow_incomplete=False): "
        "fail the test on these findings, and show its shader messages if it fails",
    )
    if config.getini("gpusonde_options"):
        from gpusonde.pytest_plugin.unmatched import UNMATCHED_KEY, UnmatchedOptions

        config.stash[UNMATCHED_KEY] = UnmatchedOptions()
        config.pluginmanager.register(config.stash[UNMATCHED_KEY])
    if any(line.startswith("suppress") for line in config.getini("gpusonde_options")):
        _require_sound_suppressions(config)


def _require_sound_suppressions(config: pytest.Config) -> None:
    """Before any test or worker starts, so that a mistake is one error and not one for each."""
    from gpusonde.errors import Error
    from gpusonde.pytest_plugin.settings import suite_suppressions

    try:
        suite_suppressions(config)
    except Error as error:
        raise pytest.UsageError(f"gpusonde: {error}") from None


def pytest_collection_finish(session: pytest.Session) -> None:
    # Now, since a fixture of a wider scope may create the device before the first such test.
    if observed := [each for each in session.items if is_observed(each)]:
        _start(session.config, observed)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Here, since under xdist the process that prints this has no observer."""
    reports = (each for each in terminalreporter.stats.get("passed", ()) if each.when == "call")
    properties = [pair for each in reports for pair in each.user_properties]
    lines = Counter(text for name, text in properties if name == NAME)
    for text, count in lines.items():
        terminalreporter.write_line(f"gpusonde: {text} (tests: {count})")
    if followed := [entry for name, entry in properties if name == FOLLOWED]:
        from gpusonde.pytest_plugin.coverage import share_lines

        for text in share_lines(followed):
            terminalreporter.write_line(f"gpusonde: {text}")
    every_report = (each for own in terminalreporter.stats.values() for each in own)
    if uses := [use for each in every_report if (use := getattr(each, SUPPRESSION_USE, None))]:
        from gpusonde.pytest_plugin.suppressing import summary_lines

        for text in summary_lines(uses):
            terminalreporter.write_line(f"gpusonde: {text}")


def is_observed(item: pytest.Item) -> bool:
    return NAME in getattr(item, "fixturenames", ()) or item.get_closest_marker(NAME) is not None


def _start(config: pytest.Config, items: list[pytest.Item]) -> None:
    if int(pytest.__version__.partition(".")[0]) < 8:
        raise pytest.UsageError("gpusonde's fixture and marker need pytest 8 or newer")
    if not config.pluginmanager.has_plugin(_OBSERVER):
        from gpusonde.pytest_plugin.observer import Observer

        config.pluginmanager.register(Observer(config, items), _OBSERVER)


@pytest.fixture(name=NAME)
def _own_trace(request: pytest.FixtureRequest) -> Trace:
    """This test's shader messages, allocations and log, as a gpusonde.Trace that is up to date."""
    observer = request.config.pluginmanager.get_plugin(_OBSERVER)
    if observer is None or not is_observed(request.node):
        pytest.fail("name gpusonde as an argument, or mark the test with it", pytrace=False)
    trace: Trace = observer.trace
    return trace
