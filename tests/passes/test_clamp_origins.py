"""Whose clamp is on an index, by the compiler, the device and the module's other indexes."""

import pytest
from building import compute
from instrumenting import instrument
from running import require_valid

from gpusonde.collector.shaders.dawn_release import clamps_every_index
from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.checks.bounds.gaps import DOUBTFUL_CLAMPS
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.analysis.generators import TINT_CLAMPS_EVERY_INDEX

GLSLANG, TINT, NAGA = 8 << 16, 23 << 16, 28
ROBUST = {"robustBufferAccess"}
ROBUST_2 = {*ROBUST, "robustBufferAccess2"}
OLD_DAWN = {TINT_CLAMPS_EVERY_INDEX}
# GLSL has no unsigned length, so only an array of fixed length can be clamped as they do it.
DECLARATIONS = """shared uint tile[4];
layout(binding = 1) buffer Table { uint table[4]; } one;
layout(binding = 2) buffer Many { uint first; } many[4];"""
SHARED = "tile[min(i, 3u)] = 1;"
IN_BUFFER = "one.table[min(i, 3u)] = 1;"
DESCRIPTOR = "many[min(dispatch, 3u)].first = 1;"


@pytest.mark.parametrize(
    ("generator", "features", "body", "expected"),
    [
        (GLSLANG, ROBUST, SHARED, "source"),
        (NAGA, ROBUST_2, SHARED, "compiler"),
        (NAGA, ROBUST_2, "tile[min(i, 2u)] = 1;", "source"),
        # As in a module that wgpu was told to trust.
        (NAGA, ROBUST_2, f"{SHARED} tile[i] = 2;", "doubt"),
        (NAGA, ROBUST_2, "tile[i] = 2;", "source"),
        (NAGA, ROBUST, IN_BUFFER, "compiler"),
        (NAGA, ROBUST_2, IN_BUFFER, "doubt"),
        (NAGA, ROBUST_2, f"{IN_BUFFER} one.table[i] = 2;", "source"),
        (NAGA, ROBUST, DESCRIPTOR, "doubt"),
        (TINT, ROBUST_2 | OLD_DAWN, SHARED, "compiler"),
        (TINT, ROBUST_2 | OLD_DAWN, f"{SHARED} tile[i] = 0;", "compiler"),
        (TINT, ROBUST_2 | OLD_DAWN, IN_BUFFER, "compiler"),
        (TINT, ROBUST_2 | OLD_DAWN, DESCRIPTOR, "compiler"),
        (TINT, ROBUST_2, SHARED, "doubt"),
        # As in ONNX Runtime, which turns Dawn's robustness off.
        (TINT, OLD_DAWN, SHARED, "source"),
    ],
)
def test_only_a_clamp_that_is_surely_the_compilers_is_tested(generator, features, body, expected):
    code = bytearray(compute(body, declarations=DECLARATIONS).read_bytes())
    code[8:12] = generator.to_bytes(4, "little")
    made, sites = instrument(bytes(code), Inspection(traps=(BOUNDS,), features=frozenset(features)))
    require_valid(made.code)
    assert any("clamped it" in each.format for each in sites) == (expected == "compiler")
    assert ((BOUNDS, DOUBTFUL_CLAMPS) in made.out_of_scope) == (expected == "doubt")
    assert made.untested == []


@pytest.mark.parametrize(
    ("toggles", "is_old"),
    [
        (b"use_tint_ir", True),
        (b"use_tint_ir\0enable_integer_range_analysis_in_robustness", False),
        (b"disable_robustness", False),
        (b"", False),
    ],
)
def test_dawns_toggles_tell_whether_it_clamps_every_index(tmp_path, toggles, is_old):
    (tmp_path / "libdawn.so").write_bytes(toggles)
    assert clamps_every_index(["[vdso]", str(tmp_path / "libdawn.so")]) == is_old
