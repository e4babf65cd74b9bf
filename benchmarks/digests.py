"""What --digest costs, and how long `gpusonde diff` takes over a long run."""

from collections.abc import Sequence
from pathlib import Path

import llama
from building import compute, program
from descriptor_scripts import glsl

import gpusonde
from benchmarks.measuring import GPUSONDE, Outcome, execute, medians, report, require
from benchmarks.programs import COLD, RUN

_LAUNCHES_IN_A_SUBMIT = 1000


def _digested(folder: Path, trace: Path, command: Sequence[object], *setting: str) -> float:
    options = ["--digest", "--force", "-o", trace]
    return execute([*setting, *RUN, *options, "--", *command], folder).seconds


def digested_llama(folder: Path) -> None:
    command = [*llama.ENV_COMMAND, *llama.command()]
    warm_trace, cold_trace = folder / "warm.trace", folder / "cold.trace"
    # The median leaves out the run that fills the cache.
    warm = medians(
        5,
        alone=lambda: execute(command, folder).seconds,
        digested=lambda: _digested(folder, warm_trace, command),
    )
    cold = medians(
        3,
        alone=lambda: execute([*COLD, *command], folder).seconds,
        digested=lambda: _digested(folder, cold_trace, command, *COLD),
    )
    comparison = gpusonde.diff(warm_trace, cold_trace)
    require(comparison.state == "same", comparison.text)
    for title, times, most in (("warm", warm, 2), ("cold", cold, 3)):
        ratio = times["digested"] / times["alone"]
        basis = f"{times['digested']:.2f} s against {times['alone']:.2f} s"
        report(f"llama.cpp, --digest, {title}", ratio, "x", basis, most=most)
    rows = len(gpusonde.open(warm_trace).digests)
    size = (warm_trace / "digests.arrows").stat().st_size
    report("a digest in the trace", size / rows, "B", f"of {rows:,}", most=200)


def _plain(launches: int) -> list[object]:
    shader = compute("data[0] = dispatch + submit;")
    sizes = [f"dispatches={_LAUNCHES_IN_A_SUBMIT}", f"submits={launches // _LAUNCHES_IN_A_SUBMIT}"]
    return [program("compute"), f"shader={shader}", *sizes]


def _placed_at(folder: Path, offset: int, launches: int) -> list[object]:
    """Each launch has an input and an output in one buffer, from this offset on."""
    declarations = """layout(binding = 0) readonly buffer Source { uint source; };
        layout(binding = 1) buffer Result { uint result; };"""
    script = f"""buffer arena 4096; setlayout two 0:storage 1:storage; layout plain two
        pipeline add plain {glsl(declarations, "result = source + 1;")}
        set both two; write both 0 arena+{offset}:4; write both 1 arena+{offset + 256}:4
        begin steps; use add; bind plain 0 both; repeat {_LAUNCHES_IN_A_SUBMIT}; dispatch; done; end
        repeat {launches // _LAUNCHES_IN_A_SUBMIT}; submit steps; done"""
    path = folder / f"{offset}.script"
    path.write_text(script.replace(";", "\n"))
    return [program("descriptors"), f"script={path}"]


def _compared(folder: Path, launches: int, commands: Sequence[Sequence[object]]) -> Outcome:
    traces = [folder / "first.trace", folder / "second.trace"]
    for trace, command in zip(traces, commands, strict=True):
        _digested(folder, trace, command)
    outcome = execute([GPUSONDE, "diff", *traces], folder, watch_memory=True)
    said = outcome.stdout.read_text()
    require(f"{launches:,} launches stored the same" in said, said)
    return outcome


def long_comparison(folder: Path) -> None:
    short, long = (_compared(folder, n, [_plain(n)] * 2) for n in (250_000, 1_000_000))
    report("diff of 1,000,000 launches", long.seconds, "s", "as a whole process", most=10)
    report("its peak memory", long.peak_bytes / 1e6, "MB", "", most=1000)
    basis = f"{long.seconds:.2f} s against {short.seconds:.2f} s"
    report("its time against 250,000 launches", long.seconds / short.seconds, "x", basis, most=4)
    commands = [_placed_at(folder, offset, 1_000_000) for offset in (0, 1024)]
    moved = _compared(folder, 1_000_000, commands)
    require("Only the placement differs" in moved.stdout.read_text(), moved.stdout.read_text())
    report("the same, with every buffer elsewhere", moved.seconds, "s", "", most=30)
    report("its peak memory", moved.peak_bytes / 1e6, "MB", "", most=1000)
