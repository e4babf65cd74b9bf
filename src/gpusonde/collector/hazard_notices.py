"""Gives each of a run's hazards its site and its notice, with the lines that recorded it."""

from collections.abc import Collection
from dataclasses import asdict, replace

from gpusonde.analysis.memory.call_sites import creating_call, own_places, short_place
from gpusonde.collector.creating_calls import resolved_stacks
from gpusonde.collector.site_notices import unshown_finding
from gpusonde.events.firings import Firing
from gpusonde.events.hazards import CountedHazard, Hazard, Party
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Origin, origin_text
from gpusonde.events.resource_ranges import IMAGE, Resource
from gpusonde.events.site_kinds import HAZARDS
from gpusonde.events.sites import Site
from gpusonde.runtimes.context import RunContext
from gpusonde.trace.journal import Journal
from gpusonde.wire.ring import Stage

_SHOWN_FRAMES = 3
_STAGES = {each.words: each for each in Stage}


def hazard_notices(hazards: Collection[CountedHazard], context: RunContext) -> list[Notice]:
    journal = resolved_stacks(context, {each for own in hazards for each in own.stack_numbers})
    # Several calls may record the same line's transfer, as from a helper.
    by_site: dict[int, CountedHazard] = {}
    for counted in hazards:
        hazard = _completed(counted, journal, context)
        number = context.sites.number(_site(counted, hazard, journal))
        if number in by_site:
            by_site[number].count += counted.count
        else:
            by_site[number] = replace(counted, hazard=hazard)
    return [_notice(number, each, context) for number, each in by_site.items()]


def _completed(counted: CountedHazard, journal: Journal, context: RunContext) -> Hazard:
    hazard, memory = counted.hazard, counted.hazard.memory
    *recording, made, alias_made = counted.stack_numbers or (0,) * 5
    *calls, barrier_calls = (
        tuple(map(short_place, own_places(journal, each)[:_SHOWN_FRAMES])) for each in recording
    )
    # A kernel may have been named since.
    names = [context.kernels.by_number[each].name if each else "" for each in counted.kernels]
    earlier, later = (
        replace(party, recorded_at=own, kernel=name)
        for party, own, name in zip((hazard.earlier, hazard.later), calls, names, strict=True)
    )
    memory = replace(
        memory,
        resource=replace(memory.resource, made_at=creating_call(journal, made)),
        alias=memory.alias and replace(memory.alias, made_at=creating_call(journal, alias_made)),
    )
    barrier = hazard.barrier and replace(hazard.barrier, recorded_at=barrier_calls)
    return Hazard(earlier, later, memory, barrier, hazard.masks)


def _site(counted: CountedHazard, hazard: Hazard, journal: Journal) -> Site:
    """It is at a line of a shader if either has one, and else where the later was recorded."""
    first, second = (_deed(each, hazard.memory.resource) for each in (hazard.earlier, hazard.later))
    text = f"{hazard.kind}: {first}, then {second}, and nothing orders them".replace("%", "%%")
    if site := counted.sites[1] or counted.sites[0]:
        return replace(site, format=text)
    places = own_places(journal, counted.stack_numbers[1] if counted.stack_numbers else 0)
    _, file, line = places[0] if places else ("", "", 0)
    name = hazard.later.command or "indirect-launch"
    return Site(HAZARDS, "", 0, text, (), file if line else "", line, shader_name=name)


def _deed(party: Party, resource: Resource) -> str:
    if party.location:
        return f"{party.location} {party.action}"
    # A number may be another in the next run.
    memory = resource.label if resource.name else {IMAGE: "an image"}.get(resource.kind, "a buffer")
    if party.command:
        return f"{party.command} {'wrote' if party.writes else 'read'} {memory}"
    return f"a launch read its indirect arguments from {memory}"


def _notice(number: int, counted: CountedHazard, context: RunContext) -> Notice:
    site, hazard, firing = context.sites.sites[number], counted.hazard, None
    anchor = int(bool(counted.sites[1]))
    if counted.sites[anchor]:
        party = (hazard.earlier, hazard.later)[anchor]
        origin = Origin(counted.kernels[anchor], party.launch or 0, frame=party.frame)
        stage = _STAGES.get(party.stage, Stage.RAY_GENERATION)
        firing = Firing(counted.process, int(stage), (0, 0, 0), origin)
    return unshown_finding(number, site)(
        checks=[HAZARDS.name],
        count=counted.count,
        first=origin_text(firing.origin, context.kernels.by_number) if firing else "",
        firing=firing and asdict(firing),
        hazard=asdict(hazard),
    )
