"""The notices that only Level Zero raises."""

from gpusonde.events.notices import Code, Missed, Weight
from gpusonde.text import counted, some_of
from gpusonde.wire.control import Problem
from gpusonde.wire.level_zero import TRACING_LAYER, TRACING_VARIABLE, Obstacle

_REASONS: dict[int, str] = {
    Obstacle.LAYER_MISSING: f"its loader has no {TRACING_LAYER} that gpusonde can use; install the "
    "one that belongs to the loader",
    Obstacle.OTHER_GETENV: "gpusonde attaches when the loader calls getenv, and this one does not "
    "call gpusonde's; open it without RTLD_DEEPBIND, and define no getenv in the executable",
    Obstacle.SWITCHED_OFF: f"{TRACING_VARIABLE} is not 1 there; leave it as gpusonde sets it",
}


def describe_detail(detail: int) -> dict[str, object]:
    return {"reason": _REASONS.get(detail, _REASONS[Obstacle.LAYER_MISSING])}


def _unfinished(kernels: list[str], first: int, count: int) -> str:
    if not count:
        return "every launch had been seen to end"
    if count == 1:
        return f"not seen to end: {kernels[0]} (launch {first})"
    launches = counted(count, "launch", "launches")
    return f"not seen to end: {launches} of {some_of(kernels)}, from launch {first}"


def _still_waiting(
    process: int, seconds: int, call: str, kernels: list[str], first: int, count: int
) -> str:
    text = f"after {seconds} s, process {process} is still {call}"
    return f"{text}; {_unfinished(kernels, first, count)}"


def _ended_waiting(process: int, call: str, kernels: list[str], first: int, count: int) -> str:
    text = f"process {process} was {call} when its run or capture ended"
    return f"{text}; {_unfinished(kernels, first, count)}"


PROBLEMS = {
    Problem.NO_TRACING_LAYER: Code(
        "no_tracing_layer",
        Weight.PROBLEM,
        "Level Zero is not observed in process {process}: {reason}",
        (Missed.SHADER_WORK, Missed.ALLOCATIONS),
        lasts=True,
    ),
}
SILENT_WITHOUT_DEVICE = Code(
    "silent_without_level_zero_device",
    Weight.ADVICE,
    "no messages: the program called Level Zero's loader, but used no device; if it found none, "
    "install a driver (for Intel's GPUs, libze_intel_gpu.so.1), and check that you may open "
    "/dev/dri",
    explains_silence=True,
)
STILL_WAITING = Code("level_zero_still_waiting", Weight.ADVICE, _still_waiting, is_urgent=True)
ENDED_WAITING = Code("level_zero_ended_waiting", Weight.PROBLEM, _ended_waiting)
TIMES_MISSING = Code(
    "level_zero_times_missing",
    Weight.PROBLEM,
    "the driver gave no timestamps for {count:count kernel} of process {process}, so the totals "
    "are too low; wait for each list before it is submitted again, and before the end; lists "
    "that can be cloned or mutated, and graphs, are never timed",
)
LAUNCHES_UNFOLLOWED = Code(
    "launches_unfollowed",
    Weight.PROBLEM,
    "process {process} called {call}, which gpusonde does not follow, so launches may be "
    "missing, or have the kernel and size that they were first recorded with",
    (Missed.SHADER_WORK,),
)
UNKNOWN_EXTENSION = Code(
    "level_zero_unknown_extension",
    Weight.PROBLEM,
    "process {process} used the driver's extension {call}, which gpusonde does not follow, so "
    "any launches, allocations, frees and copies that it makes are missing",
    (Missed.SHADER_WORK, Missed.EVENTS),
)
