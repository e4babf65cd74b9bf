"""Gives a trace of the first release as much of its coverage as can be known.

Its notices have text alone, and so have its plan's filters. That release's wording can no longer
change, so here, and nowhere else, it is read for what it meant.
"""

from collections.abc import Sequence
from dataclasses import replace

from gpusonde.events.coverage import Plan, Use
from gpusonde.events.notices import Missed, Notice, Weight
from gpusonde.events.origins import Device
from gpusonde.events.sites import Site

TEXT_ONLY = "text_only"

_MISSES = {
    "the memory figures are incomplete": Missed.EVENTS,
    "does not report every offload event": Missed.EVENTS,
    " frame lost": Missed.EVENTS,
    " frames lost": Missed.EVENTS,
    "there is no exit record": Missed.ENDING,
    "the program was killed by signal": Missed.ENDING,
    "the trace was cut short": Missed.ENDING,
    " runs on unobserved: ": Missed.ENDING,
    "there are no memory statistics and no log": Missed.ALLOCATIONS,
    "is not observed; run gpusonde as that user": Missed.ALLOCATIONS,
    "the firmware's first frames are missing": Missed.ALLOCATIONS,
    "a memory table in the log lacks a row": Missed.ALLOCATIONS,
    "the log has no status from main": Missed.ALLOCATIONS,
    "built without allocator statistics": Missed.ALLOCATIONS,
}


def with_meaning(notice: Notice, sites: Sequence[Site]) -> Notice:
    text, fields = notice.text, dict(notice.fields)
    if notice.weight is Weight.FINDING:
        for number, site in enumerate(sites):
            if site.kind.name in notice.checks and text.startswith(f"{site.location}: "):
                fields["site"] = number
    misses = tuple(missed for phrase, missed in _MISSES.items() if phrase in text)
    code = replace(
        notice.code,
        misses=misses if notice.is_trouble else (),
        explains_silence=text.startswith("no messages: "),
    )
    return Notice(code, fields)


def with_later_fields(plan: Plan) -> Plan:
    """Returns the plan with the fields that it was saved without."""
    chosen = (each for each in plan.filters if each.startswith(("--only ", "--group ")))
    shows_launches = plan.launch_filter.needs_numbers
    return replace(plan, invocation_filters=tuple(chosen), shows_launches=shows_launches)


def uses_of(devices: Sequence[Device]) -> list[Use]:
    return [Use(each.component, each.process, each.component == "vulkan") for each in devices]
