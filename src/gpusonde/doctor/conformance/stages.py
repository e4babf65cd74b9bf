"""Vertex and fragment shaders print, and a trap finds a NaN in each."""

import math
from array import array
from collections import Counter
from functools import partial

from gpusonde.doctor import bugs
from gpusonde.doctor.conformance.bench import Bench, NotOffered, require
from gpusonde.doctor.conformance.job import SIDE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.spirv.ir.spec import ExecutionModel

_VERTEX, _FRAGMENT = ExecutionModel.Vertex, ExecutionModel.Fragment
_NAMES = {_VERTEX: "vertex", _FRAGMENT: "fragment"}
_FEATURES = {_VERTEX: "vertexPipelineStoresAndAtomics", _FRAGMENT: "fragmentStoresAndAtomics"}
_INVOCATIONS = {_VERTEX: 3, _FRAGMENT: SIDE * SIDE}
_CULPRIT = 2


def _body(shader: ShaderBuilder, is_tested: bool) -> None:
    if shader.model == _VERTEX:
        shader.cover_viewport()
    if is_tested:
        shader.printf("%u", shader.invocation())
        # Not in place, since a vertex may be shaded more than once.
        bugs.copying(shader, distance=_INVOCATIONS[shader.model])


def prints_and_traps(model: int, bench: Bench) -> str:
    if not bench.device.can_draw:
        raise NotOffered("the compute queue cannot draw")
    if _FEATURES[model] not in bench.device.features:
        raise NotOffered(f"the driver lacks {_FEATURES[model]}")
    stage, count = _NAMES[model], _INVOCATIONS[model]
    vertex, fragment = (
        build_shader(_NAMES[each], partial(_body, is_tested=each == model), model=each)
        for each in (_VERTEX, _FRAGMENT)
    )
    given = array("f", [math.nan if at == _CULPRIT else at + 1 for at in range(count)])
    buffer = given.tobytes() + bytes(4 * count)
    job = Job([[Launch(vertex, fragment_shader=fragment)]], buffer, [_FEATURES[model]])
    seen = bench.observe(job, "--trap-nan")
    rows = seen.trace.messages.select(["kind", "stage", "text", "x", "y"]).to_pylist()
    require(
        {row["stage"] for row in rows} == {stage}, f"not all {len(rows)} messages are {stage}'s"
    )
    printed = Counter(row["text"] for row in rows if row["kind"] == "printf")
    is_whole = printed.keys() == set(map(str, range(count)))
    require(is_whole, f"{len(printed)} different messages arrived, not one from each of {count}")
    require(model == _VERTEX or printed.total() == count, "a fragment's message is repeated")
    culprits = {(row["x"], row["y"]) for row in rows if row["kind"] == "nan"}
    require(culprits == {(_CULPRIT, 0)}, f"the NaN is given to {sorted(culprits)[:3]}")
    copied = array("f", seen.result.buffer)[count:]
    require(list(map(repr, copied)) == list(map(repr, given)), "the shader's results are wrong")
    return f"all {count} invocations printed, and a NaN is given to the right one"
