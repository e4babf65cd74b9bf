"""The stored case of format 1 on a device, as it was recorded and with other inputs."""

import re

import numpy as np
import pytest
from running import cli
from written_cases import STORED_CASE, copy_of_stored_case, edited_manifest

import gpusonde
from gpusonde.errors import Error

EACH = np.arange(8)
independent = pytest.mark.driver_independent


@pytest.fixture
def case():
    return gpusonde.open_case(STORED_CASE)


def test_the_stored_case_replays_to_the_bit():
    result = cli("replay", STORED_CASE)
    assert result.status == 0, result.stderr
    assert result.lines[0] == "same: launch 1 (step) gives what was recorded, to the bit"


@independent
def test_other_inputs_give_other_outputs_and_leave_the_case_as_it_is(case):
    given = {"source": np.full((8, 9), 2), "table": 0, "totals": [1] * 8, "settings.step": 5}
    outputs = case.run(given)
    # The end of the source is the start of the target, and the shader writes over it.
    assert outputs["target"].tolist() == [1014] * 8 + list(range(72, 80))
    assert outputs["canvas"].ravel().tolist() == [51] * 8
    assert outputs["totals"].tolist() == [101] * 8
    assert (outputs["particles"]["id"] == 5 * EACH).all()
    assert case.replay()


@independent
def test_other_push_constants_and_groups(case):
    pushed = case.push_constants[:8] + (5).to_bytes(4, "little")
    outputs = case.run(push_constants=pushed, groups=[1])
    assert outputs["target"][:6].tolist() == [5, 12, 19, 26, 68, 69]
    assert outputs["totals"].tolist() == [100, 101, 102, 103, 4, 5, 6, 7]


@independent
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"inputs": {"sauce": 1}}, "there is no input 'sauce'; the names are: particles, source"),
        ({"inputs": {"source": [1, 2]}}, "source has 72 elements, and 2 were given"),
        ({"inputs": {"source": 0.5}}, "uint32, which cannot hold the values given"),
        ({"inputs": {"source": -1}}, "uint32, which cannot hold the values given"),
        ({"inputs": {"particles": EACH}}, "and int64 was given"),
        ({"push_constants": b"1"}, "push_constants has 1 bytes, and the case has 12"),
        *(({"groups": e}, "give one to three counts") for e in (4, (), (1.5,), (-1,), (1,) * 4)),
        ({"groups": (1 << 40,)}, "its maxComputeWorkGroupCount[0] is"),
        ({"subgroup_size": 3}, "a power of two"),
        ({"on": "abacus"}, "no device is called 'abacus'"),
        ({"shader": "absent.comp"}, "absent.comp"),
    ],
)
def test_a_mistake_is_named(case, arguments, phrase):
    with pytest.raises(Error, match=re.escape(phrase)):
        case.run(**arguments)


@independent
def test_names_with_control_characters_stay_text():
    with edited_manifest(copy_of_stored_case()) as manifest:
        manifest["kernel"] = manifest["bindings"][2]["name"] = "a\x1b[2J\nb"
        manifest["device"]["name"] = "\x9b\u202e"
        manifest["constants"]["3"] = "08000000"
    result = cli("replay", "case")
    assert result.status == 1, result.stderr
    assert all(line.isprintable() for line in result.stdout.split("\n"))
    assert r"a\x1b[2J\x0ab (set 0, binding 2): 7 of 16 uint32 differ, by at most 7" in result.lines


@independent
@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda own: own["bindings"].pop(0), "uses set 0, binding 0, which the case lacks"),
        (lambda own: own["bindings"][1].update(type="uniform buffer"), "the case a uniform buffer"),
        (lambda own: own["bindings"][0].update(writes=False), "has only as an input"),
        (lambda own: own.update(push_constants="", pushed_addresses=[]), "12 bytes of push"),
        (lambda own: own.update(required_subgroup_size=1 << 31), "lacks subgroups of"),
        (lambda own: own["samplers"][0].update(lod_bias=1e300), "maxSamplerLodBias"),
    ],
)
def test_a_manifest_that_does_not_fit_the_shader_or_the_device_is_refused(change, phrase):
    with edited_manifest(copy_of_stored_case()) as manifest:
        change(manifest)
    case = gpusonde.open_case("case")
    with pytest.raises(Error, match=phrase):
        case.replay()
