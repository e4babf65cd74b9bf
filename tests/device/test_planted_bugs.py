"""The bugs with which a driver is proved."""

import pytest
from running import oldest_vulkan, require_valid

from gpusonde.cli.commands import doctor
from gpusonde.collector.proofs.memory import recall
from gpusonde.collector.proofs.proving import prove
from gpusonde.doctor.identities import own_target
from gpusonde.doctor.proof import plants


def test_every_planted_bug_is_found_on_a_sound_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUSONDE_CACHE", str(tmp_path / "cache"))
    target = own_target(doctor._devices()[0])
    answer = prove(target, plants.CHECKS)
    assert (answer.results, answer.obstacle) == (dict.fromkeys(plants.CHECKS, True), "")
    assert recall(target) == answer.results


@pytest.mark.driver_independent
def test_each_check_has_a_valid_bug_of_its_own_but_no_gpu_gets_a_divergent_barrier():
    for is_cpu, stand_ins in ((True, {}), (False, {"barrier": "uninit"})):
        planted = plants.plants_for(plants.CHECKS, is_cpu)
        assert {each.check for each in planted} == set(plants.CHECKS)
        assert {each.check: each.stand_in for each in planted if each.stand_in} == stand_ins
        for each in planted:
            require_valid(each.shader, oldest_vulkan(each.shader))
