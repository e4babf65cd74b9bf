"""One process's Level Zero events, as devices, memory rows, launches and log rows."""

from collections.abc import Iterable, Mapping

import numpy as np

from gpusonde.events.notices import Notice
from gpusonde.events.origins import Detail, Limit
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.event_decoder import EventDecoder
from gpusonde.runtimes.level_zero import codes
from gpusonde.runtimes.level_zero.memory import Memory
from gpusonde.runtimes.level_zero.selection import COMPONENT
from gpusonde.runtimes.level_zero.work import Work
from gpusonde.runtimes.memory_rows import send_memory
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import Group

_GAPS = {"unfollowed": codes.LAUNCHES_UNFOLLOWED, "unknown_extension": codes.UNKNOWN_EXTENSION}


class LevelZeroDecoder(EventDecoder):
    component = COMPONENT
    plumbing = ("libze_", "libgpusonde_")

    def __init__(self, context: RunContext, link: ProcessLink) -> None:
        super().__init__(context, link)
        self._memory = Memory(context, self._stacks)
        self._work = Work(context, link.process, self._devices, self._stacks)
        self._contexts_made = self._contexts_destroyed = 0
        if context.selection.log:
            # Memory statistics do not need pyarrow, which is slow to import.
            from gpusonde.runtimes.level_zero.log_text import LogText

            self._log_text = LogText(self._devices, self._stacks, context.selection.log)

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        super().decode(groups, sink)
        process, selection = self._link.process, self._context.selection
        for name, code in _GAPS.items():
            if group := groups.get(name):
                for call in np.unique(group.text).tolist():
                    sink.notice(code(process=process, call=call.decode()))
        self._contexts_made += len(groups.get("context", ()))
        self._contexts_destroyed += len(groups.get("context_destroyed", ()))
        freed = self._memory.advance(groups)
        launches = self._work.advance(groups, sink)
        if selection.log:
            self._log_text.send(groups, freed, launches, sink)
        if selection.memory:
            send_memory(self._memory.parts(groups, sink), self._devices, sink)

    @property
    def has_open_device(self) -> bool:
        """Level Zero never closes a device, so this goes by the contexts that the program made."""
        has_left = 0 < self._contexts_made <= self._contexts_destroyed
        return self._devices.is_any_open and not has_left

    def tick(self, sink: Sink) -> None:
        for notice in self._work.slow_calls():
            sink.notice(notice)

    def finish(self, sink: Sink) -> None:
        self._work.finish(sink)

    def unfinished_work(self) -> Iterable[Notice]:
        return self._work.gaps()

    def start_again(self) -> None:
        self._work.start_again()

    def _add_devices(self, group: Group, sink: Sink) -> None:
        columns = (group.head["device"].tolist(), group.text, group["largest"].tolist())
        for key, name, largest in zip(*columns, strict=True):
            self._devices.add(
                key,
                name.decode(),
                sink,
                detail=Detail.ALLOCATIONS,
                largest_allocation=Limit("maxMemAllocSize", largest),
                # A request may waive the limit, and then fail for another reason.
                too_large_error="ZE_RESULT_ERROR_UNSUPPORTED_SIZE",
            )
