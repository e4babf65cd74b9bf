"""Runs a program several times, for `diff --repeat`."""

import math
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpusonde.analysis.comparison.result import Comparison
from gpusonde.analysis.comparison.runs import compare
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.errors import Error
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.report.console import say
from gpusonde.runtimes.registry import require_probes
from gpusonde.text import counted
from gpusonde.trace.folder import MANIFEST
from gpusonde.trace.reader import TraceReader
from gpusonde.tuning import own_python


@contextmanager
def compared_repeats(
    command: Sequence[str],
    count: int,
    dumping: Sequence[str],
    wanted: LaunchFilter,
    tolerance: Tolerance,
) -> Iterator[tuple[Comparison, str]]:
    """Gives the comparison that tells most, whose traces last as long, and a paragraph on all."""
    require_probes()
    options = [*dumping, *(f"--kernel={glob}" for glob in wanted.kernels)]
    for name, span in (("--launch", wanted.launches), ("--frame", wanted.frames)):
        options += [f"{name}={span[0]}..{span[1]}"] if span else []
    results: list[Comparison] = []
    with tempfile.TemporaryDirectory(prefix="gpusonde-") as folder:
        first = _run(command, options, Path(folder) / "run-1", f"run 1 of {count}")
        for number in range(2, count + 1):
            name = f"run {number}"
            later = _run(command, options, Path(folder) / f"run-{number}", f"{name} of {count}")
            results.append(compare(first, later, ("run 1", name), tolerance))
            chosen = min(results, key=_rank)
            for each in results:
                if each is not chosen:
                    shutil.rmtree(each.runs[1].folder, ignore_errors=True)
        yield chosen, "" if chosen.gaps else _heading(results)


def _heading(results: Sequence[Comparison]) -> str:
    if differing := sum(each.has_difference for each in results):
        later = counted(len(results), "later run")
        return f"The program is not deterministic: {differing:,} of {later} left the first.\n\n"
    heading = f"All {len(results) + 1:,} runs stored the same"
    if any(each.admitted or each.bindings.admitted for each in results):
        heading += " within the tolerance"
    if reordered := sum(each.moved > 0 for each in results):
        heading += f". The order of the launches changed in {counted(reordered, 'later run')}"
    if placed := sum(each.bindings.placed_otherwise > 0 for each in results):
        heading += f". The placement of buffers changed in {counted(placed, 'later run')}"
    return f"{heading}.\n\n"


def _rank(result: Comparison) -> tuple[bool, float, bool, int, bool]:
    """A run that is incomplete leaves the whole so. Otherwise the earliest difference wins.

    Of runs that are the same, the one that needed a tolerance or changed its order tells most,
    and then one that placed its buffers otherwise.
    """
    pairs = [each.launches for each in (result.parting, *result.bindings.differences) if each]
    launch = min((own["launch"] for own, _ in pairs), default=math.inf)
    caveats, is_placed_alike = len(result.blind_spots), not result.bindings.placed_otherwise
    return not result.gaps, launch, not result.has_difference, -caveats, is_placed_alike


def _run(command: Sequence[str], options: Sequence[str], folder: Path, name: str) -> TraceReader:
    """Every run must get the same input, so none gets any. Stdout is kept for the report."""
    # Only Linux can import it.
    from gpusonde.descriptor_limit import users_limit

    say(name)
    own = ["run", "--digest", "--quiet", "--no-messages", *options, "-o", str(folder)]
    with users_limit():
        done = subprocess.run(
            [*own_python("gpusonde.__main__"), *own, "--", *command],
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
        )
    if not (folder / MANIFEST).exists():
        raise Error(f"{name} did not start, for the reason given above (status {done.returncode})")
    return TraceReader(folder)
