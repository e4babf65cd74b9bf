import os
import signal

import gpu_hazards
import pytest
from id_patterns import look_up

FOLDERS = ("unit", "passes", "device", "front_ends", "runtimes")

pytest.register_assert_rewrite("running", "clamping", "cutting", "pages", "doc_blocks", "timelines")
# A shell starts a background job with these ignored, which every program here would inherit.
for number in (signal.SIGINT, signal.SIGQUIT):
    signal.signal(number, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--device", default="", help="stop unless the device's name has this in it")
    parser.addoption("--no-driver", action="store_true", help="hide every Vulkan driver")
    parser.addoption("--update-snapshots", action="store_true", help="write them, not compare")


def pytest_configure(config):
    if config.getoption("--no-driver"):
        # Loaders before 1.3.207 know only the second name.
        os.environ["VK_DRIVER_FILES"] = os.environ["VK_ICD_FILENAMES"] = "/no/driver.json"


def pytest_sessionstart(session):
    from running import device_name

    wanted = session.config.getoption("--device")
    if wanted and wanted not in device_name():
        pytest.exit(f"the Vulkan device is {device_name()}, not {wanted}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {report.longrepr[-1]}"
    return report


def pytest_report_header(config):
    from running import device_name

    if not config.getoption("--no-driver"):
        return f"Vulkan device: {device_name()}"
    return "Vulkan drivers are hidden"


def pytest_itemcollected(item):
    """Marks a test with its folder, so that -m can combine folders and markers."""
    if item.path.parent.name in FOLDERS:
        item.add_marker(item.path.parent.name)
    if reason := look_up(gpu_hazards.BY_REASON, item.nodeid):
        item.add_marker(pytest.mark.endangers_gpu(reason))


@pytest.fixture(scope="module")
def browsers():
    from pages import launched_browsers

    with launched_browsers() as by_name:
        yield by_name


@pytest.fixture
def show(request, browsers):
    """Writes a page and opens it: in Chromium, unless the test has `in_both_browsers`."""
    from pages import opening

    with opening(browsers(getattr(request, "param", "chromium"))) as show:
        yield show


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GPUSONDE_DEBUG", "LIBOMPTARGET_DEBUG", "GPUSONDE_SHARING", "VK_INSTANCE_LAYERS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def able_device(request, own_folder):
    import device_needs

    for marker in request.node.iter_markers("needs"):
        (need,) = marker.args
        if not getattr(device_needs, need)():
            pytest.skip(f"needs a device that {need.replace('_', ' ')}")
