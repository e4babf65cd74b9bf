"""The Vulkan program of every case. Its arguments are a device's index, a job and a result file."""

import pickle
import signal
import struct
import sys
import time
from itertools import chain
from pathlib import Path

from gpusonde.client.compute import Binding, BoundPipeline, CommandBuffer, Pipeline
from gpusonde.client.device import Buffer, Device
from gpusonde.client.ffi import VulkanError
from gpusonde.client.graphics import GraphicsPipeline
from gpusonde.client.instance import Instance
from gpusonde.doctor import APPLICATION_NAME
from gpusonde.doctor.conformance.job import BUFFER_BINDING, BUFFER_SET, SIDE, Job, JobResult, Launch

_ARGUMENT = struct.Struct("I")
# Long enough for the last submit to have begun on most devices.
_SECONDS_BEFORE_KILL = 0.005


def _pipeline(device: Device, launch: Launch, buffer: Buffer) -> BoundPipeline:
    bindings = [Binding(BUFFER_SET, BUFFER_BINDING, buffer, launch.bound)]
    if fragment := launch.fragment_shader:
        return GraphicsPipeline(device, launch.shader, fragment, SIDE, bindings, _ARGUMENT.size)
    return Pipeline(device, launch.shader, bindings, _ARGUMENT.size)


def run_job(device: Device, job: Job) -> JobResult:
    buffer, times = Buffer(device, job.buffer, job.unwritten_bytes), []
    pipelines: dict[tuple[bytes, bytes, range | None], BoundPipeline] = {}
    for each in chain.from_iterable(job.submits):
        if (key := (each.shader, each.fragment_shader, each.bound)) not in pipelines:
            pipelines[key] = _pipeline(device, each, buffer)
    for number, launches in enumerate(job.submits, start=1):
        commands = CommandBuffer(device)
        for each in launches:
            pipeline = pipelines[each.shader, each.fragment_shader, each.bound]
            commands.dispatch(pipeline, each.groups, _ARGUMENT.pack(each.argument))
            if each.has_barrier:
                commands.barrier(pipeline)
        start = time.monotonic_ns()
        commands.submit()
        if job.is_killed and number == len(job.submits):
            time.sleep(_SECONDS_BEFORE_KILL)
            signal.raise_signal(signal.SIGKILL)
        device.wait()
        times.append(time.monotonic_ns() - start)
    return JobResult(buffer.read(), times)


def main(index: str, job_file: str, result_file: str) -> None:
    job: Job = pickle.loads(Path(job_file).read_bytes())
    with Instance(APPLICATION_NAME) as instance, Device(instance, int(index), job.features) as gpu:
        result = run_job(gpu, job)
    Path(result_file).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except VulkanError as error:
        sys.exit(str(error))
