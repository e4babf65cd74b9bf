"""Where gpusonde's memory lies on real drivers, and how it orders its own commands there."""

import pytest
from building import TESTS
from cards import placements, stepper
from running import command, observe

WITH_SHIM_DRIVER = TESTS.parent / "scripts" / "with-shim-driver"
BODY = 'Words(address).at[i] = 1; debugPrintfEXT("%u", i);'


def take_steps(driver, steps, *options, **settings):
    program = command("queue_steps", steps=steps, shader=stepper(BODY), address=1, **settings)
    options = ("--log", "Tool", *options)
    return observe([WITH_SHIM_DRIVER, driver, *program], *options)


@pytest.mark.parametrize("driver", ["radv", "nvk", "anv"])
def test_on_a_card_only_the_slots_are_in_the_hosts_memory(driver):
    result = take_steps(driver, "naawd", "--check", "all", "--digest", "-o", "trace")
    flags = {name: flags for name, (_, flags) in placements(result).items()}
    assert flags.keys() == {"slots", "counters", "workspace"}
    assert "DEVICE_LOCAL" not in flags["slots"]
    assert {"HOST_COHERENT", "HOST_CACHED"} <= flags["slots"]
    assert ("DEVICE_COHERENT" in flags["slots"]) == (driver == "radv")
    for name in ("counters", "workspace"):
        assert "DEVICE_LOCAL" in flags[name]
        assert not {"DEVICE_COHERENT", "DEVICE_UNCACHED"} & flags[name]
    assert result.validation_errors == set()


def test_on_unified_memory_the_counters_lie_with_the_slots():
    result = take_steps("turnip", "naawd")
    ((name, (_, flags)),) = placements(result).items()
    assert (name, "DEVICE_LOCAL" in flags) == ("slots and counters", True)
    assert result.validation_errors == set()


def test_copies_from_two_queues_do_not_race():
    result = take_steps("radv", "nababbawd", family=1)
    assert "counters" in placements(result)
    assert result.validation_errors == set()
