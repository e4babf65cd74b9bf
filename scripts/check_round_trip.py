"""Decompiles each .spv file under a folder, compiles that, and checks that it fits the original.

Usage: python scripts/check_round_trip.py FOLDER [SAMPLE]

With SAMPLE it takes so many of the files, the same ones each time. It needs no device.
"""

import random
import re
import sys
from collections import Counter
from pathlib import Path

from gpusonde.errors import Error
from gpusonde.passes.instrument import strip
from gpusonde.passes.shader import Shader
from gpusonde.request.replacement_fit import differences, invalidity, unmet_needs
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.ir.module import Module, malformed_as_error
from gpusonde.spirv.source.decompiling import decompile
from gpusonde.spirv.tools.compiling import GlslFile, find_glslang

_STEPS = ("decompile", "compile", "fit")
_SHOWN_CAUSES = 6


def round_trip(code: bytes) -> tuple[str, list[str]]:
    """The step that failed and why, or else no step and what more it needs of a device."""
    step, needs = "decompile", []
    try:
        with malformed_as_error():
            original = Module(code)
            text = "".join(f"{line}\n" for line in decompile(original).lines.values())
            source = GlslFile(Path("shader.glsl").absolute(), text, find_glslang())
            for entry in original.entry_points:
                step = "compile"
                new = Module(strip(Shader(source.compile_like(original, entry))))
                step = "fit"
                found = differences(Interface(original, entry), Interface(new, new.entry_points[0]))
                if problem := "; ".join(found[:1]) or invalidity(original, new):
                    return step, [problem]
                needs += unmet_needs(original, new, ())
    except Error as error:
        return step, [str(error)]
    return "", sorted(set(needs))


def kind_of(cause: str) -> str:
    """Its first error, without the places and numbers that differ between modules."""
    first = re.sub(r"ERROR: \S+ ", "", cause.split("; ERROR")[0])
    return re.sub(r"(?<![A-Za-z\d])\d+", "N", first)[:160]


def show_commonest(causes: Counter[str]) -> None:
    for cause, count in causes.most_common(_SHOWN_CAUSES):
        print(f"{count:8}  {cause}")


def main(folder: str, sample: str = "") -> int:
    paths = sorted(Path(folder).rglob("*.spv"))
    if sample:
        paths = random.Random(0).sample(paths, min(int(sample), len(paths)))
    if not paths:
        sys.exit(f"{folder} has no .spv file")
    causes: dict[str, Counter[str]] = {step: Counter() for step in _STEPS}
    needs: Counter[str] = Counter()
    needy = 0
    for path in paths:
        step, texts = round_trip(path.read_bytes())
        if step:
            causes[step][kind_of(texts[0])] += 1
            print(f"{path}: {step}: {texts[0]}", file=sys.stderr)
        elif texts:
            needy += 1
            needs.update(texts)
    left = len(paths)
    for step in _STEPS:
        left -= causes[step].total()
        print(f"{step}: {left} of {len(paths)} survive ({left / len(paths):.1%})")
        show_commonest(causes[step])
    print(f"{needy} of those ask more of a device than their originals do")
    show_commonest(needs)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
