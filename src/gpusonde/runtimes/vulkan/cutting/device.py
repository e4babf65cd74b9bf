"""Follows one device's calls, plans its snapshots, and arms those of the wanted launches."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Set
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import NamedTuple

from gpusonde.cases.manifest import Device
from gpusonde.errors import Error
from gpusonde.events.cuts import CutLaunch, PassedOver, RecordedAt
from gpusonde.events.origins import Kernel
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.vulkan.bindings.calls import CallReplayer
from gpusonde.runtimes.vulkan.bindings.in_memory.mappings import HeapMappings
from gpusonde.runtimes.vulkan.bindings.layouts import Layouts
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch, Recordings
from gpusonde.runtimes.vulkan.bindings.resources import Resource, Resources
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSets
from gpusonde.runtimes.vulkan.bindings.uses import UNKNOWN_USES
from gpusonde.runtimes.vulkan.cutting.choosing import Chooser, Prospect
from gpusonde.runtimes.vulkan.cutting.facts import ComputeFacts, Facts
from gpusonde.runtimes.vulkan.cutting.planning import Dispatch, Plan, plan
from gpusonde.runtimes.vulkan.cutting.refusal import RefusalError
from gpusonde.runtimes.vulkan.cutting.shaders import ShaderFacts, shader_facts
from gpusonde.runtimes.vulkan.cutting.snapshots import Snapshot, Snapshots, Submission
from gpusonde.wire.snapshots import Arming, ArmRequest, Drain, PlanRequest
from gpusonde.wire.vulkan_calls import Point

_OTHER_LAUNCHES = {
    Point.GRAPHICS: "a draw",
    Point.RAYS: "a ray trace",
    Point.LAST: "made of commands that the device generates",
}
_INDIRECT_SAMPLES = 8
_UNFORESEEN = "it was recorded before its number could be foreseen"
_REPEATED = "its command buffer runs again before the launch has been copied"


@dataclass
class Shared:
    """What the devices of a process share."""

    kernels: KernelBook
    chooser: Chooser
    snapshots: Snapshots
    # The name and the driver of a device, and what is enabled on it.
    describe: Callable[[int], tuple[str, str, Set[str]]]
    refuse: Callable[[CutLaunch], None]
    passed: PassedOver = field(default_factory=PassedOver)


class _UnknownSize(NamedTuple):
    """Only the device knows an indirect dispatch's size, so several are taken to be different."""

    sample: int


class _Prepared(NamedTuple):
    """What became of a dispatch when it was recorded."""

    size: Hashable = None
    snapshot: Snapshot | None = None
    obstacle: str = ""


class _Submitted(NamedTuple):
    launch: int
    kernel: str
    snapshot: Snapshot
    is_wanted: bool


