"""One function for each workload."""

import os
import shutil
import time
from functools import partial
from pathlib import Path

from building import compute, offloading, program

import gpusonde
from benchmarks.firmware import firmware
from benchmarks.measuring import (
    GPUSONDE,
    VALIDATION_PRINTF,
    Outcome,
    execute,
    medians,
    report,
    require,
)
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection, Watch
from gpusonde.passes.instrument import instrument_for_ring
from gpusonde.passes.ring_emitter import RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.passes.sites import SiteTable
from gpusonde.trace.reader import TraceReader

_PRINT = 'debugPrintfEXT("i=%u x=%f", i, float(i) * 0.5);'
_STORE = "data[i & 0xffff] = i;"
_BURST = 1 << 20
_RUN = (GPUSONDE, "run")


def _flood(submits: int) -> list[object]:
    shader = compute(_STORE + _PRINT, size=64)
    return [program("compute"), f"shader={shader}", f"x={_BURST // 64}", f"submits={submits}"]


def _saved_messages(trace: Path) -> int:
    return sum(map(len, TraceReader(trace).batches("messages")))


def flood(folder: Path) -> None:
    def printed(command: list[object], environment: dict[str, str] | None = None) -> float:
        outcome = execute(command, folder, environment)
        require(outcome.occurrences(b"x") == 4 * _BURST, f"{command[:3]} lost messages")
        return outcome.seconds

    def saved() -> float:
        shutil.rmtree(trace, ignore_errors=True)
        outcome = execute([*_RUN, "--no-messages", "-o", trace, "--", *command], folder)
        require(_saved_messages(trace) == 4 * _BURST, "the trace lost messages")
        return outcome.seconds

    command, trace = _flood(4), folder / "flood.trace"
    buffer = {"VK_LAYER_PRINTF_BUFFER_SIZE": str(64 << 20)}
    times = medians(
        3,
        peer=lambda: printed(command, VALIDATION_PRINTF | buffer),
        text=lambda: printed([*_RUN, "--no-prefix", "--", *command]),
        prefixed=lambda: printed([*_RUN, "--", *command]),
        saved=saved,
    )
    for name, key, least in (
        ("--no-prefix text", "text", 4),
        ("default text", "prefixed", 0),
        ("--no-messages -o", "saved", 8),
    ):
        basis = f"{times[key]:.2f} s against {times['peer']:.2f} s"
        report(
            f"flood, {name}: faster than validation", times["peer"] / times[key], "x", basis, least
        )


def sparse(folder: Path) -> None:
    _sparse(folder, "", targets=True)


