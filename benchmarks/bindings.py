"""What it costs to know what each launch binds."""

import re
import resource
import sys
from collections.abc import Sequence
from pathlib import Path

import llama
from descriptor_scripts import glsl, scripted

from benchmarks.measuring import execute, medians, report, require
from benchmarks.programs import RUN
from gpusonde.trace.reader import TraceReader

# Both number the launches and leave the shaders alone, so they differ only in the tracking.
_UNTRACKED = (*RUN, "--dispatch-ids")
_LAUNCHER = (sys.executable, "-m", "benchmarks.tracking")
_TRACKED = (*_LAUNCHER, "force", "run", "--dispatch-ids")
_DECLARATIONS = """layout(binding = 0) writeonly buffer Out { uint sums[]; };
layout(binding = 1) readonly buffer Left { uint left[]; };
layout(binding = 2) readonly buffer Right { uint right[]; };
layout(push_constant) uniform Constants { uint at; };"""
_BATCH = 1000


def _program(folder: Path, steps: str) -> list[str]:
    """Its kernel adds two buffers into a third. `launch` in the steps dispatches it."""
    code = glsl(_DECLARATIONS, "sums[at % 64] = left[0] + right[0];")
    made = f"""buffer a 4096; buffer b 4096; buffer c 4096; block heap 4096
    setlayout S 0:storage 1:storage 2:storage; layout L S; pipeline P L {code}
    set s S; write s 0 a b c;"""
    launch = "use P; bind L 0 s; constants L i; dispatch barrier=0"
    return scripted(made + steps.replace("launch", launch), folder=folder)


def _processor_seconds(command: Sequence[object], folder: Path) -> float:
    """Of gpusonde and the program together, so a second core hides nothing."""

    def so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = so_far()
    execute(command, folder)
    return so_far() - before


def _report_added(title: str, folder: Path, steps: str, count: int, most: float = 0) -> None:
    program = _program(folder, steps)
    times = medians(
        5,
        tracked=lambda: _processor_seconds([*_TRACKED, "--", *program], folder),
        untracked=lambda: _processor_seconds([*_UNTRACKED, "--", *program], folder),
    )
    added = (times["tracked"] - times["untracked"]) / count * 1e6
    basis = f"{times['tracked']:.2f} s against {times['untracked']:.2f} s for {count:,}"
    report(f"bindings: processor time for {title}", added, "us", basis, most=most)


def descriptor_writes(folder: Path) -> None:
    count = 3_000_000
    alone = f"repeat {count // 2}; write s 1 a+256:64; write t 1 b+512:64; done"
    _report_added("a write, one in a call", folder, f"set t S; {alone}; launch; submit", count, 2)
    by_three = f"repeat {count // 6}; write s 0 a b c; write t 0 c b a; done; launch; submit"
    _report_added("a write, three in a call", folder, f"set t S; {by_three}", count, 2)


def bound_launches(folder: Path) -> None:
    steps = f"repeat 100; repeat {_BATCH}; launch; done; submit; done"
    _report_added("a launch of three buffers", folder, steps, 100 * _BATCH)


def bound_llama(folder: Path) -> None:
    command = ["--", *llama.ENV_COMMAND, *llama.command()]
    checked = [*_LAUNCHER, "clock", "run", "--check", "bounds", *command]
    # These fill the driver's shader cache.
    execute([*_UNTRACKED, *command], folder)
    execute(checked, folder)

    def share() -> float:
        outcome = execute(checked, folder)
        spent = float(re.findall(r"tracking seconds (\S+)", outcome.stderr)[0])
        require(spent > 0, "nothing was tracked")
        return spent / (outcome.seconds - spent) * 100

    found = medians(
        9,
        share=share,
        checked=lambda: execute(checked, folder).seconds,
        tracked=lambda: execute([*_TRACKED, *command], folder).seconds,
        untracked=lambda: execute([*_UNTRACKED, *command], folder).seconds,
    )
    added = found["tracked"] - found["untracked"]
    basis = f"{added:.2f} s of {found['checked']:.2f} s"
    percent = added / (found["checked"] - added) * 100
    report("llama.cpp, bounds: time that tracking adds", percent, "%", basis, most=10)
    basis = "as if the program waited for all of it"
    report("llama.cpp, bounds: the collector's tracking", found["share"], "%", basis, most=10)


def binding_memory(folder: Path) -> None:
    batch = f"repeat {_BATCH}; launch; done"
    # No workgroup runs, so the program outruns the collector, as on a fast GPU.
    at_no_cost = f"launch; repeat {_BATCH - 1}; dispatch 0 barrier=0; done"
    anew = "buffer d 256 in=heap; reset s; write s 0 d b c"
    # What comes first, and then the steps that make one batch of launches.
    workloads = {
        "recorded anew": ("", f"{batch}; submit"),
        "submitted again": (f"begin again; {at_no_cost}; end", "submit again"),
        "with new buffers": (
            "",
            f"repeat {_BATCH // 10}; {anew}; repeat 10; launch; done; submit; destroy d; done",
        ),
    }
    trace = folder / "bindings.trace"
    saving = [*RUN, "--check", "bounds", "-o", trace, "--force", "--"]
    for title, (first, steps) in workloads.items():
        peaks = {}
        for batches in (250, 1000):
            program = _program(folder, f"{first}; repeat {batches}; {steps}; done")
            peaks[batches] = execute([*saving, *program], folder, watch_memory=True).private_bytes
            rows = sum(map(len, TraceReader(trace).batches("bindings")))
            require(rows == 3 * batches * _BATCH, "the table lost rows")
        basis = f"{peaks[1000] / 1e6:.0f} MB against {peaks[250] / 1e6:.0f} MB for 250,000, private"
        name = f"collector: 1,000,000 bound launches, {title}"
        report(name, peaks[1000] / peaks[250], "x", basis, most=1.1)
