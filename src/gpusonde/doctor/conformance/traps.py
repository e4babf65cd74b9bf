"""A trap finds a NaN where it is, finds none where there is none, and changes no result."""

import math
from array import array
from functools import partial

from gpusonde.doctor.bugs import doubling
from gpusonde.doctor.conformance.bench import Bench, NotOffered, require
from gpusonde.doctor.conformance.job import BUFFER_BINDING, BUFFER_SET, GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.spirv.ir.spec import Glsl, Op

# Each is a launch of one group, which doubles its own stretch of the buffer.
_KERNELS = ("before", "culprit", "culprit", "after")
_VALUES = range(len(_KERNELS) * GROUP_SIZE)
_NAN_LAUNCH, _NAN_INVOCATIONS = 3, (5, 37)
# With operands for which IEEE 754 gives a NaN. Those that take one are of GLSL.std.450.
_UNDEFINED: dict[str, tuple[int, tuple[float, ...]]] = {
    "0/0": (Op.FDiv, (0, 0)),
    "inf-inf": (Op.FSub, (math.inf, math.inf)),
    "0*inf": (Op.FMul, (0, math.inf)),
    "sqrt(-1)": (Glsl.Sqrt, (-1,)),
    "log(-1)": (Glsl.Log, (-1,)),
    "asin(2)": (Glsl.Asin, (2,)),
}
# An operation's two operands and its result.
_FLOATS_EACH = 3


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


def _operating(shader: ShaderBuilder, operation: int, count: int) -> None:
    start = shader.argument()
    operands = [shader.element(start + at).load() for at in range(count)]
    if count == 2:
        result = shader.op(operation, operands[0].type, *operands)
    else:
        result = shader.op(Op.ExtInst, operands[0].type, shader.editor.glsl, operation, *operands)
    shader.element(start + (_FLOATS_EACH - 1)).store(result)


def finds_made_nans(bench: Bench) -> str:
    """Vulkan promises no NaN of these, so the trap must agree with what each left in the buffer."""
    values, launches = array("f"), []
    for name, (operation, operands) in _UNDEFINED.items():
        body = partial(_operating, operation=operation, count=len(operands))
        launches.append(Launch(build_shader(name, body, group_size=1), 1, len(values)))
        values.extend([*operands, 0, 0][:_FLOATS_EACH])
    seen = bench.observe(Job([launches], values.tobytes()), "--trap-nan")
    results = array("f", seen.result.buffer)[_FLOATS_EACH - 1 :: _FLOATS_EACH]
    made = [name for name, result in zip(_UNDEFINED, results, strict=True) if math.isnan(result)]
    fired = set(seen.trace.messages["launch"].to_pylist())
    found = [name for launch, name in enumerate(_UNDEFINED, start=1) if launch in fired]
    require(found == made, f"the driver made a NaN of {made}, and the trap found those of {found}")
    if not made:
        raise NotOffered("the driver made no NaN of any undefined operation")
    spared = ", ".join(name for name in _UNDEFINED if name not in made)
    return f"found in {', '.join(made)}" + (spared and f"; the driver makes none of {spared}")


def calls_clean(bench: Bench) -> str:
    seen = bench.observe(_job(array("f", _VALUES)), "--trap-nan", "--trap-inf")
    seen.require_clean(["nan", "inf"])
    doubled = array("f", [2 * each for each in _VALUES])
    require(seen.result.buffer == doubled.tobytes(), "the trapped shaders' results are wrong")
    return f"clean, and all {len(doubled)} results are right"
