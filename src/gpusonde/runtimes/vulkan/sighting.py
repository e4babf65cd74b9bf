"""Finds the resource that a report is about, while its launch is still remembered."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpusonde.events.bindings import PUSHED, WHOLE_ARRAY, ArrayElement, Binding, BindingRows
from gpusonde.events.reported_accesses import ReportedAccess
from gpusonde.events.resource_ranges import BUFFER, range_of
from gpusonde.events.sightings import AccessedResource, Sighting, Span
from gpusonde.events.site_kinds import INF, NAN
from gpusonde.runtimes.launches.history import LaunchHistory, Submitted
from gpusonde.runtimes.vulkan.bound_history import BoundHistory
from gpusonde.runtimes.vulkan.resource_history import ResourceHistory
from gpusonde.runtimes.vulkan.write_log import WriteLog, span_of

# A descriptor's binding, and what the descriptor held.
_Held = tuple[Binding, Binding | ArrayElement]


class ResourceFinder:
    def __init__(self, launches: LaunchHistory, resources: ResourceHistory) -> None:
        self._launches = launches
        self._resources = resources
        self._bound = BoundHistory()
        self._writes = WriteLog(self._bound)

    def add_batch(self, submitted: list[Submitted], rows: BindingRows) -> None:
        self._bound.forget_before(self._launches.forgotten_before)
        self._writes.add(self._bound.add(submitted, rows))

    def start_again(self) -> None:
        self._writes = WriteLog(self._bound)

    def sightings(self, accesses: Sequence[ReportedAccess]) -> Iterator[tuple[int, Sighting]]:
        """Each with the number of its site. A report whose resource cannot be told has none."""
        for access in accesses:
            if access.site.kind in (NAN, INF):
                self._writes.note_bad_value(access.firing.order)
        for access in accesses:
            if not (sighting := self._sighting(access)):
                continue
            if access.site.is_load:
                place = sighting.spot, sighting.resource.number, access.firing.order
                sighting = replace(sighting, writers=self._writes.writers(*place))
            yield access.number, sighting

    def _sighting(self, access: ReportedAccess) -> Sighting | None:
        launches = self._launches.launches_of(access.firing.origin, access.site.shader)
        batch = self._bound.batch_of(launches[0]) if launches else None
        if not batch:
            return None
        if not access.binding:
            return self._at_address(access, launches, batch.submitted[0])
        candidates = [each for launch in launches for each in self._held(access, launch)]
        held = [each for each in candidates if each]
        if len(held) < len(candidates) or len({row.resource for _, row in held}) != 1:
            return None
        return self._in_descriptor(access, held, batch.submitted[0].time)

    def _held(self, access: ReportedAccess, launch: int) -> Sequence[_Held | None]:
        """Each descriptor that the access may have used there. None for one that is not known."""
        rows = [e for e in self._bound.rows_of(launch) if (e.set, e.binding) == access.binding]
        if rows and rows[0].element == WHOLE_ARRAY:
            if access.element is None:
                return [None]
            element = self._bound.element(rows[0].array, access.element, launch)
            return [(rows[0], element) if element else None]
        return [(e, e) for e in rows if access.element in (None, e.element)] or [None]

    def _in_descriptor(
        self, access: ReportedAccess, held: list[_Held], time: int
    ) -> Sighting | None:
        """All hold the same resource. Of its parts, only what they agree on is told."""
        binding, row = held[0]
        if not (bound := range_of(row, binding.kind)):
            return None
        known = self._resources.by_number.get(row.resource)
        is_one_element = len({each.element for _, each in held}) == 1
        resource = AccessedResource(
            row.resource,
            bound.resource.kind,
            row.name or (known.name.decode() if known else ""),
            known.size if known and known.size else None,
            destroyed=bool(known and known.destroyed <= time),
            set=binding.set,
            binding=binding.binding,
            element=row.element if binding.descriptors > 1 and is_one_element else None,
        )
        spans = [span_of(each) for _, each in held]
        reach = spot = Span(spans[0].space, min(e.start for e in spans), max(e.end for e in spans))
        is_one_range = len({(e.offset, e.range, e.level, e.layer) for _, e in held}) == 1
        if is_one_range and resource.kind != BUFFER:
            resource = replace(resource, level=row.level, layer=row.layer)
        elif is_one_range:
            resource = replace(resource, offset=row.offset, range=row.range)
            if access.byte is not None:
                resource = replace(resource, byte=row.offset + access.byte)
                spot = Span(reach.space, reach.start + access.byte, reach.start + access.byte + 1)
        return Sighting(access.firing, resource, reach, spot, stack=known.stack if known else 0)

    def _at_address(
        self, access: ReportedAccess, launches: list[int], submitted: Submitted
    ) -> Sighting | None:
        if access.byte is None:
            return None
        rows = (row for launch in launches for row in self._bound.rows_of(launch))
        pushed = {row.resource for row in rows if row.set == PUSHED}
        known = self._resources.at_address(access.byte, submitted.device, submitted.time, pushed)
        if not known:
            return None
        byte = access.byte - known.address
        resource = AccessedResource(
            known.number,
            BUFFER,
            known.name.decode(),
            known.size,
            destroyed=known.destroyed <= submitted.time,
            byte=byte,
        )
        space, start = known.block or -known.number, known.block_offset
        reach = Span(space, start, start + known.size)
        spot = Span(space, start + byte, start + byte + 1)
        return Sighting(access.firing, resource, reach, spot, stack=known.stack)
