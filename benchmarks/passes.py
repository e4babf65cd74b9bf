"""The cost of rewriting shaders, and of running them with watches and traps."""

import time
from functools import partial
from pathlib import Path

import llama
from building import compute, program

from benchmarks.measuring import (
    execute,
    medians,
    report,
    require,
)
from benchmarks.programs import COLD, PRINT, RUN
from gpusonde.events.site_kinds import NAN
from gpusonde.events.sites import SiteTable
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection, Watch
from gpusonde.passes.instrument import instrument_for_ring
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.shader import Shader


def _rewriting_milliseconds(code: bytes, inspection: Inspection) -> float:
    # Another generator number each time, so that no cache can have seen the module.
    code = code[:8] + time.perf_counter_ns().to_bytes(8, "little")[:4] + code[12:]
    start = time.perf_counter()
    instrument_for_ring(Shader(code), RingTarget(0, 0, 1 << 21), Filters(), SiteTable(), inspection)
    return (time.perf_counter() - start) * 1000


def instrumenting(_: Path) -> None:
    step = "x = x * 1.5 + float(data[i + {0}]); data[{0}] = uint(x);\n"
    rates = []
    for blocks in (360, 1440):
        body = "".join(step.format(n) + PRINT * (n % 10 == 0) for n in range(blocks * 10))
        code = compute(f"float x = 0;\n{body}").read_bytes()
        taken = medians(7, ours=lambda code=code: _rewriting_milliseconds(code, Inspection()))[
            "ours"
        ]
        rates.append(taken / (len(code) / 1e6))
        basis = f"{taken:.0f} ms for {len(code) / 1e6:.2f} MB with {blocks} prints"
        report("instrumenting, for each MB", rates[-1], "ms", basis, most=150)
    code = compute("float x = 0;\n" + "".join(map(step.format, range(24)))).read_bytes()
    for name, inspection in (
        ("--trap-nan", Inspection(traps=(NAN,))),
        ("--watch", Inspection((Watch("test.comp", 9),))),
    ):
        taken = medians(21, ours=partial(_rewriting_milliseconds, code, inspection))["ours"]
        report(f"rewriting for {name}", taken, "ms", f"a module of {len(code):,} B", most=10)


_ARITHMETIC = """float x = float(i & 1023) * 0.001, y = 0.5;
vec4 v = vec4(x, y, 1, 2);
for (uint n = 0; n < 200; n++) {
    x = x * 0.99 + y * 0.01;
    y = sqrt(x * x + 0.25) - x / (1 + y * y);
    v = v * 0.5 + vec4(x, y, x + y, x * y);
    x += dot(v, v) * 0.00001 + exp(-y) * 0.001;
}
float result = x + y + v.w;
data[i & 0xffff] = floatBitsToUint(result);"""


def inspecting(folder: Path) -> None:
    def loop(before: list[object], lines: int, phrase: str = "") -> float:
        outcome = execute([*before, *command], folder)
        is_sound = outcome.occurrences(b"\n") == lines and phrase in outcome.stderr
        require(is_sound, f"{before} printed the wrong thing: {outcome.stderr}")
        return outcome.loop_seconds

    shader = compute(_ARITHMETIC, size=64)
    command = [program("compute"), f"shader={shader}", "x=4096", "submits=8", "time=1"]
    times = medians(
        5,
        alone=lambda: loop([], 0),
        trap=lambda: loop([*RUN, "--trap-nan", "--"], 0, "no NaN in"),
        watch=lambda: loop([*RUN, "--watch", "test.comp:5", "--only", "3", "--"], 8 * 200),
        after=lambda: loop([*RUN, "--watch", "test.comp:9", "--only", "3", "--"], 8),
    )
    for name, key, most in (
        ("--trap-nan", "trap", 3),
        ("--watch in the inner loop, --only one", "watch", 1.2),
        ("--watch after the loop, --only one", "after", 1.2),
    ):
        basis = f"{times[key]:.2f} s against {times['alone']:.2f} s"
        report(f"{name}: against alone", times[key] / times["alone"], "x", basis, most=most)


def watched_llama(folder: Path) -> None:
    """One invocation of the kernel that takes most of its time."""
    watch = ["--watch", "mul_mat_vec_f16_f32_f32_subgroup_no_shmem", "--only", "0", "--"]

    def seconds(setting: list[str], before: list[object]) -> float:
        outcome = execute([*setting, *before, *llama.command()], folder)
        require(not before or outcome.occurrences(b"[0,0,0]") > 0, "the watch printed nothing")
        return outcome.seconds

    # The median of three leaves out the run that fills the cache.
    for name, setting, rounds in (
        ("cold", [*COLD, *llama.ENV_COMMAND], 1),
        ("warm", llama.ENV_COMMAND, 3),
    ):
        alone, ours = (partial(seconds, setting, each) for each in ([], [*RUN, *watch]))
        times = medians(rounds, alone=alone, ours=ours)
        basis = f"{times['ours']:.2f} s against {times['alone']:.2f} s"
        report(f"llama.cpp, --watch, {name}", times["ours"] / times["alone"], "x", basis)
