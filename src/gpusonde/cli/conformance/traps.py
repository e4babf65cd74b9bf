"""A trap finds a NaN where it is, finds none where there is none, and changes no result."""

import math
from array import array

from gpusonde.cli.conformance.bench import Bench, require
from gpusonde.cli.conformance.job import BUFFER_BINDING, BUFFER_SET, GROUP_SIZE, Job, Launch
from gpusonde.cli.conformance.shader_builder import ShaderBuilder
from gpusonde.spirv.ir.spec import Op

# Each is a launch of one group, which doubles its own stretch of the buffer.
_KERNELS = ("before", "culprit", "culprit", "after")
_VALUES = range(len(_KERNELS) * GROUP_SIZE)
_NAN_LAUNCH, _NAN_INVOCATIONS = 3, (5, 37)


def _shader(kernel: str) -> bytes:
    shader = ShaderBuilder(kernel)
    float32 = shader.editor.float32()
    element = shader.element(shader.uint(Op.IAdd, shader.argument(), shader.invocation()))
    value = shader.value(Op.Load, float32, element)
    shader.do(Op.Store, element, shader.value(Op.FMul, float32, value, shader.editor.f32(2)))
    return shader.finish()


def _job(values: "array[float]") -> Job:
    launches = [Launch(_shader(name), 1, at * GROUP_SIZE) for at, name in enumerate(_KERNELS)]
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
    for check, verdict in seen.trace.verdicts(["nan", "inf"]).items():
        reasons = "; ".join(verdict.findings + verdict.gaps)
        require(verdict.state == "clean", f"the {check} verdict is {verdict.state}: {reasons}")
    doubled = array("f", [2 * each for each in _VALUES])
    require(seen.result.buffer == doubled.tobytes(), "the trapped shaders' results are wrong")
    return f"clean, and all {len(doubled)} results are right"
