"""Runs every pass over each .spv file under a folder, and checks the results with spirv-val.

Usage: python scripts/check_corpus.py FOLDER
"""

import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import gpusonde
from gpusonde.events.site_kinds import CHECK_KINDS, INF, NAN
from gpusonde.events.sites import SiteTable
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection, Watch
from gpusonde.passes.instrument import instrument_for_ring
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.line import Line
from gpusonde.passes.watches.scope import Scope
from gpusonde.wire.device_memory import LONG_ATOMICS

_TARGET = RingTarget(1 << 40, 1 << 41, 1 << 10)
_FILTERS = Filters(only=((0, 9),), limit=3)
_MOST_LINES = 150
_FEATURES = frozenset([LONG_ATOMICS])
_CHECKS = tuple(CHECK_KINDS.values())


def problem_with(code: bytes) -> str:
    """By the rules of the Vulkan version that the module needs, and the most lenient layout."""
    minor = code[5]
    vulkan = "1.3" if minor > 5 else "1.2" if minor > 3 else "1.1" if minor else "1.0"
    command = ["spirv-val", "--target-env", f"vulkan{vulkan}", "--scalar-block-layout", "-"]
    checked = subprocess.run(command, input=code, capture_output=True, check=False)
    return checked.stderr.decode(errors="replace")[:400] if checked.returncode else ""


def every_watch(shader: Shader) -> Iterator[Watch]:
    for file, number in shader.lines.all_lines[:_MOST_LINES]:
        yield Watch(file or shader.id, number)
        for place in Line(shader, file, number).ends()[:1]:
            yield Watch(file or shader.id, number, tuple(Scope(shader, place).variables)[-4:])


def results(code: bytes) -> Iterator[tuple[str, bytes]]:
    watches = tuple(every_watch(Shader(code)))
    for name, inspection in {
        "everything": Inspection(watches, (NAN, INF)),
        "checks": Inspection(traps=_CHECKS, features=_FEATURES),
        "checks and traps": Inspection(watches, (NAN, *_CHECKS), features=_FEATURES),
        "outputs": Inspection((), (NAN,), outputs_only=True),
        "digests": Inspection(digests=True),
        "dumps and traps": Inspection((), (NAN,), digests=True, dumps=True, dumps_loads=True),
    }.items():
        yield (
            name,
            instrument_for_ring(Shader(code), _TARGET, _FILTERS, SiteTable(), inspection).code,
        )
    if b"DebugPrintf" in code:
        yield "standalone", gpusonde.instrument(code, set=31)


def untested(code: bytes) -> set[str]:
    inspection = Inspection(traps=(NAN, *_CHECKS), digests=True)
    made = instrument_for_ring(Shader(code), _TARGET, Filters(), SiteTable(), inspection)
    return {
        f"{e.kinds[0].name} cannot test {e.instruction} {e.reason}".strip() for e in made.untested
    }


def trap_milliseconds(code: bytes) -> float:
    start = time.perf_counter()
    instrument_for_ring(Shader(code), _TARGET, Filters(), SiteTable(), Inspection(traps=(NAN,)))
    return (time.perf_counter() - start) * 1000


def main(folder: Path) -> int:
    paths = sorted(folder.rglob("*.spv"))
    invalid = failures = changed = 0
    times = []
    missed: Counter[str] = Counter()
    for path in paths:
        code = path.read_bytes()
        if len(code) < 20 or problem_with(code):
            invalid += 1
            continue
        try:
            times += [trap_milliseconds(code)] if 7_000 < len(code) < 13_000 else []
            made = [(name, result) for name, result in results(code) if result]
            problems = [
                f"{name}: {text}" for name, result in made if (text := problem_with(result))
            ]
            changed += bool(made)
            missed.update(untested(code))
        except gpusonde.Error as error:
            problems = [f"{error} ({error.__cause__!r})"]
        failures += bool(problems)
        for problem in problems[:1]:
            print(f"{path}: {problem}")
    print(f"{len(paths)} modules: {invalid} invalid before, {changed} changed, {failures} failed")
    for name, modules in missed.most_common():
        print(f"in {modules} of them, {name}")
    if times:
        print(
            f"--trap-nan on the {len(times)} of 7 to 13 kB: "
            f"median {statistics.median(times):.1f} ms, longest {max(times):.1f} ms"
        )
    return 1 if failures or not paths else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
