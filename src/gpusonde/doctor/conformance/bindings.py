"""The trace says what each launch bound and pushed, and the device's results agree with it."""

import numpy as np

from gpusonde.doctor.bugs import doubling
from gpusonde.doctor.conformance.bench import Bench, require
from gpusonde.doctor.conformance.job import BUFFER_BINDING, BUFFER_SET, GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import build_shader
from gpusonde.events.bindings import State

_FLOATS, _FLOAT_BYTES = 1024, 4
# Each launch's bytes of the buffer and its push constant. No device needs an offset to be aligned
# to more than 256 bytes.
_BOUND = ((range(256, 1024), 5), (range(2048, 3072), 70))


def at_offsets(bench: Bench) -> str:
    given, shader = np.arange(_FLOATS, dtype=np.float32), build_shader("double", doubling)
    launches = [Launch(shader, argument=argument, bound=bound) for bound, argument in _BOUND]
    seen = bench.observe(Job([launches], given.tobytes()), "--check=bounds")
    expected = given.copy()
    for bound, argument in _BOUND:
        first = bound.start // _FLOAT_BYTES + argument
        expected[first : first + GROUP_SIZE] *= 2
    require(seen.result.buffer == expected.tobytes(), "the results at an offset are wrong")
    columns = ("launch", "set", "binding", "state", "offset", "range", "reads", "writes")
    found = [tuple(row.values()) for row in seen.trace.bindings.select(columns).to_pylist()]
    right = [
        (launch, BUFFER_SET, BUFFER_BINDING, State.BOUND, bound.start, len(bound), True, True)
        for launch, (bound, _) in enumerate(_BOUND, start=1)
    ]
    require(found == right, f"the bindings are {found}, not {right}")
    resources = set(seen.trace.bindings["resource"].to_pylist())
    require(len(resources - {None}) == len(resources) == 1, "the bindings are not of one buffer")
    pushed = seen.trace.push_constants["values"].to_pylist()
    arguments = [[argument] for _, argument in _BOUND]
    require(pushed == arguments, f"the push constants are {pushed}, not {arguments}")
    seen.require_clean(["bounds"])
    return f"{len(launches)} launches have the right offset, range and push constant"
