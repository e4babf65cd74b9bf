"""A firmware's byte stream, as devices, messages, memory rows and log rows."""

import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gpusonde.errors import Error
from gpusonde.events.coverage import Use
from gpusonde.events.log import log_batch
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Detail, Device
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware import codes, log
from gpusonde.runtimes.firmware.frames import FrameFinder, Frames
from gpusonde.runtimes.firmware.image import Image
from gpusonde.runtimes.firmware.losses import Losses
from gpusonde.runtimes.firmware.memory import Heaps
from gpusonde.runtimes.firmware.prints import Prints
from gpusonde.runtimes.log_rows import in_order
from gpusonde.wire import firmware as wire
from gpusonde.wire.events import LogType

_LogParts = list[tuple[Array, pa.RecordBatch]]


class FirmwareDecoder:
    """Each start of the firmware is a device. The sink is started at the first."""

    def __init__(self, image: Image, selection: EventSelection, sink: Sink) -> None:
        self.status: int | None = None
        self.devices = 0
        self.has_ended = False
        self._has_hello = False
        self._exited: set[int] = set()
        self._image, self._selection, self._sink = image, selection, sink
        self._finder, self._losses, self._heaps = FrameFinder(image), Losses(), Heaps(image)
        self._prints, self._logs = Prints(image), Prints(image)
        self._warned = self._printed = self._filtered = 0
        self._is_print, self._is_log, self._is_kept = np.zeros((3, wire.MAX_SITES), bool)
        for number, site in image.sites.items():
            self._is_print[number] = bool(site.line and not site.log_type)
            if site.log_type:
                self._is_log[number] = True
                self._is_kept[number] = self._keeps(site.log_type, site.level)
        if symbol := image.displaced_symbol:
            elf, section = str(image.path), wire.SITES_SECTION
            sink.notice(codes.DATA_DISPLACED(elf=elf, section=section, symbol=symbol))

    @property
    def is_started(self) -> bool:
        return self.devices > 0

    @property
    def lacks_an_exit(self) -> bool:
        return len(self._exited) < self.devices

    def feed(self, chunk: bytes, is_last: bool = False) -> None:
        frames, now = self._finder.feed(chunk, is_last), time.time_ns()
        sites, is_start = frames.sites, self._losses.count(frames)
        devices = self._device_numbers(is_start)
        self._show_prints(frames, self._is_print[sites])
        parts = self._memory(frames, devices, now)
        self._filtered += int((self._is_log[sites] & ~self._is_kept[sites]).sum())
        if len(rows := np.flatnonzero(self._is_kept[sites])):
            own = frames.select(rows)
            lines = log.own_lines(self._image, own, self._logs.messages(own), devices[rows], now)
            parts.append((rows, lines))
        for row in np.flatnonzero(sites <= wire.EXIT).tolist():
            frame = frames.select(slice(row, row + 1))
            parts += self._start_or_end(frame, row, int(devices[row]), now)
        if parts:
            self._sink.log(in_order(parts))

    def _keeps(self, log_type: LogType, level: int = 1) -> bool:
        return level <= self._selection.log.level(wire.COMPONENT, log_type.value)

    def _device_numbers(self, is_start: Array) -> Array:
        numbers: Array = (self.devices + is_start.cumsum() - 1).astype(np.uint32)
        for number in numbers[is_start].tolist():
            if number == 0:
                self._sink.start()
                self._sink.coverage(Use(wire.COMPONENT, 0))
            elif number == 1:
                self._sink.notice(codes.STARTED_AGAIN())
            name = self._image.path.name
            self._sink.device(Device(number, 0, wire.COMPONENT, name, detail=Detail.ALLOCATIONS))
            self.devices += 1
        return numbers

    def _show_prints(self, frames: Frames, is_print: Array) -> None:
        batch = self._prints.messages(frames.select(is_print))
        for site in batch.sites[self._warned :]:
            if site.warning:
                self._sink.notice(codes.FIRMWARE_FORMAT_WARNING(warning=site.warning))
        self._warned, self._printed = len(batch.sites), self._printed + len(batch)
        before = np.append(0, is_print.cumsum())
        output = [(before[row], text) for row, text in self._losses.text_between(frames)]
        self._sink.interleaved(batch, output)

    def _memory(self, frames: Frames, devices: Array, now: int) -> _LogParts:
        chosen = np.flatnonzero((frames.sites > wire.EXIT) & (frames.sites < wire.FIRST_SITE))
        if not len(chosen):
            return []
        own = frames.select(chosen)
        rows = self._heaps.rows(own, devices[chosen], now, self._sink)
        if self._selection.memory:
            self._sink.memory(rows[(rows["block"] != 0) | (rows["event"] == MemoryEvent.FAIL)])
        kept = np.full(len(rows), self._keeps(LogType.ALLOC))
        if self._keeps(LogType.ERROR):
            kept |= rows["event"] == MemoryEvent.FAIL
        if not kept.any():
            return []
        return [(chosen[kept], log.memory_lines(rows[kept], self._heaps.addresses(own)[kept]))]

    def _start_or_end(self, frame: Frames, row: int, device: int, now: int) -> _LogParts:
        log_type, event, text = LogType.INIT, "start", "the firmware started"
        if frame.sites[0] == wire.HELLO:
            self._has_hello = True
        else:
            status = int(frame.value(0).astype(np.int32)[0])
            log_type, event, text = LogType.DEINIT, "exit", f"main returned {status}"
            self.status, self.has_ended = self.status or status, self._has_hello
            self._exited.add(device)
            if status:
                self._sink.notice(codes.MAIN_FAILED(status=status))
        line = {**log.ORIGIN, "time_ns": int(frame.times(now)[0]), "device": device, "level": 1}
        line |= {"type": log_type.value, "event": event, "text": text}
        return [(np.array([row]), log_batch([line]))] if self._keeps(log_type) else []

    def finish(self) -> None:
        self.feed(b"", is_last=True)
        if not self.devices:
            raise Error(
                f"no frame of {self._image.path} arrived; check that it runs, that it calls "
                "gpusonde, and that its port writes to this stream"
            )
        for notice in self._closing_notices():
            self._sink.notice(notice)

    def _closing_notices(self) -> Iterator[Notice]:
        yield from self._losses.notices()
        for number, count in sorted((self._prints.cut_strings + self._logs.cut_strings).items()):
            site = self._image.sites[number]
            size = wire.STRING_BYTES
            yield codes.STRINGS_CUT(file=site.file, line=site.line, count=count, size=size)
        if self._heaps.unknown_frees:
            yield codes.UNKNOWN_FREES(count=self._heaps.unknown_frees)
        if self.lacks_an_exit:
            yield codes.NO_EXIT_RECORD()
        if self._filtered:
            yield codes.LOG_FILTERED(count=self._filtered)
        elif not self._printed and not self._logs.sites.sites:
            yield codes.SILENT_FIRMWARE()
