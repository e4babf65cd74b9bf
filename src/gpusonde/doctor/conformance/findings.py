"""A bug is one finding, at its origin, and a suppression of it hides no other."""

import math
import tempfile
from array import array
from collections.abc import Sequence

from gpusonde.analysis.findings.finding import Finding
from gpusonde.doctor.bugs import doubling
from gpusonde.doctor.conformance.bench import Bench, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.spirv.ir.spec import Op

_CULPRIT = 5
_SUPPRESSION = """[[suppress]]
check = "nan"
file = "origin"
line = 1
reason = "planted"
"""


def _two_loads(shader: ShaderBuilder) -> None:
    """Adds the buffer's first two stretches, each loaded on a line of its own, into the third."""
    invocation = shader.invocation()
    shader.line(1)
    first = shader.element(invocation).load()
    shader.line(2)
    second = shader.element(invocation + GROUP_SIZE).load()
    shader.line(3)
    shader.element(invocation + 2 * GROUP_SIZE).store(shader.op(Op.FAdd, first.type, first, second))


def _follow(shader: ShaderBuilder) -> None:
    shader.line(1)
    doubling(shader)


def _job(*nans: int) -> Job:
    """The NaNs are loaded, since Vulkan does not promise that any operation makes one."""
    values = array("f", [math.nan if at in nans else 1 for at in range(3 * GROUP_SIZE)])
    origin = Launch(build_shader("origin", _two_loads))
    follower = Launch(build_shader("follower", _follow), argument=2 * GROUP_SIZE)
    return Job([[origin, follower]], values.tobytes())


def _require_one(findings: Sequence[Finding], origin: str) -> None:
    found = [[(e.location, e.launch, e.invocation) for e in each.occurrences] for each in findings]
    planted = [[(origin, 1, (_CULPRIT, 0, 0)), ("follower:1", 2, (_CULPRIT, 0, 0))]]
    require(found == planted, f"the findings are {found[:3]}, not {planted}")


def origin_and_suppression(bench: Bench) -> str:
    _require_one(bench.observe(_job(_CULPRIT), "--check=all").trace.findings, "origin:1")
    with tempfile.NamedTemporaryFile("w", dir=bench.folder) as file:
        file.write(_SUPPRESSION)
        file.flush()
        job = _job(_CULPRIT, GROUP_SIZE + _CULPRIT)
        trace = bench.observe(job, "--check=all", "--suppress", file.name).trace
    suppressed = [each.location for each in trace.suppressed]
    require(suppressed == ["origin:1"], f"{suppressed[:3]} are suppressed, not origin:1")
    _require_one(trace.findings, "origin:2")
    message = trace.findings[0].message
    require(f"[{GROUP_SIZE + _CULPRIT}]" in message, f"the finding lacks its values: {message}")
    return "a NaN that two launches load is one finding, and its suppression hides no other"
