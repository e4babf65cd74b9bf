"""Runs a case's dispatch."""

import ctypes
import time
from dataclasses import dataclass, field

import numpy as np

from gpusonde.cases.contents import Contents, Pieces
from gpusonde.cases.manifest import Device as DeviceName
from gpusonde.client import vk
from gpusonde.client.device import Device
from gpusonde.client.features import Offer
from gpusonde.client.ffi import VulkanError
from gpusonde.replay.devices import Devices, device_of
from gpusonde.replay.limits import buffer_padding
from gpusonde.replay.memory import CaseMemory
from gpusonde.replay.needs import CannotRunError, needs_of
from gpusonde.replay.pipeline import CasePipeline
from gpusonde.replay.shaders import require_fit
from gpusonde.spirv.ir.module import malformed_as_error

_ALL = vk.PIPELINE_STAGE_ALL_COMMANDS_BIT


@dataclass
class Ran:
    device: DeviceName  # with the size of the subgroups that it used
    outputs: Pieces
    # Of each repetition. The first run is not among them, since a driver may compile in it.
    seconds: list[float] = field(default_factory=list)
    is_timed_by_device: bool = True
    varied: int = 0  # the repetitions whose outputs were not the first run's


def run_case(contents: Contents, devices: Devices, subgroup_size: int = 0, repeat: int = 0) -> Ran:
    """Raises CannotRunError, or Error for a case that no device could run."""
    manifest, offer = contents.manifest, devices.for_case(contents.manifest.device)
    size = subgroup_size or manifest.required_subgroup_size
    try:
        with malformed_as_error():
            require_fit(contents)
            needs = needs_of(manifest, contents.interface, devices.instance, offer, size)
        index = devices.instance.physical_devices.index(offer.physical)
        with devices.in_use(), Device(devices.instance, index, needs.enabled) as device:
            memory = CaseMemory(device, manifest, buffer_padding(manifest, offer))
            runner = _Runner(
                device, offer, memory, CasePipeline(device, manifest, contents.code, memory, needs)
            )
            memory.set_inputs(contents.before)
            runner.run(is_first=True)
            own = device_of(offer)
            used = DeviceName(own.name, own.driver, size or own.subgroup_size)
            ran = Ran(used, memory.outputs(contents.after))
            ran.is_timed_by_device = offer.facts.has_timestamps
            for _ in range(repeat):
                ran.seconds.append(runner.run(is_first=False))
                again = memory.outputs(contents.after)
                ran.varied += not all(np.array_equal(again[e], ran.outputs[e]) for e in again)
            return ran
    except (CannotRunError, VulkanError) as error:
        raise CannotRunError(f"{device_of(offer)} cannot run it: {error}") from error


class _Runner:
    def __init__(
        self, device: Device, offer: Offer, memory: CaseMemory, pipeline: CasePipeline
    ) -> None:
        self._device = device
        self._offer = offer
        self._memory = memory
        self._pipeline = pipeline
        self._commands: dict[bool, int] = {}
        self._queries = 0
        if offer.facts.has_timestamps:
            info = vk.QueryPoolCreateInfo(queryType=vk.QUERY_TYPE_TIMESTAMP, queryCount=2)
            self._queries = device.create(vk.CreateQueryPool, vk.DestroyQueryPool, info)

    def run(self, is_first: bool) -> float:
        """Returns the seconds that the dispatch took."""
        if is_first not in self._commands:
            self._commands[is_first] = self._record(is_first)
        began = time.perf_counter()
        vk.QueueSubmit(
            self._device.queue, 1, vk.SubmitInfo(pCommandBuffers=[self._commands[is_first]]), 0
        )
        self._device.wait()
        if not self._queries:
            return time.perf_counter() - began
        stamps = (ctypes.c_uint64 * 2)()
        flags = vk.QUERY_RESULT_64_BIT | vk.QUERY_RESULT_WAIT_BIT
        vk.GetQueryPoolResults(self._device.handle, self._queries, 0, 2, 16, stamps, 8, flags)
        ticks = (stamps[1] - stamps[0]) % (1 << self._offer.timestamp_bits)
        return float(ticks * self._offer.limits.timestampPeriod * 1e-9)

    def _record(self, is_first: bool) -> int:
        info = vk.CommandBufferAllocateInfo(
            commandPool=self._device.command_pool, commandBufferCount=1
        )
        commands: int = vk.AllocateCommandBuffers.get(self._device.handle, info)
        vk.BeginCommandBuffer(commands, vk.CommandBufferBeginInfo())
        if self._queries:
            vk.CmdResetQueryPool(commands, self._queries, 0, 2)
        self._memory.record_upload(commands, is_first)
        _order_all(commands)
        self._stamp(commands, 0)
        self._pipeline.record(commands)
        self._stamp(commands, 1)
        _order_all(commands)
        self._memory.record_download(commands)
        _order_all(commands)
        vk.EndCommandBuffer(commands)
        return commands

    def _stamp(self, commands: int, query: int) -> None:
        if self._queries:
            vk.CmdWriteTimestamp(
                commands, vk.PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._queries, query
            )


def _order_all(commands: int) -> None:
    later = vk.ACCESS_MEMORY_READ_BIT | vk.ACCESS_MEMORY_WRITE_BIT | vk.ACCESS_HOST_READ_BIT
    barrier = vk.MemoryBarrier(srcAccessMask=vk.ACCESS_MEMORY_WRITE_BIT, dstAccessMask=later)
    vk.CmdPipelineBarrier(
        commands, _ALL, _ALL | vk.PIPELINE_STAGE_HOST_BIT, 0, 1, barrier, 0, None, 0, None
    )
