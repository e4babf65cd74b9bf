"""--timing while the device is still busy. The nth kernel to run takes n milliseconds.

A number among the steps lets the device run that many kernels. `poll` is a query that succeeds and
says nothing of them.
"""

import pytest
from stacks import NEW, OLD
from steps import take

_ = None
CASES = {
    "submitted again before it starts": ("record submit submit sync", [_, 2]),
    "submitted again just as it signals": ("record submit 1 submit sync", [1, 2]),
    "submitted again half done": ("record record submit 1 submit sync", [1, _, 3, 4]),
    "the first run's time is not the second's": ("record submit submit 1 poll sync", [_, 2]),
    "nor is a time that was read": ("record submit sync submit poll sync", [1, 2]),
    "timed again after an overlap": ("record submit submit sync submit 1 poll", [_, 2, 3]),
    "a fence ends an overlap": ("record submit submit_fence sync_fence", [_, 2]),
    "another queue's wait does not": ("record submit submit sync_other", [_, _]),
    "two queues have no order": ("record submit submit_other sync sync_other", [_, _]),
    "a reset ends an overlap": ("record submit submit 9 reset record submit sync", [_, 2, 3]),
    "a list that is reset too soon": ("record submit reset launch 9 poll", [1, 2]),
    "the device has yet to wait for the event": ("launch 1 poll launch launch 9 poll", [1, 2, 3]),
    "a list is destroyed in flight": ("launch launch 1 destroy launch_side 9 poll", [1, _, 3]),
    "a context is destroyed in flight": ("launch launch 1 leave", [1, _]),
    "the program's event, in a list that resets it": (
        "record_reset:stamped record:stamped submit submit 1 poll sync",
        [_, 2],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_no_event_in_use_is_touched_and_no_time_is_wrong(case):
    steps, expected = CASES[case]
    outcome = take(NEW, steps, "--timing")
    assert outcome.milliseconds == expected
    if untimed := expected.count(None):
        assert f"no timestamps for {untimed} kernel" in outcome.notices[0]
    else:
        assert outcome.notices == []


def test_the_old_loader_too():
    steps = "record record submit 1 submit sync launch 1 poll launch 9 poll leave"
    assert take(OLD, steps, "--timing").milliseconds == [1, _, 3, 4, 5, 6]


def test_a_list_that_may_be_cloned_gets_no_event_of_ours():
    outcome = take(NEW, "cloneable record submit sync count_events", "--timing")
    assert (outcome.milliseconds, outcome.lines) == ([None], ["2 events"])


def test_events_are_used_again():
    steps = "launch 1 poll record submit sync reset " * 100
    outcome = take(NEW, steps + "count_events", "--timing")
    assert (outcome.milliseconds, outcome.lines) == (list(range(1, 201)), ["4 events"])
