"""--digest and --dump agree with what the device left in the buffer."""

import math

import numpy as np

from gpusonde.doctor.bugs import doubling
from gpusonde.doctor.conformance.bench import Bench, require
from gpusonde.doctor.conformance.job import BUFFER_BINDING, GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import build_shader

_GROUPS, _LAUNCHES = 64, 8
_STRETCH = _GROUPS * GROUP_SIZE


def summarise_and_dump(bench: Bench) -> str:
    given = np.arange(_LAUNCHES * _STRETCH, dtype=np.float32) - 100
    expected, shader = 2 * given, build_shader("double", doubling)
    launches = [Launch(shader, _GROUPS, at * _STRETCH) for at in range(_LAUNCHES)]
    seen = bench.observe(Job([launches], given.tobytes()), "--dump", f"--launch=1..{_LAUNCHES}")
    require(seen.result.buffer == expected.tobytes(), "the digested shader's results are wrong")
    digests = {row["launch"]: row for row in seen.trace.digests.to_pylist()}
    for launch, stored in enumerate(expected.reshape(_LAUNCHES, _STRETCH), start=1):
        require(launch in digests, f"launch {launch} has no digest")
        figures = {
            "count": _STRETCH,
            "least": stored.min(),
            "greatest": stored.max(),
            "mean": stored.mean(dtype=np.float64),
            "rms": math.sqrt(np.mean(stored.astype(np.float64) ** 2)),
        }
        for name, right in figures.items():
            found = digests[launch][name]
            require(
                found is not None and math.isclose(found, right, rel_tol=1e-5),
                f"the digest of launch {launch} has {name} {found}, not {right}",
            )
        dumped = seen.trace.stores(launch, BUFFER_BINDING).compressed()
        require(np.array_equal(dumped, stored), f"the dump of launch {launch} is wrong")
    return f"{_LAUNCHES} digests and {len(expected):,} dumped values are right"
