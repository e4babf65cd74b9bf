"""What timing launches costs, how true the times are, and the memory that their table takes."""

import re
from operator import attrgetter
from pathlib import Path
from statistics import median

import llama
import pyarrow.compute as pc
from building import compute, program

import gpusonde
from benchmarks.measuring import Outcome, execute, medians, report, require
from benchmarks.programs import RUN, STORE
from gpusonde.trace.reader import TraceReader

_BUSY = "uint n = i; for (int step = 0; step < 2000; step++) n = n * n + i; data[i & 0xffff] = n;"


def timing_llama(folder: Path) -> None:
    command = [*llama.ENV_COMMAND, *llama.command()]
    # It fills the driver's shader cache.
    text = execute(command, folder).stdout.read_text()

    def timed() -> Outcome:
        outcome = execute([*RUN, "--timing", "--", *command], folder)
        require(outcome.stdout.read_text() == text, "the text changed")
        require("mul_mat" in outcome.stderr, "there is no table")
        return outcome

    def plain() -> Outcome:
        outcome = execute([*RUN, "--", *command], folder)
        require("DEVICE_LOCAL" in outcome.stderr, "there are no statistics")
        return outcome

    rounds = [(execute(command, folder), plain(), timed()) for _ in range(9)]
    for scope, clock in (("whole run", attrgetter("seconds")), ("its own clock", _own_seconds)):
        alone, *observed = (median(map(clock, each)) for each in zip(*rounds, strict=True))
        for name, seconds, most in zip(("plain", "--timing"), observed, (1.05, 1.15), strict=True):
            basis = f"{seconds:.2f} s against {alone:.2f} s"
            report(f"llama.cpp, {name}, {scope}", seconds / alone, "x", basis, most=most)


def saving_modules(folder: Path) -> None:
    command, trace = [*llama.ENV_COMMAND, *llama.command()], folder / "modules.trace"
    # It fills the driver's shader cache.
    execute(command, folder)

    def saved(*options: str) -> float:
        outcome = execute([*RUN, "-o", trace, "--force", *options, "--", *command], folder)
        require(any(trace.glob("shaders/*.spv")) != bool(options), "the modules are wrong")
        return outcome.seconds

    times = medians(9, kept=saved, left_out=lambda: saved("--no-shaders"))
    basis = f"{times['kept']:.2f} s against {times['left_out']:.2f} s"
    ratio = times["kept"] / times["left_out"]
    report("llama.cpp, -o, against --no-shaders", ratio, "x", basis, most=1.05)


def _own_seconds(outcome: Outcome) -> float:
    return float(re.findall(r"total time = +(\S+) ms", outcome.stderr)[0]) / 1000


def times_against_waits(folder: Path) -> None:
    shader = compute(_BUSY, size=64)
    command = [program("compute"), f"shader={shader}", "x=256", "dispatches=10", "submits=20"]
    trace = gpusonde.run([*map(str, command)], folder / "busy.trace", force=True, timing=True)
    waits = trace.log.filter(pc.equal(trace.log["event"], "wait"))["duration_ns"]
    waited, ran = pc.sum(waits).as_py() / 1e9, pc.sum(trace.launches["duration"]).as_py() / 1e9
    basis = f"{ran:.3f} s on the device, {waited:.3f} s of waits"
    report(
        "device times: distance from the waits", abs(ran / waited - 1) * 100, "%", basis, most=15
    )


def launch_memory(folder: Path) -> None:
    trace, peaks = folder / "launches.trace", {}
    for submits in (10, 1000):
        command = [program("compute"), f"shader={compute(STORE)}", "dispatches=1000"]
        saving = [*RUN, "--timing", "-o", trace, "--force", "--"]
        outcome = execute([*saving, *command, f"submits={submits}"], folder, watch_memory=True)
        rows = sum(map(len, TraceReader(trace).launches()))
        require(rows == submits * 1000, "the table lost launches")
        peaks[submits] = outcome.private_bytes / 1e6
    basis = f"{peaks[1000]:.0f} MB against {peaks[10]:.0f} MB, private"
    report(
        "collector: 1,000,000 launches against 10,000",
        peaks[1000] / peaks[10],
        "x",
        basis,
        most=1.1,
    )
