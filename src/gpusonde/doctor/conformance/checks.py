"""--check finds each planted bug, finds none in a sound shader, and changes no result.

No case has a barrier that only some invocations reach, since that can hang a GPU.
"""

from array import array
from functools import partial

from gpusonde.doctor import bugs
from gpusonde.doctor.conformance.bench import Bench, NotOffered, Observation, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.passes.checks.races.blind_spots import NO_LONG_ATOMICS
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt

# More launches than there are shadows, so that each is used again.
_GROUPS, _LAUNCHES = 8, 24
# Few enough for a site to keep every report.
_UNWRITTEN = 4


def _shader(kernel: str, work: bugs.Work) -> bytes:
    return build_shader(kernel, partial(bugs.storing, work=work))


def _read_next(shader: ShaderBuilder, own: UInt) -> UInt:
    return shader.uint(Op.ConvertFToU, shader.element(own + (GROUP_SIZE + 1)).load())


# For each check, a shader with its bug, and the invocation at fault, or None if that may vary.
_BUGS: dict[str, tuple[bugs.Work, int | None]] = {
    "bounds": (_read_next, bugs.LAST),
    "races": (bugs.race, None),
    "uninit": (bugs.read_unset, 0),
    "arithmetic": (bugs.divide, 0),
    "subgroups": (bugs.read_inactive_lane, 5),
    "loops": (bugs.count, bugs.LAST),
}


def finds_bugs(bench: Bench) -> str:
    launches = [Launch(_shader(check, work)) for check, (work, _) in _BUGS.items()]
    job = Job([launches], array("f", range(2 * GROUP_SIZE)).tobytes())
    trace = bench.observe(job, "--check=all", f"--loop-limit={bugs.LAST - 1}").trace
    rows = trace.messages.select(["kernel", "kind", "x"]).to_pylist()
    for check, (_, culprit) in _BUGS.items():
        found = [row["x"] for row in rows if row["kernel"] == row["kind"] == check]
        require(found, f"{check} found nothing, though a bug was planted")
        require(culprit is None or found == [culprit], f"{check} names {found[:3]}, not {culprit}")
    return f"{', '.join(_BUGS)}: each found its planted bug"


def finds_unwritten(bench: Bench) -> str:
    written, size = array("f", range(GROUP_SIZE - _UNWRITTEN)), array("f").itemsize
    launch = Launch(build_shader("unwritten", bugs.branching))
    job = Job([[launch]], written.tobytes(), unwritten_bytes=_UNWRITTEN * size)
    seen = bench.observe(job, "--check=uninit")
    found = sorted(seen.trace.messages["x"].to_pylist())
    culprits = list(range(len(written), GROUP_SIZE))
    require(found == culprits, f"uninit names {found}, not {culprits}")
    results = array("f", seen.result.buffer)[: len(written)]
    require(list(results) == [2 * each for each in written], "the results are wrong")
    return f"each of {_UNWRITTEN} floats that nothing wrote is found, and no other"


def calls_clean(bench: Bench) -> str:
    stretch, shader = _GROUPS * GROUP_SIZE, _shader("mirror", bugs.mirror)
    launches = [Launch(shader, _GROUPS, at * stretch) for at in range(_LAUNCHES)]
    expected = array("f", reversed(range(GROUP_SIZE))) * (_GROUPS * _LAUNCHES)
    seen = bench.observe(Job([launches], bytes(len(expected.tobytes()))), "--check", "all")
    seen.require_clean(list(FINDING_KINDS))
    require(seen.result.buffer == expected.tobytes(), "the checked shader's results are wrong")
    return f"clean, and all {len(expected):,} results are right"


def finds_buffer_races(bench: Bench) -> str:
    job = Job([[Launch(build_shader("crowd", bugs.crowding))]], bytes(4 * GROUP_SIZE))
    trace = bench.observe(job, "--check=races").trace
    if NO_LONG_ATOMICS in trace.verdicts(["races"])["races"].scope:
        raise NotOffered("the device has no 64-bit atomics on buffers")
    require(trace.findings, "races found nothing, though a bug was planted")
    return "two invocations that store to one element are found"


def finds_hazards(bench: Bench) -> str:
    """Both launches bind the whole buffer, so only what they touch tells the two jobs apart."""
    shader, values = build_shader("double", bugs.doubling), bytes(8 * GROUP_SIZE)

    def observe(second: int) -> Observation:
        launches = [Launch(shader, has_barrier=False), Launch(shader, argument=second)]
        return bench.observe(Job([launches], values), "--check=hazards")

    observe(GROUP_SIZE).require_clean(["hazards"])
    hazards = [each.hazard for each in observe(GROUP_SIZE - 1).trace.findings if each.hazard]
    require(hazards, "hazards found nothing, though a barrier was left out")
    start, end = hazards[0].memory.start, hazards[0].memory.end
    require((start, end) == (4 * bugs.LAST, 4 * GROUP_SIZE), f"it names bytes {start} to {end}")
    return "launches that share one element are found, and neighbours are clean"


def measures_precision(bench: Bench) -> str:
    """Halves keep multiples of 32 beside the large number, and lose all that is below 16."""
    kept = array("f", (32 * (1 + at % 8) for at in range(GROUP_SIZE)))
    lost = array("f", (1 + at % 8 for at in range(GROUP_SIZE)))
    shader = build_shader("absorb", bugs.absorbing)
    launches = [Launch(shader), Launch(shader, argument=GROUP_SIZE)]
    trace = bench.observe(Job([launches], (kept + lost).tobytes()), "--check=precision").trace
    rows = trace.precision.select(["launch", "error", "flushed"]).to_pylist()
    measured = [tuple(row.values()) for row in rows]
    expected = [(2, 1.0, GROUP_SIZE), (1, 0.0, 0)]
    require(measured == expected, f"the launches, errors and zeros are {measured}, not {expected}")
    require(trace.findings, "precision found nothing, though a bug was planted")
    return "a sum that loses its addends is found, and one that keeps them has no error"
