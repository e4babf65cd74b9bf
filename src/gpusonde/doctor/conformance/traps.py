"""A trap finds a NaN where it is, finds none where there is none, and changes no result."""

import math
from array import array

from gpusonde.doctor.conformance.bench import Bench, require
from gpusonde.doctor.conformance.job import BUFFER_BINDING, BUFFER_SET, GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.spirv.ir.spec import Op

# Each is a launch of one group, which doubles its own stretch of the buffer.
_KERNELS = ("before", "culprit", "culprit", "after")
_VALUES = range(len(_KERNELS) * GROUP_SIZE)
_NAN_LAUNCH, _NAN_INVOCATIONS = 3, (5, 37)


def doubling(shader: ShaderBuilder) -> None:
    """Doubles the stretch of the buffer that starts at the launch's argument."""
    element = shader.element(shader.argument() + shader.invocation())
    value = element.load()
    element.store(shader.op(Op.FAdd, value.type, value, value))


def _job(values: "array[float]") -> Job:
    shaders = [build_shader(name, doubling) for name in _KERNELS]
    launches = [Launch(code, 1, at * GROUP_SIZE) for at, code in enumerate(shaders)]
    return Job([launches], values.tobytes())


def finds_nan(bench: Bench) -> str:
    """The NaNs are loaded, since Vulkan does not promise that any operation makes one."""
    values = array("f", _VALUES)
    for invocation in _NAN_INVOCATIONS:
        values[(_NAN_LAUNCH - 1) * GROUP_SIZE + invocation] = math.nan
    trace = bench.observe(_job(values), "--trap-nan").trace
    state = trace.verdicts("nan")["nan"].state
    require(state == "found", f"the verdict is {state}, though NaNs were loaded")
    columns = ["x", "kernel", "launch", "set", "binding"]
    rows = trace.messages.select(columns).sort_by("x").to_pylist()
    found = [tuple(row.values()) for row in rows]
    kernel = _KERNELS[_NAN_LAUNCH - 1]
    planted = [(x, kernel, _NAN_LAUNCH, BUFFER_SET, BUFFER_BINDING) for x in _NAN_INVOCATIONS]
    require(found == planted, f"{', '.join(columns)} are {found[:3]}, not {planted}")
    return f"{len(found)} NaNs found, each with its invocation, kernel, launch and binding"


def calls_clean(bench: Bench) -> str:
    seen = bench.observe(_job(array("f", _VALUES)), "--trap-nan", "--trap-inf")
    seen.require_clean(["nan", "inf"])
    doubled = array("f", [2 * each for each in _VALUES])
    require(seen.result.buffer == doubled.tobytes(), "the trapped shaders' results are wrong")
    return f"clean, and all {len(doubled)} results are right"
