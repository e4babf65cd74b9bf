"""`bounds` tests an index before naga clamps it. tests/real/test_clamps.py has Dawn's turn."""

import sys

import clamping
import pytest
from building import PROGRAMS
from running import faults

WGPU = [sys.executable, PROGRAMS / "wgpu_shaders.py"]


def test_an_index_into_a_shaders_own_memory_is_found():
    clamping.assert_each_is_found(WGPU, "naga", clamping.FIXED, {})


def test_an_index_into_a_buffer_or_an_image_is_found_where_naga_clamps_it():
    cases = clamping.BOUND | clamping.NAGA_ONLY
    clamping.assert_each_is_found(WGPU, "naga", cases, faults("little-robustness"))


@pytest.mark.parametrize("is_robust", [True, False])
def test_a_clamp_in_the_source_is_no_finding_whether_or_not_naga_adds_one(is_robust):
    clamping.assert_own_clamps_are_clean(WGPU, {} if is_robust else faults("little-robustness"))


def test_a_read_that_is_discarded_is_a_note():
    clamping.assert_a_discarded_read_is_a_note(WGPU, "naga", {})
