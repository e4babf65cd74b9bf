"""Finds the lines that made the resources of a run's findings, with or without a trace."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from gpusonde.analysis.memory.call_sites import creating_call
from gpusonde.events.origins import Address, Stack
from gpusonde.events.sightings import Sighting
from gpusonde.runtimes.context import RunContext
from gpusonde.symbols.library import symbolise
from gpusonde.trace.journal import Journal, addresses_to_symbolise


def with_creating_calls(
    by_site: Mapping[int, list[Sighting]], context: RunContext
) -> dict[int, list[Sighting]]:
    calls = _creating_calls(context, {each.stack for own in by_site.values() for each in own})
    return {
        site: [replace(e, resource=replace(e.resource, made_at=calls[e.stack])) for e in own]
        for site, own in by_site.items()
    }


def _creating_calls(context: RunContext, stacks: Collection[int]) -> dict[int, str]:
    """By the number of each call stack."""
    journal = resolved_stacks(context, stacks)
    return {number: creating_call(journal, number) for number in stacks}


def resolved_stacks(context: RunContext, stacks: Collection[int]) -> Journal:
    """Returns one that has only those call stacks, with their functions and lines."""
    journal = Journal()
    offsets: defaultdict[str, set[int]] = defaultdict(set)
    for (addresses, python), number in context.stack_numbers.items():
        if number in stacks:
            journal.stacks[number], journal.python_frames[number] = list(addresses), list(python)
            for library, offset in addresses_to_symbolise(Stack(number, addresses, python)):
                offsets[library].add(offset)
    for library, own in offsets.items():
        for offset, frames in symbolise(library, own).items():
            journal.symbols[Address(library, offset)] = list(frames)
    return journal
