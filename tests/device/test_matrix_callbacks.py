"""What gpusonde adds to the functions that a driver calls for a cooperative matrix's elements."""

import numpy as np
import pytest
from checking import CHECKS, texts, written
from digesting import assert_matches_the_buffer, dumped
from running import run_compute
from tensor_model import matrix2_shader

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

SETTINGS = {"with": "matrix2", "memory_model": 1, "in": "in"}
FUNCTIONS = """layout(binding = 0) buffer Floats { float v[]; };
float root(const in uint row, const in uint column, const in float x) { return sqrt(x); }
float add(const in float x, const in float y) { return x + y; }
float put(const in uint row, const in uint column, const in float x, const in uint start) {
    v[start + row * 8 + column] = x; return x;
}"""


def roots_and_sums(start=128, first="coopMatLoad(m, v, 0, 8, ROWS);"):
    body = f"""TILE m, sums; {first} coopMatPerElementNV(m, m, root);
    coopMatReduceNV(sums, m, gl_CooperativeMatrixReduceRowNV, add);
    coopMatPerElementNV(sums, sums, put, {start}u);"""
    (np.arange(64, dtype=np.float32) ** 2).tofile("in")
    return matrix2_shader(body, declarations=FUNCTIONS)


def test_every_check_is_clean_and_changes_no_result():
    checks = ",".join(["nan", "inf", *CHECKS])
    run_compute(roots_and_sums(), "--fail-on", checks, out="out", **SETTINGS)
    sums = np.arange(64).reshape(8, 8).sum(axis=1).repeat(8)
    assert written().view(np.float32)[128:192].tolist() == sums.tolist()


def test_a_store_in_a_callback_is_digested_and_checked():
    assert_matches_the_buffer(dumped(roots_and_sums(), **SETTINGS), 64, np.float32)
    code = roots_and_sums(start=193)
    result = run_compute(code, "--fail-on", "bounds", status=1, bytes=1024, **SETTINGS)
    assert texts(result) == ["out of bounds: wrote v[256], but the length is 256"]


def test_an_unset_matrix_that_goes_to_a_callback_is_a_gap():
    result = run_compute(roots_and_sums(first=""), "--fail-on", "uninit", status=125, **SETTINGS)
    assert "an unset value goes to a cooperative matrix's callback" in result.stderr


def test_a_nan_that_a_callback_makes_and_returns_is_a_finding():
    body = """TILE m; coopMatLoad(m, v, 0, 8, ROWS); coopMatPerElementNV(m, m, root);
    coopMatStore(m, v, 64, 8, ROWS);"""
    (np.arange(64, dtype=np.float32) - 1).tofile("in")
    code = matrix2_shader(body, declarations=FUNCTIONS)
    assert texts(run_compute(code, "--fail-on", "nan", status=1, **SETTINGS)) == ["sqrt(-1) = nan"]
