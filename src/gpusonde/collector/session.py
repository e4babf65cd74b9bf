"""One process's probe. Its requests are answered on a thread of their own, so that slow output
never holds it up. All that touches a ring or the sink is posted to the collector's loop."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from gpusonde.collector.control import Connection, Request
from gpusonde.collector.departures import ProcessHandle
from gpusonde.collector.rings.files import RingFiles
from gpusonde.collector.shaders.process_shaders import ProcessShaders
from gpusonde.collector.state import CollectorState
from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.coverage import Use
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.passes.linking import RingTarget
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.registry import RUNTIMES
from gpusonde.runtimes.runtime import RecordDecoder, Runtime
from gpusonde.runtimes.shared_serials import SharedSerials
from gpusonde.wire import control
from gpusonde.wire.control import Message, Problem, RuntimeId

if TYPE_CHECKING:
    from gpusonde.collector.cutting.process_cutter import ProcessCutter
    from gpusonde.collector.rings.event_ring import EventRing
    from gpusonde.collector.rings.reader import RingReader
    from gpusonde.events.hazards import CountedHazard

_SHORT_RUN_SECONDS = 2


class Session:
    def __init__(self, collector: CollectorState, connection: Connection) -> None:
        self.process = connection.process
        self.connection = connection
        self._collector = collector
        self._handle = ProcessHandle(self.process)
        self.runtime = Runtime()
        self._unopened_events: int | None = None
        self._events: EventRing | None = None
        self._creation_failure: Notice | None = None
        self._is_of_earlier_capture = False
        self._records: RecordDecoder | None = None
        self._cutter: ProcessCutter | None = None
        self._device_names: dict[int, str] = {}
        self._link = ProcessLink(self.process, KernelBook(collector.context.kernels, self.process))
        self._shaders = ProcessShaders(
            connection, collector.shaders, self._link.kernels, collector.options
        )
        self._readers: dict[int, list[RingReader]] = {}  # by device
        self._started = time.monotonic()
        # Where each message ring's writers were, some time after all before a launch had ended.
        self._settled: tuple[int, list[tuple[RingReader, int]]] = (0, [])
        self._handlers: dict[Message, Callable[[Request], None]] = {
            Message.HELLO: self._hello,
            Message.DEVICE: self._device,
            Message.ENVIRONMENT: partial(collector.proofs.note_environment, self.process),
            Message.IDENTITY: partial(collector.proofs.note_identity, self.process),
            Message.NOTICE: self._notice,
            Message.RING: self._ring,
            Message.RING_CLOSED: self._ring_closed,
            Message.EVENT_RING: self._event_ring,
            Message.WAKE: self._wake,
            Message.FLUSH: self._flush,
            Message.RECORD: self._record,
            Message.CALLS: self._calls,
            Message.DESCRIPTOR_TABLE: self._descriptor_table,
            Message.FOOTPRINTS: self._footprints,
            Message.CATCH_UP: lambda _: connection.reply(),
            Message.DESCRIPTOR_READS: self._descriptor_reads,
            **self._shaders.handlers,
        }

    @property
    def has_device(self) -> bool:
        return bool(self._device_names)

    def serve(self) -> None:
        try:
            for request in self.connection.requests():
                self._handlers[request.kind](request)
        except Exception as error:
            # Closing the socket makes the probe step aside, whatever it was waiting for.
            cause = str(error) if isinstance(error, Error) else repr(error)
            self._collector.notify(codes.PROCESS_UNOBSERVED(process=self.process, cause=cause))
        finally:
            self.connection.close()
            self._link.kernels.close()
            if self._link.bindings:
                self._link.bindings.close()
            if self.runtime.runs_shaders:
                self._collector.proofs.note_departure(self.process)

    def tick(self) -> None:
        if self._cutter:
            self._cutter.hand_over()
        # A short run has no need of its events, but a hang must be noticed.
        if time.monotonic() - self._started > _SHORT_RUN_SECONDS:
            self._open_events()
        if self._events:
            self._forget_settled_launches()
            self._read_events()
            self._events.decoder.tick(self._collector.sink)

    def _forget_settled_launches(self) -> None:
        launch, positions = self._settled
        if self._link.history and all(reader.consumed >= end for reader, end in positions):
            self._link.history.forget_before(launch)
            readers = chain.from_iterable(self._readers.values())
            positions = [(each, each.consumed + each.backlog()) for each in readers]
            self._settled = self._link.oldest_unfinished, positions

    def _read_events(self) -> None:
        if self._events:
            self._collector.rings.drain(self._events)

    def start_again(self) -> None:
        self._is_of_earlier_capture = True
        self._creation_failure = None
        if self._link.bindings:
            self._link.bindings.start_again()
        if self._events:
            self._events.decoder.start_again()

    def report_gaps(self) -> None:
        sink = self._collector.sink
        if self._creation_failure and not self._device_names:
            self._collector.tally.has_creation_failure = True
            sink.notice(self._creation_failure)
        if self._events is None:
            return
        tally, link = self._collector.tally, self._link
        tally.has_wanted_launch |= link.has_wanted_launch
        tally.launched_kernels.update(link.history.launched if link.history else ())
        tally.last_launch = max(tally.last_launch, link.last_launch)
        tally.last_frame = max(tally.last_frame, link.last_frame)
        if self._events.reader.counters.has_unsent_problem:
            sink.notice(codes.PROCESS_DISCONNECTED(process=self.process))
        for notice in self._events.decoder.unfinished_work():
            sink.notice(notice)
        if link.history:
            kernels = self._collector.context.kernels.by_number
            launched = (kernels[number] for number in link.history.launched)
            tally.naming_advice = tally.naming_advice or self._shaders.framework.advice(launched)

    def report_if_midway(self) -> None:
        """For a child at the end of a capture. One from before the capture may be a server."""
        if (
            self._events
            and self._events.decoder.has_open_device
            and not self._is_of_earlier_capture
        ):
            self._collector.sink.notice(codes.STILL_RUNNING(process=self.process))

    def end(self, is_running: bool) -> None:
        """Takes the last that its rings hold, and says so if the process was cut short."""
        collector = self._collector
        collector.rings.close_all_of(self)
        if self._cutter:
            self._cutter.end()
        if self._events:
            self._events.decoder.finish(collector.sink)
        if compiling := self._instrumented_kernels_in_compiler():
            collector.tally.compiling[self.process] = compiling
        if is_running:
            # It may yet make a device, which no outer run can see either.
            collector.outer_runs.report_taken(self.process)
            collector.sink.notice(codes.STOPPED_FOLLOWING(process=self.process))
        elif self.process != collector.program:
            self._report_sudden_end()
        self.report_gaps()
        self._handle.close()
        # At once, since a ring's mapping holds a descriptor.
        self._events, self._readers, self._settled = None, {}, (0, [])
        self._link.counters.clear()
        if self._unopened_events is not None:
            os.close(self._unopened_events)
            self._unopened_events = None

    def _instrumented_kernels_in_compiler(self) -> list[Kernel]:
        """Each has only those of its shaders that are instrumented, and have yet to report."""
        sites = self._collector.context.sites.sites
        heard = {sites[number].shader for number in self._collector.tally.delivered}
        unproven = self._link.kernels.instrumented - heard
        return [
            replace(kernel, shaders=shaders)
            for kernel in self._link.may_be_compiling()
            if (shaders := tuple(each for each in kernel.shaders if each in unproven))
        ]

    def _report_sudden_end(self) -> None:
        events, collector = self._events, self._collector
        if not events or not events.decoder.has_open_device:
            return
        code = self._handle.exit_code()
        if events.reader.counters.has_exited:
            collector.report_death_in_compiler(self.process, code or 0)
            return
        if code is None:
            collector.sink.notice(codes.PROCESS_VANISHED(process=self.process))
        elif code < 0:
            collector.sink.notice(codes.PROCESS_KILLED(process=self.process, number=-code))
        collector.report_death_in_compiler(self.process, code)

    def _hello(self, request: Request) -> None:
        hello, _ = request.read(control.Hello)
        if hello.version != control.PROTOCOL_VERSION:
            raise Error("its probe belongs to another version of gpusonde; reinstall gpusonde")
        self.runtime = RUNTIMES[RuntimeId(hello.runtime)]
        self._collector.tally.probes.add(self.runtime)
        if self.runtime.runs_shaders:
            self._shaders.note_files()
        if self.runtime.runs_shaders and self._collector.options.records_bindings:
            self._track_bindings()
        self.connection.reply(bytes(self._collector.options.settings(self.runtime)))
        if self.runtime.runs_shaders and self._collector.options.cutting:
            self._cut_launches()

    def _cut_launches(self) -> None:
        # Slow to import.
        from gpusonde.collector.cutting.process_cutter import ProcessCutter

        kernels, enabled_on = self._link.kernels, self._shaders.enabled_on
        self._cutter = ProcessCutter(self._collector, self.connection, kernels, enabled_on)
        self._handlers |= self._cutter.handlers

    def _track_bindings(self) -> None:
        # Slow to import.
        from gpusonde.runtimes.vulkan.bindings.tracker import BindingTracker
        from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets

        collector = self._collector
        outlets = Outlets(
            self.process,
            self._link.kernels,
            collector.notify,
            frozenset(collector.options.inspection.traps),
            collector.shaders.memories,
            collector.options.launch_filter,
            cover=lambda entry: collector.post(partial(collector.sink.coverage, entry)),
            report=lambda hazards: collector.post(partial(self._note_hazards, hazards)),
        )
        self._link.bindings = BindingTracker(SharedSerials(collector.context), outlets)

    def _note_hazards(self, hazards: list[CountedHazard]) -> None:
        # Their call stacks and resources are told of in events.
        self._open_events()
        self._read_events()
        for each in hazards:
            each.process = self.process
            each.stack_numbers = self._link.number_stacks(each, self._collector.sink)
            self._collector.tally.note_hazard(each)

    def _footprints(self, request: Request) -> None:
        assert self._link.bindings
        self._link.bindings.take_footprints(request.body)

    def _calls(self, request: Request) -> None:
        assert self._link.bindings
        self._link.bindings.feed(request.body)

    def _descriptor_table(self, request: Request) -> None:
        assert self._link.bindings
        self.connection.reply(self._link.bindings.descriptor_table(request.body))

    def _descriptor_reads(self, request: Request) -> None:
        assert self._link.bindings
        self.connection.reply(self._link.bindings.descriptor_reads(request.body))

    def _device(self, request: Request) -> None:
        key, name = request.read(control.DeviceKey)
        if not self.has_device:
            self._collector.outer_runs.report_taken(self.process)
        self._device_names[key.device] = name.decode(errors="replace")
        self._collector.tally.devices.add(self.runtime)
        self._collector.post(self._note_use)

    def _note_use(self) -> None:
        runtime = self.runtime
        if runtime.component and self._device_names:
            self._collector.sink.coverage(
                Use(runtime.component, self.process, runtime.runs_shaders)
            )

    def _notice(self, request: Request) -> None:
        report, _ = request.read(control.Notice)
        problem, collector = Problem(report.problem), self._collector
        if problem is Problem.NO_EVENT_RING:
            error = os.strerror(report.detail)
            collector.notify(codes.NO_EVENT_RING(process=self.process, error=error))
            return
        notice = self.runtime.problems[problem](
            process=self.process,
            device=self._device_names.get(report.device, ""),
            **self.runtime.describe_detail(report.detail),
        )
        if problem in self.runtime.creation_failures:
            self._creation_failure = notice
        else:
            collector.notify(notice)

    def _ring(self, request: Request) -> None:
        info, _ = request.read(control.RingInfo)
        older = self._shaders.targets.get(info.device)
        first = older.launch_counters_address if older else 0
        on_host = info.slots_address - info.counters_size
        target = RingTarget(info.counters_address, info.slots_address, info.slots, first, on_host)
        self._shaders.targets[info.device] = target
        files = RingFiles(request.descriptor, info.counters_size)
        self._collector.post(partial(self._open_ring, info.device, files, target))

    # NumPy is slow to import, and a program with no ring to read has no need of it.

    def _open_ring(self, device: int, files: RingFiles, target: RingTarget) -> None:
        from gpusonde.collector.rings.attribution import Attribution
        from gpusonde.collector.rings.message_ring import MessageRing

        collector, context = self._collector, self._collector.context
        attribution = Attribution(
            self._link, context.kernels.by_number, collector.options, self._read_events
        )
        sites = context.sites.sites
        ring = MessageRing(files, target, self.process, sites, attribution)
        self._readers.setdefault(device, []).append(ring.reader)
        self._link.counters.setdefault(device, []).append(ring.reader.counters)
        collector.rings.add(ring, self, device)
        self._open_events()

    def _open_events(self) -> None:
        descriptor, self._unopened_events = self._unopened_events, None
        if descriptor is not None:
            from gpusonde.collector.rings.event_ring import EventRing

            context = self._collector.context
            self._events = EventRing(descriptor, self.runtime, context, self._link, self._note_use)
            self._collector.rings.add(self._events, self)

    def _wake(self, _: Request) -> None:
        self._collector.post(self._open_events)
        self._collector.wake()

    def _ring_closed(self, request: Request) -> None:
        device = request.read(control.DeviceKey)[0].device
        self._collector.post(partial(self._close_ring, device))

    def _close_ring(self, device: int) -> None:
        # First, since the ring tells which launch had begun if the device was lost.
        self._read_events()
        self._collector.rings.close_device(self, device)
        self._readers.pop(device, None)
        self._link.counters.pop(device, None)
        self._settled = (0, [])

    def _event_ring(self, request: Request) -> None:
        self._unopened_events = request.descriptor
        if self._collector.options.needs_events:
            self._collector.post(self._open_events)

    def _record(self, request: Request) -> None:
        collector = self._collector
        assert self.runtime.record_decoder
        self._records = self._records or self.runtime.record_decoder(
            collector.context, self.process
        )
        collector.post(partial(self._records.decode, request.body, collector.sink))
        # The adapter waits for this, so that records cannot pile up here.
        collector.post(self.connection.reply)

    def _flush(self, _: Request) -> None:
        self._collector.post(self._collector.rings.flush)
        self._collector.post(self.connection.reply)
