"""Switches the OMPT probe on. A process has one tool, and a tool of the user's comes first."""

from collections.abc import Iterator, Mapping, MutableMapping

from gpusonde.events.notices import Code, Missed, Notice, Weight
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.runtime import PROBES, append_path, loaded_libraries
from gpusonde.wire.control import Problem
from gpusonde.wire.openmp import EVENTS, LIBRARY

COMPONENT = "omptarget"

_TOOLS_VARIABLE = "OMP_TOOL_LIBRARIES"
PROBLEMS = {
    Problem.NO_TARGET_CALLBACKS: Code(
        "no_target_callbacks",
        Weight.PROBLEM,
        "this OpenMP runtime does not report every offload event, so its figures are incomplete; "
        "use a newer LLVM",
        (Missed.EVENTS,),
        lasts=True,
    ),
    Problem.THREAD_SANITIZER: Code(
        "thread_sanitizer",
        Weight.PROBLEM,
        "offloading is not observed: in a program built with ThreadSanitizer the OMPT tool that "
        "runs is Archer; build without -fsanitize=thread",
        (Missed.ALLOCATIONS,),
        lasts=True,
    ),
}
OUR_TOOL_RAN = Code(
    "our_tool_ran",
    Weight.ADVICE,
    "gpusonde's OMPT tool ran, since {tools:list} declined or did not load",
)
OTHER_TOOL_RAN = Code(
    "other_tool_ran",
    Weight.PROBLEM,
    "no OpenMP offloading was observed; if the program does offload, the OMPT tool that runs is "
    "{tools:list}, not gpusonde's; unset " + _TOOLS_VARIABLE,
    (Missed.ALLOCATIONS,),
)
TOOLS_DISABLED = Code(
    "tools_disabled",
    Weight.PROBLEM,
    "OpenMP offloading is not observed while OMP_TOOL is disabled; unset it",
    (Missed.ALLOCATIONS,),
)


def enable_tool(environment: MutableMapping[str, str]) -> None:
    append_path(environment, _TOOLS_VARIABLE, str(PROBES / LIBRARY))


def late_start_warning() -> str:
    libraries = loaded_libraries()
    if any(LIBRARY in e for e in libraries) or not any("/libomptarget" in e for e in libraries):
        return ""
    return (
        "OpenMP offloading was started before capture(), and looks for its tool only once; load "
        "it inside the first capture() block"
    )


def explain_environment(environment: Mapping[str, str], saw_device: bool) -> Iterator[Notice]:
    """Says which tool ran, where the user's environment has a say in it."""
    tools = environment.get(_TOOLS_VARIABLE, "").split(":")
    theirs = [each for each in tools if each and not each.endswith(LIBRARY)]
    if saw_device:
        if theirs:
            yield OUR_TOOL_RAN(tools=theirs)
    elif environment.get("OMP_TOOL", "").lower() == "disabled":
        yield TOOLS_DISABLED()
    elif theirs:
        yield OTHER_TOOL_RAN(tools=theirs)


def wanted_events(selection: EventSelection) -> set[str]:
    wanted = {event.name for event in EVENTS if selection.log.keeps(COMPONENT, event)}
    if selection.memory or "free" in wanted:
        wanted |= {"allocate", "allocate_failed", "free"}
    if selection.launches:
        wanted |= {"launch", "kernel", "kernel_traced"}
    if selection.log or selection.memory_detail or selection.launches:
        wanted.add("library")
    if wanted:
        wanted.update(("device", "device_ended"))
    return wanted
