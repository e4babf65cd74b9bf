"""Which of the probe's events a run needs."""

from gpusonde.runtimes.context import EventSelection
from gpusonde.wire.level_zero import EVENTS

COMPONENT = "level_zero"
WORK_EVENTS = (
    *("module", "kernel", "group_size", "launch", "execute", "wait", "returned", "signals"),
    *("reached", "list_emptied", "capture_begun", "captured", "capture_ended", "instantiated"),
)


def wanted_events(selection: EventSelection) -> set[str]:
    wanted = {event.name for event in EVENTS if selection.log.keeps(COMPONENT, event)}
    if selection.memory or "free" in wanted:
        wanted.update(("allocate", "allocate_failed", "import", "free"))
    if selection.work or selection.launches or "launch" in wanted:
        wanted.update(WORK_EVENTS)
    if selection.launches:
        wanted.add("unfollowed")
    if selection.timing:
        wanted.update(("clock", "stopwatch"))
    if selection.memory_detail:
        wanted.add("library")
    if wanted:
        wanted.update(("device", "context", "context_destroyed", "unknown_extension"))
    return wanted
