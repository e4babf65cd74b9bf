"""Joins what was recorded with what was submitted, which gives each launch its number."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from gpusonde.events.bindings import BindingRows
from gpusonde.events.coverage import Use
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.launches.history import CommandList, LaunchHistory, Submitted
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import Group, in_order
from gpusonde.runtimes.stacks import Stacks
from gpusonde.runtimes.vulkan.command_lists import CommandLists, unknown_launches
from gpusonde.runtimes.vulkan.kernels import KernelHandles
from gpusonde.runtimes.vulkan.labels import Labels
from gpusonde.runtimes.vulkan.launch_rows import LaunchRows
from gpusonde.runtimes.vulkan.selection import COMPONENT
from gpusonde.runtimes.vulkan.spanning_labels import SpanningLabels

_ORDERED = ("execute", "recording_ended", "batch_runs", "batch")
# A device, and a queue's handle there.
_Queue = tuple[int, int]


class Launches:
    def __init__(
        self,
        context: RunContext,
        link: ProcessLink,
        devices: Devices,
        stacks: Stacks,
        kernels: KernelHandles,
        labels: Labels,
    ) -> None:
        self.history = link.history = LaunchHistory(
            context.kernels.by_number, context.launch_filter
        )
        self._context = context
        self._link = link
        self._devices = devices
        self._stacks = stacks
        self._kernels = kernels
        self._labels = labels
        self._lists = CommandLists()
        self._spanning = SpanningLabels()
        self._rows = LaunchRows(link.process, context.clock_offset)
        self._upcoming: defaultdict[_Queue, list[CommandList]] = defaultdict(list)
        self._queues: dict[_Queue, int] = {}
        self._bindings = BindingRows()

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        has_table = self._context.selection.launches
        if group := groups.get("launch"):
            stacks = self._stacks.numbers(group, sink) if has_table else 0
            self._lists.record(group, self._kernels.bound(group), self._labels_of(group), stacks)
        if group := groups.get("draws_with"):
            self._lists.record_objects(group, self._kernels.bound(group))
        if group := groups.get("label_left_open"):
            self._spanning.record_left_open(group, self._labels.left_open(group))
        if group := groups.get("outer_label_end"):
            self._spanning.record_ends(group)
        outer_labels = iter(self._labels_of(groups["execute"]) if "execute" in groups else ())
        last_launch = self._link.last_launch
        for name, device, time, fields in in_order(groups, _ORDERED):
            if name == "execute":
                _, outer, offset, render_pass, inner = fields
                self._lists.execute(outer, offset, render_pass, inner, next(outer_labels))
            elif name == "recording_ended":
                self._lists.end(*fields)
                self._spanning.forget(*fields)
            elif name == "batch_runs":
                self._add_to_batch((device, fields[0]), fields[1])
            else:
                self._batch(device, time, *fields)
        if self._link.last_launch > last_launch:
            sink.coverage(Use(COMPONENT, self._link.process, runs_shaders=True, has_launched=True))
        if has_table:
            self._rows.send(groups, sink)
        if self._bindings:
            sink.bindings(self._bindings)
            self._bindings = BindingRows()

    def finish(self, sink: Sink) -> None:
        self._rows.finish(sink)

    def _labels_of(self, group: Group) -> Array:
        labels = self._labels.at(group)
        texts = {label: label.decode() for label in set(labels)}
        return np.array([texts[label] for label in labels], object)

    def _add_to_batch(self, queue: _Queue, recording: int) -> None:
        commands = self._spanning.submit(queue, recording, self._lists.whole(recording))
        if len(commands.rows):
            self._upcoming[queue].append(commands)

    def _batch(self, device: int, time: int, queue: int, count: int, *fields: int) -> None:
        _, submit, first, frame, is_timed, _ = fields
        lists = self._upcoming.pop((device, queue), [])
        if not count:
            return
        if sum(len(each.rows) for each in lists) != count:
            # Events were lost, which is reported where they are counted.
            lists = [unknown_launches(count)]
        link, number = self._link, max(self._devices.number(device), 0)
        queue_number = self._queues.setdefault((device, queue), len(self._queues))
        bound = link.bindings.take(first) if link.bindings else BindingRows()
        self._bindings.extend(bound)
        batch = []
        for commands in lists:
            submitted = Submitted(commands, first, number, queue_number, submit, frame, time)
            first = submitted.end
            batch.append(submitted)
            self.history.add(submitted)
            link.has_wanted_launch = link.has_wanted_launch or self._is_wanted(submitted)
        if link.resource_finder:
            link.resource_finder.add_batch(batch, bound)
        link.last_launch = max(link.last_launch, first - 1)
        link.last_frame = max(link.last_frame, frame)
        if self._context.selection.launches:
            self._rows.add(batch, bool(is_timed))

    def _is_wanted(self, submitted: Submitted) -> bool:
        wanted = self._context.launch_filter
        if wanted.frames and not wanted.frames[0] <= submitted.frame <= wanted.frames[1]:
            return False
        commands = submitted.commands
        if wanted.launches:
            low, high = (max(each - submitted.first, 0) for each in wanted.launches)
            if wanted.launches[1] < submitted.first or wanted.launches[0] >= submitted.end:
                return False
            rows = commands.rows[low : high + 1]
            has_draws = rows["render_pass"].any()
            commands = CommandList(rows, commands.objects if has_draws else frozenset())
        kernels, numbers = self._context.kernels.by_number, (*commands.kernels, *commands.objects)
        return not wanted.kernels or any(wanted.keeps_kernel(kernels[each]) for each in numbers)
