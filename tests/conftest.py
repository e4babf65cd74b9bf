import signal

import pytest

pytest.register_assert_rewrite("running")
# A shell starts a background job with these ignored, which every program here would inherit.
for number in (signal.SIGINT, signal.SIGQUIT):
    signal.signal(number, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {report.longrepr[-1]}"
    return report


def pytest_report_header():
    from running import device_name

    return f"Vulkan device: {device_name()}"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GPUSONDE_DEBUG", "LIBOMPTARGET_DEBUG", "GPUSONDE_SHARING", "VK_INSTANCE_LAYERS"):
        monkeypatch.delenv(name, raising=False)
