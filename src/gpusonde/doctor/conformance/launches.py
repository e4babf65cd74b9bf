"""Messages know their launch, and launches their time."""

from collections import Counter

from gpusonde.doctor.conformance.bench import Bench, NotOffered, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader

# The kernels of each submit.
_SUBMITS = (("odd", "even", "odd"), ("even",), ("odd", "even", "odd", "even"))
# The first launch may include the driver's compiling, so its time is compared with no other.
_LOOP_COUNTS = (1, 1, 20_000, 1, 1)
_TIMED_GROUPS = 16
# The device's clock and the host's need not run at quite the same rate.
_CLOCK_TOLERANCE = 1.05


def _printing_shader(kernel: str) -> bytes:
    return build_shader(kernel, lambda shader: shader.printf(f"{kernel} %u", shader.argument()))


def numbers(bench: Bench) -> str:
    """Each launch prints the kernel and the number that gpusonde should give it."""
    submits: list[list[Launch]] = []
    expected: list[tuple[str, int]] = []
    for kernels in _SUBMITS:
        submits.append([])
        for kernel in kernels:
            number = len(expected) + 1
            submits[-1].append(Launch(_printing_shader(kernel), argument=number))
            expected.append((kernel, number))
    trace = bench.observe(Job(submits), "--dispatch-ids").trace
    counts: Counter[tuple[str, int]] = Counter()
    for row in trace.messages.select(["text", "kernel", "launch"]).to_pylist():
        given = f"{row['kernel']} {row['launch']}"
        require(row["text"] == given, f"a message of launch {row['text']!r} is given to {given!r}")
        counts[row["kernel"], row["launch"]] += 1
    is_whole = counts == dict.fromkeys(expected, GROUP_SIZE)
    require(is_whole, f"{counts.total()} messages arrived, not {GROUP_SIZE} from each launch")
    listed = [(row["kernel"], row["launch"]) for row in trace.launches.to_pylist()]
    require(listed == expected, f"the launches are listed as {listed}")
    return f"{counts.total()} messages of {len(expected)} launches have their kernel and number"


def _looping(shader: ShaderBuilder) -> None:
    state, invocation = shader.local(0), shader.invocation()
    with shader.count_up(shader.local(0), shader.argument()) as index:
        # No compiler can shorten this to a formula.
        mixed = state.load() + invocation
        state.store((mixed * mixed) ^ index)
    shader.element(invocation).store(shader.to_float(state.load()))


def timing(bench: Bench) -> str:
    """A launch takes no longer than the host waited for it, and a long loop outlasts a short."""
    if not bench.device.has_timestamps:
        raise NotOffered("the compute queue has no timestamps")
    code = build_shader("loop", _looping)
    submits = [[Launch(code, _TIMED_GROUPS, count)] for count in _LOOP_COUNTS]
    seen = bench.observe(Job(submits, bytes(4 * _TIMED_GROUPS * GROUP_SIZE)), "--timing")
    rows = seen.trace.launches.to_pylist()
    timed = [row for row in rows if None not in (row["start"], row["duration"])]
    require(len(timed) == len(submits), f"{len(timed)} of {len(submits)} launches have a time")
    starts = [row["start"] for row in rows]
    require(starts == sorted(starts), "the launches' starts are out of order")
    durations, waits = [row["duration"] for row in rows], seen.result.submit_nanoseconds
    for duration, wait in zip(durations, waits, strict=True):
        is_possible = 0 <= duration <= wait * _CLOCK_TOLERANCE
        require(is_possible, f"a launch took {_ms(duration)} within a wait of {_ms(wait)}")
    long = _LOOP_COUNTS.index(max(_LOOP_COUNTS))
    short = min(durations[1:long] + durations[long + 1 :])
    times = (
        f"a long loop took {_ms(durations[long])} of a wait of {_ms(waits[long])}, "
        f"and a short one {_ms(short)}"
    )
    require(durations[long] > short, times)
    return times


def _ms(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e6:.3f} ms"
