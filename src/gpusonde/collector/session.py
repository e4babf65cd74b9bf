"""Answers one process's probe. It runs on its own thread, so slow output never holds it up."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from gpusonde.collector.control import Connection, Request
from gpusonde.errors import Error
from gpusonde.events.notices import Notice, Weight
from gpusonde.passes.ring_emitter import RingTarget
from gpusonde.runtimes.registry import RUNTIMES
from gpusonde.runtimes.runtime import RecordDecoder, Runtime
from gpusonde.wire import control
from gpusonde.wire.control import Message, Problem, RuntimeId

if TYPE_CHECKING:
    from gpusonde.collector.loop import Collector

# Programs try one configuration after another, so these matter only if all of them fail.
_CREATION_FAILURES = (Problem.INSTANCE_FAILED, Problem.DEVICE_FAILED)


class Session:
    def __init__(self, collector: Collector, connection: Connection) -> None:
        self.process = connection.process
        self.connection = connection
        self._collector = collector
        self._runtime_id = RuntimeId.VULKAN
        self._records: RecordDecoder | None = None
        self._device_names: dict[int, str] = {}
        self._targets: dict[int, RingTarget] = {}
        self._shaders: dict[int, bytes] = {}
        self._shader_names: dict[int, str] = {}
        self._handlers: dict[Message, Callable[[Request], None]] = {
            Message.HELLO: self._hello,
            Message.DEVICE: self._device,
            Message.NOTICE: self._notice,
            Message.RING: self._ring,
            Message.RING_CLOSED: self._ring_closed,
            Message.EVENT_RING: self._event_ring,
            Message.SHADER: self._shader,
            Message.SHADER_NAME: self._shader_name,
            Message.SHADER_GONE: self._shader_gone,
            Message.INSTRUMENT: self._instrument,
            Message.WAKE: lambda _: collector.wake(),
            Message.FLUSH: self._flush,
            Message.RECORD: self._record,
        }

    @property
    def runtime(self) -> Runtime:
        return RUNTIMES[self._runtime_id]

    def serve(self) -> None:
        collector = self._collector
        collector.post(partial(collector.sessions.add, self))
        try:
            for request in self.connection.requests():
                self._handlers[request.kind](request)
        except Exception as error:
            # Closing the socket makes the probe step aside, whatever it was waiting for.
            cause = str(error) if isinstance(error, Error) else repr(error)
            text = f"process {self.process} runs on unobserved: {cause}"
            collector.notify(Notice(Weight.LOSS, text))
        finally:
            self.connection.close()
            collector.post(partial(collector.close_session, self))

    def _hello(self, request: Request) -> None:
        hello, _ = request.read(control.Hello)
        if hello.version != control.PROTOCOL_VERSION:
            raise Error("its probe belongs to another version of gpusonde; reinstall gpusonde")
        self._runtime_id = RuntimeId(hello.runtime)
        self._collector.tally.probes.add(self._runtime_id)
        self.connection.reply(bytes(self._collector.options.settings(self.runtime)))

    def _device(self, request: Request) -> None:
        key, name = request.read(control.DeviceKey)
        self._device_names[key.device] = name.decode(errors="replace")
        self._collector.tally.devices.add(self._runtime_id)

    def _notice(self, request: Request) -> None:
        notice, _ = request.read(control.Notice)
        problem, tally = Problem(notice.problem), self._collector.tally
        if problem is Problem.NO_EVENT_RING:
            cause = f"the program could not make shared memory ({os.strerror(notice.detail)})"
            text = (
                f"there are no memory statistics and no log: {cause}; check ulimit -f and ulimit -n"
            )
            self._collector.notify(Notice(Weight.LOSS, text))
            return
        device = self._device_names.get(notice.device, "")
        text = self.runtime.describe_problem(problem, device, notice.detail)
        if problem in _CREATION_FAILURES:
            tally.creation_failure = text
        else:
            tally.explained |= bool(notice.device)
            self._collector.notify(Notice(Weight.PROBLEM, text))

    def _ring(self, request: Request) -> None:
        collector, options = self._collector, self._collector.options
        info, _ = request.read(control.RingInfo)
        target = self._targets[info.device] = RingTarget(
            info.counters_address, info.slots_address, options.ring_slots, options.dispatch_ids
        )
        collector.post(
            partial(collector.open_ring, self, info.device, request.descriptors[0], target)
        )

    def _ring_closed(self, request: Request) -> None:
        device = request.read(control.DeviceKey)[0].device
        self._collector.post(partial(self._collector.rings.close_device, self, device))

    def _event_ring(self, request: Request) -> None:
        self._collector.post(partial(self._collector.open_event_ring, self, *request.descriptors))

    def _shader(self, request: Request) -> None:
        key, code = request.read(control.ShaderKey)
        if self._collector.shaders.admit(code):
            self._shaders[key.shader] = code

    def _shader_name(self, request: Request) -> None:
        key, name = request.read(control.ShaderKey)
        self._shader_names[key.shader] = name.decode(errors="replace")
        if code := self._shaders.get(key.shader):
            self._collector.shaders.rename(code, self._shader_names[key.shader])

    def _shader_gone(self, request: Request) -> None:
        key = request.read(control.ShaderKey)[0].shader
        self._shaders.pop(key, None)
        self._shader_names.pop(key, None)

    def _instrument(self, request: Request) -> None:
        asked, shaders = request.read(control.InstrumentRequest)[0], self._collector.shaders
        result = b""
        if code := self._shaders.get(asked.shader):
            name = self._shader_names.get(asked.shader, "")
            result = shaders.instrument(code, name, self._targets[asked.device])
        self.connection.reply(bytes(control.Instrumented(len(shaders.table.sites))) + result)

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
