"""`bounds` tests an index before Dawn clamps it. See `make real`."""

import clamping
import pytest
import tinygrad_dawn
from running import faults

# The first test also waits for the download.
pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="module")
def dawn():
    return tinygrad_dawn.wgsl_command()


def test_an_index_into_a_shaders_own_memory_is_found(dawn):
    clamping.assert_each_is_found(dawn, "Dawn", clamping.FIXED, {})


def test_an_index_into_a_buffer_or_an_image_is_found_where_dawn_clamps_it(dawn):
    clamping.assert_each_is_found(dawn, "Dawn", clamping.BOUND, faults("little-robustness"))


@pytest.mark.parametrize("is_robust", [True, False])
def test_a_clamp_in_the_source_is_no_finding_whether_or_not_dawn_adds_one(dawn, is_robust):
    clamping.assert_own_clamps_are_clean(dawn, {} if is_robust else faults("little-robustness"))


def test_an_index_of_a_pointer_that_is_passed_is_a_blind_spot(dawn):
    body = "var parts = array(3u, 4u); poke(&parts[i]); data[0] = parts[1];"
    _, result = clamping.checked(dawn, [clamping.written("passing", body, 2)], {}, status=0)
    assert "not looked at: some indexes that Dawn or naga may have clamped" in result.stderr


def test_a_read_that_is_discarded_is_a_note(dawn):
    clamping.assert_a_discarded_read_is_a_note(dawn, "Dawn", {})
