"""One device's check of hazards: from its batches and their footprints to findings and gaps."""

from collections.abc import Hashable, Mapping
from itertools import chain

import numpy as np

from gpusonde.events.hazards import CountedHazard
from gpusonde.events.site_kinds import HAZARDS
from gpusonde.events.sites import Site
from gpusonde.runtimes.vulkan.bindings.resolved_batch import ResolvedBatch
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.device_memory.records import Grant, MemoryPlan
from gpusonde.runtimes.vulkan.hazards.accesses import Access, Made, Step
from gpusonde.runtimes.vulkan.hazards.batches import Batch, Batches, Suspect
from gpusonde.runtimes.vulkan.hazards.commands import RESET_EVENT, Command, Commands
from gpusonde.runtimes.vulkan.hazards.describing import command_name, describe, site_of
from gpusonde.runtimes.vulkan.hazards.footprints import Footprints
from gpusonde.runtimes.vulkan.hazards.granting import Granting
from gpusonde.runtimes.vulkan.hazards.judging import Conflict, Judge
from gpusonde.wire.ring import WORD_BYTES

_MOST_AWAITED = 1 << 14


class HazardCheck:
    def __init__(self, resources: Resources, outlets: Outlets) -> None:
        self.commands = Commands(resources, outlets)
        self._batches = Batches(self.commands, outlets)
        # Each has methods for some of the layer's calls.
        self.parts = (self, self.commands, self._batches, self._batches.signals)
        self._outlets = outlets
        self._granting = Granting()
        self._awaited: dict[int, Footprints] = {}  # by their batch's first launch

    @property
    def has_unjudged(self) -> bool:
        """Any thread may ask."""
        is_waiting = any(each.waiting for each in list(self._awaited.values()))
        return is_waiting or bool(self._batches.suspects) or self._batches.has_held_work

    def forget(self, kind: int, handle: int) -> None:
        self.commands.forget(kind, handle)
        self._batches.signals.forget(kind, handle)

    def host_signals(self, semaphore: int, value: int) -> None:
        self._batches.signals.note_value(semaphore, value)
        self._batches.play_ready()
        self.judge_suspects()

    def reset_event(self, commands: int, event: int) -> None:
        if commands:
            self.commands.of(commands).append(Command(RESET_EVENT, events=[event]))
        else:
            self._batches.signals.events.pop(event, None)

    def submit(
        self, resolved: ResolvedBatch, accesses: Mapping[int, list[Access]], plan: MemoryPlan
    ) -> None:
        """Gives the plan's windows their footprints."""
        batch = self._batches.submit(resolved.launches, accesses)
        if batch.made is None:
            # What orders it is not known yet.
            for access in chain.from_iterable(accesses.values()):
                access.contest()
        if footprints := self._granting.grant(plan, self._exposed(batch)):
            plan.head.footprint_bytes = footprints.size * WORD_BYTES
            self._awaited[resolved.first] = footprints
        if len(self._awaited) > _MOST_AWAITED:
            self.take_footprints(next(iter(self._awaited)), None)
        self.judge_suspects()

    def take_footprints(self, first: int, data: memoryview | None) -> None:
        """`first` is their batch's first launch. None says that they will not come."""
        if not (footprints := self._awaited.get(first)):
            return
        if data is not None and len(data) == footprints.size * WORD_BYTES:
            footprints.words = np.frombuffer(data, np.uint32)
        footprints.is_awaited = False
        self._batches.suspects += footprints.waiting
        footprints.waiting = []
        del self._awaited[first]
        self.judge_suspects()

    def judge_suspects(self) -> None:
        found: dict[Hashable, CountedHazard] = {}
        judge = Judge()
        for suspect in self._batches.suspects:
            outcome = judge.judge(suspect)
            if isinstance(outcome, Footprints):
                outcome.waiting.append(suspect)
            elif outcome and self._is_wanted(outcome.earlier.step, suspect.made.step):
                self._note(suspect, outcome, found)
        self._batches.suspects = []
        if found:
            self._outlets.report(list(found.values()))

    def _exposed(self, batch: Batch) -> set[Grant]:
        """Returns the grants of the reads that a later batch is the most likely to contest."""
        reads = [each for each in batch.made or () if not each.access.way.writes]
        if self._batches.queue_count == 1:
            stages = {each.access.way.stage for each in reads}
            limits = {each: batch.queue.executed_before(each).tolist() for each in stages}
            reads = [e for e in reads if limits[e.access.way.stage][e.column] <= e.position]
        return {each.access.grant for each in reads if each.access.grant}

    def _is_wanted(self, *steps: Step) -> bool:
        """Either of the two may pass the user's filters."""
        wanted = self._outlets.launch_filter
        kernels = self._outlets.kernels
        return not wanted or any(
            wanted.keeps_one(kernels.declared(each.kernel), each.launch, each.frame)
            for each in steps
        )

    def _note(
        self, suspect: Suspect, conflict: Conflict, found: dict[Hashable, CountedHazard]
    ) -> None:
        pair = conflict.earlier, suspect.made
        earlier_site, later_site = (site_of(each.access, conflict.common) for each in pair)
        if not conflict.is_certain:
            self._granting.lacked.update(each.access.use for each in pair if each.access.use)
            first, second = map(self._name, pair, (earlier_site, later_site))
            self._outlets.gap(
                HAZARDS,
                f"nothing orders {first} and {second}, whose ranges overlap, and gpusonde does not "
                "know exactly what both touched",
            )
            return
        key = tuple(
            site or (each.step.kind, each.step.stack, each.access.way)
            for each, site in zip(pair, (earlier_site, later_site), strict=True)
        )
        if key in found:
            found[key].count += 1
        else:
            found[key] = describe(
                suspect, conflict, (earlier_site, later_site), self._outlets.kernels
            )

    def _name(self, made: Made, site: Site | None) -> str:
        noun = "write" if made.access.way.writes else "read"
        if site:
            return f"a {noun} at {site.location}"
        if made.step.launch:
            return f"the indirect arguments of {self._outlets.kernel_name(made.step.kernel)}"
        return f"a {noun} by {command_name(made.step.kind)}"
