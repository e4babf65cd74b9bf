"""Work that does not end names its culprit."""

import os
import re
import signal

import pytest
from building import compute
from device_needs import runs_on_the_cpu
from running import command, faults, run_compute, started
from scenes import scene

from gpusonde.runtimes.vulkan.progress import Batch, Progress, _DeviceProgress

# Old lavapipe cuts each loop short, which many workgroups make up for.
SEVENTH_HANGS = """
while (dispatch == 6 && atomicAdd(data[1], 0) == 0) {}
if (data[2] == 1) debugPrintfEXT("never");"""


def interrupted(*options, **settings):
    """What gpusonde says while the program hangs, and after Ctrl-C."""
    program = command(
        "compute", shader=compute(SEVENTH_HANGS), dispatches=9, x=60000, name="spin", **settings
    )
    with started("run", "--no-memory", *options, "--", *program) as process:
        during = process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        return during, process.communicate()[1]


@pytest.fixture
def can_hang():
    if not runs_on_the_cpu():
        pytest.skip("a real GPU would be reset")


@pytest.mark.parametrize("options", [(), ("--no-messages",)], ids=["shown", "hidden"])
def test_the_launch_that_hangs_is_named(can_hang, options):
    during, after = interrupted("--dispatch-ids", *options)
    assert "still waits for submit 1, with spin; the device is running spin, launch 7" in during
    assert "It is submit 1, with spin; the device was running spin, launch 7" in after


@pytest.mark.parametrize("wait", ["poll", "timeline", "any", "timeline_any"])
def test_a_plain_run_names_the_submit_and_its_kernels(can_hang, wait):
    during, after = interrupted(wait=wait)
    for text in (during, after):
        assert ", with spin; --dispatch-ids tells which launch" in text


def test_a_hang_is_named_behind_thousands_of_later_submits(can_hang):
    program = scene("c", simultaneous=1, submits=5000, stuck=1)
    with started("run", "--no-memory", "--", *program) as process:
        assert re.search(r"still waits for submits 1 to 5,?000", process.stderr.readline())


def test_the_fence_of_a_forgotten_batch_still_ends_those_before_it():
    progress, device = Progress(None), _DeviceProgress()
    for number in range(1, 6001):
        device.add(Batch(number, queue=1, fence=number))
    assert 3000 not in [each.number for each in device.batches()]
    progress._fence_reached(device, 3000)
    assert min(each.number for each in device.batches()) > 3000


def test_work_that_a_wait_for_any_fence_left_behind_is_not_awaited(can_hang):
    settings = {"wait": "other", "dispatches": 9, "x": 60000, "validate": False}
    result = run_compute(compute(SEVENTH_HANGS), **settings)
    assert "It is submit 1" in result.stderr
    assert "still waits" not in result.stderr


def test_a_lost_device_names_what_it_had():
    result = run_compute(compute(""), name="blur", env=faults("lose-device"), status=3)
    assert any("lost its device during submit 1, with blur" in each for each in result.notices)


def test_a_driver_that_compiles_is_told_from_a_device_that_runs():
    env = faults("slow-pipeline")
    result = run_compute(compute("", "-g"), env=env)
    assert "the driver is still compiling test.comp" in result.stderr
    assert "still waits" not in result.stderr


def test_only_batches_that_no_semaphore_orders_overlap():
    device, numbers = _DeviceProgress(), iter(range(1, 9))

    def submit(queue, count=1, **semaphores):
        batch = Batch(next(numbers), queue=queue, launches=range(count), **semaphores)
        batch.banks = 1 if count else 0
        others = [each.number for each in device.unordered_with(batch)]
        device.add(batch)
        return others

    assert submit(1, signals=[(10, 0)]) == []
    assert submit(2, count=0, awaits=[(10, 0)], signals=[(11, 0)]) == []
    assert submit(3, awaits=[(11, 0)]) == []
    assert submit(3) == []
    assert submit(1) == [3, 4]
