"""--subgroup-size runs a program with another size, or says that it could not."""

import pytest
from building import compute
from checking import SUBGROUPS, written
from running import cli, command, run_compute

import gpusonde

COUNTING = "#extension GL_KHR_shader_subgroup_arithmetic : require\n"


def counting():
    return compute(
        "data[i] = subgroupAdd(1u + dispatch);", size=32, declarations=SUBGROUPS + COUNTING
    )


@pytest.mark.needs("is_lavapipe")
@pytest.mark.parametrize("size", [4, 8, 16])
def test_subgroups_have_that_size(size):
    result = run_compute(counting(), "--subgroup-size", size, out="out", bytes=128)
    assert (set(written()), result.notices) == ({size}, [])


def test_a_size_that_the_device_lacks_is_said_and_no_check_is_clean():
    result = run_compute(counting(), "--subgroup-size", 2, "--fail-on", "subgroups", status=125)
    assert "--subgroup-size did not take effect" in result.stderr
    assert cli("run", "--subgroup-size", 3, "--", "true").is_refusal("no size of a subgroup")


@pytest.mark.needs("is_lavapipe")
@pytest.mark.driver_independent
def test_a_diff_shows_both_sizes_and_its_next_commands_keep_them():
    program = command("compute", shader=counting(), bytes=128)
    runs = [gpusonde.run(program, digest=True, subgroup_size=each) for each in (4, 8)]
    comparison = gpusonde.diff(*runs)
    assert comparison.state == "different"
    assert "subgroups of 4" in comparison.text
    assert "subgroups of 8" in comparison.text
    assert "--subgroup-size 4" in comparison.text
