"""Functions from zeDriverGetExtensionFunctionAddress, which the tracing layer does not show."""

import re

import pytest
from stacks import NEW, OLD
from steps import OTHER_HANDLES, take

SET_UPS = pytest.mark.parametrize(
    ("stack", "env"),
    [(NEW, {}), (NEW, OTHER_HANDLES), (OLD, OTHER_HANDLES)],
    ids=["same handles", "other handles", "old loader"],
)


@SET_UPS
def test_launches_lists_copies_and_pinning(stack, env):
    steps = "with_arguments with_arguments:stamped record append 9 poll append copy fill:plain pin"
    log = ("--log", "Kernel,DataTransfer,Alloc,Error")
    outcome = take(stack, f"{steps} wait:plain", "--timing", *log, env=env)
    assert (outcome.groups, outcome.milliseconds) == ([1, 2, 3, 3], [1, 2, 3, 4])
    assert outcome.notices == []
    assert [re.sub(r"0x\w+", "_", line) for line in outcome.log] == [
        "[Kernel] enqueued step with 1x1x1 groups of 2x3x4 in list _",
        "[Kernel] enqueued step with 2x1x1 groups of 2x3x4 in list _",
        "[Kernel] recorded step with 3x1x1 groups in list _",
        "[DataTransfer] enqueued a copy of 24 B from _ to _ in list _",
        "[DataTransfer] enqueued a fill of 48 B at _ in list _",
        "[Alloc] pinned 64 B of host memory at _",
        "[Alloc] unpinned host memory at _",
    ]


def test_a_counter_based_event_keeps_its_kernels_time_for_the_program():
    steps = "make_counter launch:counter poll wait:counter print:counter"
    outcome = take(NEW, steps, "--timing")
    assert (outcome.lines, outcome.milliseconds) == (["19200 ticks"], [1])


def test_an_event_that_is_used_again_gives_no_launch_anothers_time():
    in_flight = "launch:counter launch:counter wait:counter launch:counter copy:counter 9 poll"
    finished = "launch:counter 9 barrier:counter 9 poll"
    outcome = take(NEW, f"make_counter {in_flight} {finished}", "--timing")
    assert outcome.milliseconds == [None, 2, None, 4]


def test_an_event_that_the_loader_does_not_know_is_never_given_to_it():
    steps = "make_counter with_arguments:counter with_arguments 9 poll"
    assert take(NEW, steps, "--timing", env=OTHER_HANDLES).milliseconds == [None, 2]


@SET_UPS
def test_a_graphs_launches_count_each_time_that_it_runs(stack, env):
    steps = "begin launch launch_side fork end replay replay launch 9 poll"
    outcome = take(stack, steps, "--timing", env=env)
    assert outcome.groups == [2, 1, 3, 1, 3, 4]
    assert outcome.milliseconds == [None] * 5 + [6]
    assert "no timestamps for 5 kernels" in outcome.notices[0]
    assert not [each for each in outcome.notices if "does not follow" in each]


def test_two_captures_at_once_are_kept_apart():
    outcome = take(NEW, "begin begin_side launch launch_side end replay")
    assert (outcome.groups, outcome.notices) == ([1], [])


def test_queries_and_functions_that_are_never_called_are_no_gap():
    assert take(NEW, "query look_up pin launch", "--fail-on", "leak").notices == []


def test_an_unknown_function_still_works_and_is_a_gap():
    outcome = take(NEW, "look_up unknown unknown", "--fail-on", "leak", status=125)
    assert outcome.lines == ["0x100000000ff"] * 2
    assert "extension zexAddUp" in outcome.notices[0]


def test_a_mutation_is_reported():
    (notice,) = take(NEW, "record mutate submit").notices
    assert "zeCommandListUpdateMutableCommandsExp" in notice
