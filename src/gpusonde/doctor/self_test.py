"""The Vulkan program that `gpusonde doctor` runs.

With no argument it lists the devices as JSON. With a device's index, it prints from a shader there.
"""

import json
import sys
from dataclasses import asdict

from gpusonde.client.compute import CommandBuffer, Pipeline
from gpusonde.client.device import Device
from gpusonde.client.ffi import VulkanError
from gpusonde.client.instance import Instance
from gpusonde.doctor import APPLICATION_NAME
from gpusonde.doctor.shader_builder import build_shader

INVOCATIONS = 4
FORMAT, VALUE = "doctor %u", 42
ALLOCATION_BYTES = 4096


def _print_on(device: Device) -> None:
    code = build_shader("doctor", lambda shader: shader.printf(FORMAT, VALUE), INVOCATIONS)
    pipeline = Pipeline(device, code)
    device.allocate(ALLOCATION_BYTES, memory_type=0)
    commands = CommandBuffer(device)
    commands.dispatch(pipeline, groups=1)
    commands.barrier(pipeline)
    commands.submit()
    device.wait()


def main_on(index: int | None) -> None:
    with Instance(APPLICATION_NAME) as instance:
        if index is None:
            print(json.dumps([asdict(instance.describe(e)) for e in instance.physical_devices]))
        else:
            with Device(instance, index) as device:
                _print_on(device)


if __name__ == "__main__":
    try:
        main_on(int(sys.argv[1]) if sys.argv[1:] else None)
    except VulkanError as error:
        sys.exit(str(error))
