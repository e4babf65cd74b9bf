"""What a test may need beyond Vulkan's promises. Each function asks the device.

`pytest.mark.needs("imports_the_ring")` skips a test or a parameter where that function says no.
Extensions, optional stages and optional types are not listed: the test programs check for those.
"""

import math
import re
import struct
import tempfile
from functools import cache
from pathlib import Path

from building import compute
from running import cli, command, execute


@cache
def _description():
    """What vulkaninfo says of the first device, which is the one that the test programs use."""
    return re.split(r"(?m)^GPU\d+:$", execute("vulkaninfo").stdout)[1]


def _computed(expression, x):
    """The value of a GLSL expression of `x` on the device, without gpusonde."""
    code = compute(f"float x = uintBitsToFloat(data[0]); data[0] = floatBitsToUint({expression});")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        data.write_bytes(struct.pack("f", x))
        result = execute(*command("compute", shader=code, out=data, **{"in": data}))
        assert result.status == 0, result.stderr
        return struct.unpack_from("f", data.read_bytes())[0]


def runs_on_the_cpu():
    """Only then may a shader hang, since a GPU would be reset."""
    return "PHYSICAL_DEVICE_TYPE_CPU" in _description()


def binds_eight_descriptor_sets():
    return int(re.search(r"maxBoundDescriptorSets += (\d+)", _description())[1]) >= 8


def has_addresses_before_vulkan_1_2():
    return "VK_KHR_buffer_device_address" in _description()


@cache
def imports_the_ring():
    """Otherwise a thread may copy the ring, and an abrupt end cuts that off."""
    printing = command("compute", shader=compute('debugPrintfEXT("here");'))
    return "shared by importing host memory" in cli("run", "--log=Tool", "--", *printing).stderr


@cache
def makes_a_nan_of_a_negative_logarithm():
    return math.isnan(_computed("log(x)", -1))


@cache
def packs_a_large_half_as_infinity():
    return math.isinf(_computed("unpackHalf2x16(packHalf2x16(vec2(x))).x", 70000))


def computes_with_halves():
    return bool(re.search(r"shaderFloat16 += true", _description()))


def has_long_atomics():
    return bool(re.search(r"shaderBufferInt64Atomics += true", _description()))


def lets_a_pipeline_choose_its_subgroup_size():
    stages = re.search(r"requiredSubgroupSizeStages.*\n((?:\s+SHADER_STAGE\w+\n)*)", _description())
    return bool(stages and re.search("COMPUTE|STAGE_ALL$", stages[1], re.MULTILINE))


def usual_subgroup_size():
    return int(re.search(r"\bsubgroupSize += (\d+)", _description())[1])


def is_lavapipe():
    return "DRIVER_ID_MESA_LLVMPIPE" in _description()