class CuttingDevice:
    def __init__(self, key: int, shared: Shared) -> None:
        self._key = key
        self._shared = shared
        numbers = count(1)
        self._resources = Resources(lambda *_: next(numbers))
        self._layouts = Layouts()
        sets = DescriptorSets(self._layouts, self._resources)
        # Only the shaders of the chosen launches are ever parsed.
        mappings = HeapMappings(shared.kernels.uses)
        self._recordings = Recordings(self._layouts, sets, mappings, lambda _: UNKNOWN_USES)
        self._facts = Facts(self._resources, self._layouts)
        self._shader_facts = cache(self._facts_of_shader)
        self._covered: defaultdict[int, set[Hashable]] = defaultdict(set)  # by command buffer
        self._indirect: Counter[int] = Counter()  # recorded so far, by kernel
        self._batch: list[_Submitted] = []
        parts = self, self._resources, self._layouts, sets, self._recordings, mappings, self._facts
        self.calls = CallReplayer(parts, otherwise=lambda *_: None)

    def destroy(self, kind: int, handle: int) -> None:
        self._resources.forget(kind, handle)
        self._layouts.forget(kind, handle)

    def reset(self, commands: int) -> None:
        self._recordings.reset(commands)
        self._covered.pop(commands, None)

    def plan_snapshot(self, request: PlanRequest) -> bytes:
        launches = self._recordings.launches_of(request.commands)
        prepared = self._prepare(launches[-1], request)
        launches[-1] = launches[-1]._replace(prepared=prepared)
        snapshot = prepared.snapshot
        return snapshot.plan.room.plan(snapshot.number) if snapshot else b""

    def _prepare(self, recorded: RecordedLaunch, request: PlanRequest) -> _Prepared:
        shared, size = self._shared, self._size_of(recorded, request)
        kernel, covered = shared.kernels.declared(recorded.kernel), self._covered[request.commands]
        prospect = shared.chooser.prospect(kernel, size, recorded.ordinal, request, covered)
        if prospect is Prospect.NEVER:
            return _Prepared(size)
        try:
            made = self._plan(recorded, request)
            if prospect is Prospect.POSSIBLE and not shared.chooser.take_spare(made.room.size):
                return _Prepared(size)
            return _Prepared(size, shared.snapshots.add(made, bool(request.is_simultaneous)))
        except Error as error:
            return _Prepared(size, obstacle=str(error))

    def _size_of(self, recorded: RecordedLaunch, request: PlanRequest) -> Hashable:
        if not request.indirect_buffer:
            return tuple(request.groups)
        self._indirect[recorded.kernel] += 1
        return _UnknownSize(self._indirect[recorded.kernel] % _INDIRECT_SAMPLES)

    def _plan(self, recorded: RecordedLaunch, request: PlanRequest) -> Plan:
        stage = self._shared.kernels.compute_stage(recorded.kernel)
        if stage is None:
            raise RefusalError("the program gave its driver no SPIR-V for it, only a cached binary")
        name, driver, enabled = self._shared.describe(self._key)
        device = Device(name, driver, self._facts.device_subgroup_size)
        facts = self._facts.of_kernels.get(recorded.kernel, ComputeFacts())
        shader = self._shader_facts(recorded.kernel)
        return plan(
            Dispatch(request, recorded, stage, shader, facts, device, enabled), self._resources
        )

    def _facts_of_shader(self, kernel: int) -> ShaderFacts:
        stage = self._shared.kernels.compute_stage(kernel)
        assert stage
        return shader_facts(stage)

    def submit(self, commands: int, first: int, launch_count: int) -> None:
        shared = self._shared
        shared.passed.launches = max(shared.passed.launches, first + launch_count - 1)
        for launch, recorded in enumerate(self._recordings.launches_of(commands), first):
            kernel = shared.kernels.declared(recorded.kernel)
            if recorded.point == Point.COMPUTE and not recorded.is_generated:
                self._submit_dispatch(launch, recorded, kernel)
            elif shared.chooser.keeps(kernel, launch):
                what = _OTHER_LAUNCHES.get(Point(recorded.point), "no dispatch")
                own = CutLaunch(launch, kernel.name if kernel else "")
                shared.passed.others += 1
                shared.passed.first_other = shared.passed.first_other or f"{own} is {what}"

    def _submit_dispatch(
        self, launch: int, recorded: RecordedLaunch, kernel: Kernel | None
    ) -> None:
        shared, name = self._shared, kernel.name if kernel else ""
        size, snapshot, obstacle = recorded.prepared or _Prepared()
        if kernel:
            shared.passed.kernels.add(kernel)
        is_kept = shared.chooser.keeps(kernel, launch)
        is_wanted = is_kept and shared.chooser.pick(kernel, size)
        if is_kept and not is_wanted and isinstance(size, _UnknownSize):
            shared.passed.indirect_kernels.add(name)
        if snapshot and is_wanted:
            obstacle = snapshot.obstacle or _late_write(snapshot.plan)
        if snapshot and not snapshot.obstacle:
            self._batch.append(_Submitted(launch, name, snapshot, is_wanted and not obstacle))
        if is_wanted and obstacle:
            shared.refuse(CutLaunch(launch, name, obstacle=obstacle))
        elif is_wanted and not snapshot:
            place = RecordedAt(kernel.suffix if kernel else "", recorded.ordinal)
            shared.refuse(CutLaunch(launch, name, obstacle=_UNFORESEEN, unforeseen=place))

    def arm_snapshots(self, request: ArmRequest) -> Arming:
        if request.drain == Drain.UNTRIED and any(map(self._may_still_run, self._batch)):
            return Arming.DRAIN_FIRST
        batch, self._batch = self._batch, []
        for each in batch:
            self._arm(each, Submission(request.queue, request.submit), request.drain == Drain.DONE)
        # Another run of an awaited snapshot's command buffer must still be told of.
        is_finished = self._shared.chooser.is_finished(self._shared.passed.launches)
        return Arming.FINISHED if is_finished and self._shared.snapshots.are_taken else Arming.GO_ON

    def _may_still_run(self, submitted: _Submitted) -> bool:
        """Whether an earlier launch could be taken for this one, or be overwritten by it."""
        snapshot = submitted.snapshot
        is_awaited = self._shared.snapshots.is_awaited(snapshot)
        has_run = snapshot.is_simultaneous and snapshot.last_submission is not None
        return is_awaited or (has_run and submitted.is_wanted)

    def _arm(self, submitted: _Submitted, now: Submission, is_drained: bool) -> None:
        snapshots, snapshot = self._shared.snapshots, submitted.snapshot
        last, snapshot.last_submission = snapshot.last_submission, now
        if snapshots.is_awaited(snapshot) and (lost := snapshots.disarm(snapshot)):
            self._shared.refuse(CutLaunch(*lost, obstacle=_REPEATED))
        if not submitted.is_wanted:
            return
        is_over = last is None or (
            last.submit != now.submit
            and (not snapshot.is_simultaneous or (is_drained and last.queue == now.queue))
        )
        if is_over:
            snapshots.arm(
                snapshot, submitted.launch, submitted.kernel, self._unplanned(snapshot.plan)
            )
        else:
            obstacle = "its command buffer runs more than once at a time"
            self._shared.refuse(CutLaunch(submitted.launch, submitted.kernel, obstacle=obstacle))

    def _unplanned(self, made: Plan) -> list[Resource]:
        """The buffers that have got an address since, if its shader could find one of those."""
        every = self._resources.by_address if made.loads_addresses else []
        return [each for each in every if each not in made.addressed]


def _late_write(made: Plan) -> str:
    for each in made.gathered:
        if each.has_changed:
            place = f"set {each.use.set}, binding {each.use.binding}"
            return f"its {place} was written after the dispatch had been recorded"
    return ""
