"""Answers one process's requests about snapshots, and hands their cases to the sink."""

import threading
from collections.abc import Callable, Set
from functools import partial

from gpusonde.collector.control import Connection, Request
from gpusonde.collector.proofs.target import reported_identity
from gpusonde.collector.state import CollectorState
from gpusonde.events.cuts import PassedOver
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.vulkan.bindings.calls import device_of
from gpusonde.runtimes.vulkan.cutting.device import CuttingDevice, Shared
from gpusonde.runtimes.vulkan.cutting.snapshots import Snapshots
from gpusonde.wire.control import DeviceIdentity, Message
from gpusonde.wire.snapshots import Arming, ArmRequest, PlanRequest, SnapshotKey


class ProcessCutter:
    def __init__(
        self,
        collector: CollectorState,
        connection: Connection,
        kernels: KernelBook,
        enabled_on: Callable[[int], Set[str]],
    ) -> None:
        assert collector.chooser
        self._collector = collector
        self._connection = connection
        self._enabled_on = enabled_on
        self._snapshots = Snapshots(self._wait_for_hand_over)
        self._shared = Shared(
            kernels,
            collector.chooser,
            self._snapshots,
            self._describe,
            refuse=lambda launch: collector.post(partial(collector.sink.cut, launch)),
        )
        self._devices: dict[int, CuttingDevice] = {}
        self._finished: set[int] = set()
        self._names: dict[int, tuple[str, str]] = {}
        self.handlers: dict[Message, Callable[[Request], None]] = {
            Message.IDENTITY: self._identity,
            Message.CALLS: self._calls,
            Message.PLAN_SNAPSHOT: self._plan,
            Message.SNAPSHOT: self._made,
            Message.SNAPSHOT_GONE: self._gone,
            Message.ARM_SNAPSHOTS: self._arm,
        }

    def hand_over(self, is_last_chance: bool = False) -> None:
        """Only the collector's loop may call this."""
        for launch in self._snapshots.ready(is_last_chance):
            self._collector.sink.cut(launch)

    def end(self) -> None:
        self.hand_over(is_last_chance=True)
        self._collector.sink.passed_over(self._shared.passed)

    def _wait_for_hand_over(self) -> None:
        is_done = threading.Event()
        self._collector.post(self.hand_over)
        self._collector.post(is_done.set)
        is_done.wait()

    def _describe(self, device: int) -> tuple[str, str, Set[str]]:
        return *self._names[device], self._enabled_on(device)

    def _identity(self, request: Request) -> None:
        report, names = request.read(DeviceIdentity)
        identity = reported_identity(report, names)
        self._names[report.device] = identity.name, identity.driver

    def _calls(self, request: Request) -> None:
        key = device_of(request.body)
        if key not in self._devices:
            self._devices[key] = CuttingDevice(key, self._shared)
        if key not in self._finished:
            self._devices[key].calls.replay(request.body)

    def _plan(self, request: Request) -> None:
        asked = request.read(PlanRequest)[0]
        # Another thread may have asked before it learnt that all is done.
        is_late = asked.device in self._finished
        self._connection.reply(b"" if is_late else self._devices[asked.device].plan_snapshot(asked))

    def _made(self, request: Request) -> None:
        self._snapshots.note_made(request.read(SnapshotKey)[0], request.descriptors)

    def _gone(self, request: Request) -> None:
        self._snapshots.note_gone(request.read(SnapshotKey)[0])

    def _arm(self, request: Request) -> None:
        asked = request.read(ArmRequest)[0]
        arming = self._devices[asked.device].arm_snapshots(asked)
        if arming is Arming.FINISHED:
            self._finished.add(asked.device)
            passed = self._shared.passed
            self._shared.passed = PassedOver(passed.launches)
            self._collector.post(partial(self._collector.sink.passed_over, passed))
        self._connection.reply(bytes([arming]))
        if not self._snapshots.are_taken:
            self._collector.post(self.hand_over)