def sparse_on_one_core(folder: Path) -> None:
    """Here the collector's work cannot hide on an idle core, nor keep one awake for the driver."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    _sparse(folder, " on one core", targets=False)
    os.sched_setaffinity(0, cores)


def _sparse(folder: Path, where: str, targets: bool) -> None:
    def loop(
        before: list[object], body: str, expected: int, environment: dict[str, str] | None = None
    ) -> float:
        command = [program("compute"), f"shader={compute(body, size=64)}", "time=1"]
        outcome = execute([*before, *command, "submits=100", "dispatches=100"], folder, environment)
        require(outcome.occurrences(b"=") == 2 * expected, f"{before} lost messages")
        return outcome.loop_seconds

    printing, run = f"{_STORE} if (i == 0) {_PRINT}", [*_RUN, "--"]
    logging = [*_RUN, "--log", "all", "-o", folder / "sparse.trace", "--force", "--"]
    buffer = {"VK_LAYER_PRINTF_BUFFER_SIZE": str(1 << 16)}
    # On one core the validation layer crashes in this workload.
    peer = partial(loop, [], printing, 10_000, VALIDATION_PRINTF | buffer)
    times = medians(
        9,
        **({"peer": peer} if targets else {}),
        alone=lambda: loop([], printing, 0),
        printing=lambda: loop(run, printing, 10_000),
        logging=lambda: loop(logging, printing, 10_000),
        silent_alone=lambda: loop([], _STORE, 0),
        silent=lambda: loop(run, _STORE, 0),
    )
    for name, key, base, most in (
        ("sparse", "printing", "alone", 1.25),
        ("sparse, --log all -o", "logging", "alone", 1.3),
        ("sparse, validation layer", "peer", "alone", 0),
        ("no printf", "silent", "silent_alone", 1.05),
    ):
        if key not in times:
            continue
        basis = f"{times[key]:.3f} s against {times[base]:.3f} s"
        ratio = times[key] / times[base]
        report(f"{name}: against alone{where}", ratio, "x", basis, most=most * targets)


def start_up(folder: Path) -> None:
    for name, command in (("no Vulkan", ["true"]), ("an idle device", [program("memory")])):
        times = medians(
            9,
            alone=lambda command=command: execute(command, folder).seconds,
            observed=lambda command=command: execute([*_RUN, "--", *command], folder).seconds,
        )
        added, basis = times["observed"] - times["alone"], f"alone {times['alone']:.2f} s"
        report(f"added to a program with {name}", added, "s", basis, most=0.5)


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
        body = "".join(step.format(n) + _PRINT * (n % 10 == 0) for n in range(blocks * 10))
        code = compute(f"float x = 0;\n{body}").read_bytes()
        taken = medians(7, ours=lambda code=code: _rewriting_milliseconds(code, Inspection()))[
            "ours"
        ]
        rates.append(taken / (len(code) / 1e6))
        basis = f"{taken:.0f} ms for {len(code) / 1e6:.2f} MB with {blocks} prints"
        report("instrumenting, for each MB", rates[-1], "ms", basis, most=150)
    code = compute("float x = 0;\n" + "".join(map(step.format, range(24)))).read_bytes()
    for name, inspection in (
        ("--trap-nan", Inspection(traps=("nan",))),
        ("--watch", Inspection((Watch("test.comp", 9),))),
    ):
        taken = medians(21, ours=partial(_rewriting_milliseconds, code, inspection))["ours"]
        report(f"rewriting for {name}", taken, "ms", f"a module of {len(code):,} B", most=10)


def collector_memory(folder: Path) -> None:
    for submits in (4, 40):
        outcome = execute([*_RUN, "--no-prefix", "--", *_flood(submits)], folder, watch_memory=True)
        require(outcome.occurrences(b"\n") == submits * _BURST, "the flood lost messages")
        basis = f"peak with the ring; {outcome.private_bytes / 1e6:.0f} MB of it private"
        report(f"collector, {submits} Mi messages", outcome.peak_bytes / 1e6, "MB", basis, most=400)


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
        trap=lambda: loop([*_RUN, "--trap-nan", "--"], 0, "no NaN in"),
        watch=lambda: loop([*_RUN, "--watch", "test.comp:5", "--only", "3", "--"], 8 * 200),
        after=lambda: loop([*_RUN, "--watch", "test.comp:9", "--only", "3", "--"], 8),
    )
    for name, key, most in (
        ("--trap-nan", "trap", 3),
        ("--watch in the inner loop, --only one", "watch", 1.2),
        ("--watch after the loop, --only one", "after", 1.2),
    ):
        basis = f"{times[key]:.2f} s against {times['alone']:.2f} s"
        report(f"{name}: against alone", times[key] / times["alone"], "x", basis, most=most)


def allocations(folder: Path) -> None:
    count = 500_000
    command = [program("memory"), "do=timed", f"count={count}"]

    def observed() -> float:
        outcome = execute([*_RUN, "--", *command], folder)
        require(f" {256 * count}B allocated" in outcome.stderr, "the table is wrong")
        return outcome.loop_seconds

    times = medians(7, alone=lambda: execute(command, folder).loop_seconds, observed=observed)
    added = (times["observed"] - times["alone"]) / count * 1e6
    basis = f"alone {times['alone'] / count * 1e6:.2f} us"
    report("added to an allocation and its free", added, "us", basis, most=2)


def reports(folder: Path) -> None:
    trace = gpusonde.run([*map(str, _flood(10))], folder / "large.trace", force=True).path
    require(_saved_messages(trace) == 10 * _BURST, "the trace lost messages")
    for options in (
        "",
        "--summary",
        "--sort",
        "--format=parquet",
        "--format=csv",
        "--format=jsonl",
    ):
        outcome = execute(
            [GPUSONDE, "messages", trace, *options.split()], folder, watch_memory=True
        )
        name, basis = f"messages {options} on 10 Mi", f"in {outcome.seconds:.1f} s"
        report(name, outcome.peak_bytes / 1e6, "MB", basis, most=1000)


def report_page(folder: Path) -> None:
    noise = "fract(sin(i * 12.9898 + y * 78.233 + n) * 43758.5453)"
    sites = "\n".join(
        f'{{ int n = {n}; debugPrintfEXT("v=%v4f", vec4({noise}) * i); }}' for n in range(50)
    )
    field = compute(f"uint y = gl_GlobalInvocationID.y;\n{sites}", size=64)
    for name, command in (
        ("one site", _flood(10)),
        ("50 sites of %v4f", [program("compute"), f"shader={field}", "x=8", "y=410"]),
    ):
        trace = gpusonde.run(
            [*map(str, command)], folder / "page.trace", force=True, ring_size="1G"
        )
        require(_saved_messages(trace.path) >= 10 * _BURST, "the trace lost messages")
        outcome = execute([GPUSONDE, "report", trace.path, "-o", "-"], folder, watch_memory=True)
        basis = f"peak {outcome.peak_bytes / 1e6:.0f} MB"
        report(f"page of 10 Mi messages, {name}", outcome.seconds, "s", basis, most=15)
        report("  its size", outcome.stdout.stat().st_size / 1e6, "MB", "", most=10)


def offload(folder: Path) -> None:
    regions, trace = 100_000, folder / "offload.trace"
    command = [offloading("offload", "-O2", "-g"), "timed", regions]

    def statistics() -> Outcome:
        outcome = execute([*_RUN, "--", *command], folder)
        require(f" {regions * 400 + 20_800}B freed" in outcome.stderr, "the table is wrong")
        return outcome

    def saved() -> Outcome:
        shutil.rmtree(trace, ignore_errors=True)
        outcome = execute([*_RUN, "-o", trace, "--", *command], folder)
        rows = sum(map(len, TraceReader(trace).batches("log")))
        require(rows > 5 * regions, "the log lost events")
        return outcome

    runs = {
        "alone": lambda: execute(command, folder),
        "statistics": statistics,
        "peer": lambda: execute(["env", "LIBOMPTARGET_INFO=-1", *command], folder),
        "saved": saved,
    }
    for scope, clock in (("the loop", "loop_seconds"), ("whole run", "seconds")):
        measures = {name: lambda r=run, c=clock: getattr(r(), c) for name, run in runs.items()}
        times = medians(7, **measures)
        for name, slow, fast, target in (
            ("statistics against alone", "statistics", "alone", {"most": 1.25}),
            ("-o faster than LIBOMPTARGET_INFO", "peer", "saved", {"least": 3}),
        ):
            basis = f"{times[slow]:.3f} s against {times[fast]:.3f} s"
            report(f"offload, {scope}: {name}", times[slow] / times[fast], "x", basis, **target)


ALL = (
    flood,
    sparse,
    sparse_on_one_core,
    start_up,
    instrumenting,
    collector_memory,
    allocations,
    reports,
    report_page,
    inspecting,
    offload,
    firmware,
)
