"""The Vulkan program that `gpusonde doctor` runs.

With no argument it lists the devices as JSON. With a device's index, it prints from a shader there.
"""

import json
import sys
from array import array
from dataclasses import asdict

from gpusonde.passes.printf import PRINTF_SET
from gpusonde.runtimes.vulkan.self_test_api import Vulkan, info
from gpusonde.runtimes.vulkan.self_test_device import Device, describe
from gpusonde.spirv.ir import spec
from gpusonde.spirv.ir.editor import encode
from gpusonde.spirv.ir.module import string_words
from gpusonde.spirv.ir.spec import Op

INVOCATIONS = 4
FORMAT, VALUE = "doctor %u", 42
ALLOCATION_BYTES = 4096


def built_in_shader() -> bytes:
    prints, main, text, void, signature, uint, value, label, result, bound = range(1, 11)
    words = [
        *(spec.MAGIC, 0x10000, 0, bound, 0),
        *encode(Op.Capability, spec.Capability.Shader),
        *encode(Op.Extension, *string_words("SPV_KHR_non_semantic_info")),
        *encode(Op.ExtInstImport, prints, *string_words(PRINTF_SET)),
        *encode(Op.MemoryModel, spec.AddressingModel.Logical, spec.MemoryModel.GLSL450),
        *encode(Op.EntryPoint, spec.ExecutionModel.GLCompute, main, *string_words("main")),
        *encode(Op.ExecutionMode, main, spec.ExecutionMode.LocalSize, INVOCATIONS, 1, 1),
        *encode(Op.String, text, *string_words(FORMAT)),
        *encode(Op.TypeVoid, void),
        *encode(Op.TypeFunction, signature, void),
        *encode(Op.TypeInt, uint, 32, 0),
        *encode(Op.Constant, uint, value, VALUE),
        *encode(Op.Function, void, main, spec.NO_CONTROL, signature),
        *encode(Op.Label, label),
        *encode(Op.ExtInst, void, result, prints, 1, text, value),
        *encode(Op.Return),
        *encode(Op.FunctionEnd),
    ]
    return array("I", words).tobytes()


def _print_on(vk: Vulkan, physical: int) -> None:
    with Device(vk, physical) as device:
        layout = device.create("PipelineLayout", info("PIPELINE_LAYOUT_CREATE_INFO"))
        pipeline = device.pipeline(built_in_shader(), layout)
        device.allocate(ALLOCATION_BYTES, memory_type=0)
        commands = device.begin()
        device.dispatch(commands, pipeline, groups=1)
        device.submit(commands)
        device.wait()


def main_on(index: int | None) -> None:
    with Vulkan() as vk:
        if index is None:
            print(json.dumps([asdict(describe(vk, each)) for each in vk.devices()]))
        else:
            _print_on(vk, vk.devices()[index])


if __name__ == "__main__":
    main_on(int(sys.argv[1]) if sys.argv[1:] else None)
