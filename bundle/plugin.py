"""A pytest plugin that leaves out what is unsafe, orders the rest and keeps the journal."""

import os
import sys
import time
from pathlib import Path

import pytest
from gpu_hazards import hazard_of

from bundle import journal, selection
from bundle.journal import Entry

_LEFT_OUT = "left out: "
_LONGEST_DETAIL = 6000


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, required=True)
    parser.addoption("--last-start", type=float, required=True, help="on the monotonic clock")


def pytest_configure(config):
    # Under xdist, the workers' reports come to the first process.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Recorder(config.getoption("--journal")))
    sys.addaudithook(_refuse_hazards)


def _refuse_hazards(event, details):
    """Skips a test, marked or not, just before it would start a hazardous command."""
    if event == "subprocess.Popen":
        _, arguments, _, environment = details
        if hazard := hazard_of(arguments, os.environ if environment is None else environment):
            pytest.skip(_LEFT_OUT + hazard)


def pytest_ignore_collect(collection_path):
    return collection_path.name in selection.ABSENT_FILES or None


def _reason_to_leave_out(item):
    marker = item.get_closest_marker("endangers_gpu")
    if marker:
        return marker.args[0] if marker.args else "it could hang a GPU"
    return selection.lacking(item.nodeid)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    reasons = {item.nodeid: _reason_to_leave_out(item) for item in items}
    items[:] = selection.ordered([item for item in items if not reasons[item.nodeid]])
    if getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0":
        reasons |= {f"tests/device/{name}": why for name, why in selection.ABSENT_FILES.items()}
        journal.append(
            config.getoption("--journal"),
            *(Entry(item.nodeid, journal.NOT_REACHED) for item in items),
            *(Entry(test, journal.LEFT_OUT, why) for test, why in reasons.items() if why),
        )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    """Starts no test near the time limit, so that those under way can end by themselves."""
    return time.monotonic() > item.config.getoption("--last-start") or None


class _Recorder:
    def __init__(self, path):
        self._path = path

    def pytest_collectreport(self, report):
        if not report.passed:
            journal.append(self._path, _entry(report))

    def pytest_runtest_logstart(self, nodeid):
        journal.append(self._path, Entry(nodeid, journal.CUT_OFF))

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            journal.append(self._path, _entry(report))


def _entry(report):
    outcome, detail = report.outcome, report.longreprtext
    if report.skipped and isinstance(report.longrepr, tuple):
        detail = report.longrepr[-1].removeprefix("Skipped: ")
        if detail.startswith(_LEFT_OUT):
            outcome, detail = journal.LEFT_OUT, detail.removeprefix(_LEFT_OUT)
    if len(detail) > _LONGEST_DETAIL:
        half = _LONGEST_DETAIL // 2
        detail = f"{detail[:half]}\n[...]\n{detail[-half:]}"
    return Entry(report.nodeid, outcome, detail, round(getattr(report, "duration", 0), 2))
