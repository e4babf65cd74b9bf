"""A launch that is cut has the right inputs and outputs, and replays to the bit."""

import numpy as np

from gpusonde import api
from gpusonde.doctor.bugs import doubling
from gpusonde.doctor.conformance.bench import Bench, cause_in, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import build_shader

_FLOATS, _LAUNCHES, _CUT = 256, 3, 2


def cut_and_replay(bench: Bench) -> str:
    given, shader = np.arange(_FLOATS, dtype=np.float32), build_shader("double", doubling)
    folder, program = bench.prepare(Job([[Launch(shader)] * _LAUNCHES], given.tobytes()))
    status = bench.command(["cut", "--launch", str(_CUT), "-o", "case", "--", *program], folder)
    require(status == 0, f"cut ended with status {status}: {cause_in(folder)}")
    case = api.open_case(folder / "case")
    for noun, arrays, doublings in (
        ("inputs", case.inputs, _CUT - 1),
        ("outputs", case.outputs, _CUT),
    ):
        expected = given.copy()
        expected[:GROUP_SIZE] *= 2**doublings
        found = [each.tobytes() for each in arrays.values()]
        require(found == [expected.tobytes()], f"the case does not have the launch's {noun}")
    status = bench.command(["replay", "case", "--repeat", "2"], folder)
    require(status == 0, f"replay ended with status {status}: {cause_in(folder)}")
    return f"launch {_CUT} of {_LAUNCHES} has the right inputs and outputs, and replays alike"
