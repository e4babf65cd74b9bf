"""RADV has real queues of two families, on which synchronization validation sees every race."""

import pytest
from building import TESTS
from cards import SYNCHRONIZATION_VALIDATION, stepper
from running import command, observe

WITH_SHIM_DRIVER = TESTS.parent / "scripts" / "with-shim-driver"
BODY = 'Words(address).at[i] = 1; debugPrintfEXT("%u", i);'
OVERLAP = "beside those of another queue"


def take_steps(steps, **settings):
    program = command("queue_steps", steps=steps, shader=stepper(BODY), address=1, **settings)
    options = ("--check", "bounds", "--digest", "--timing", "-o", "trace")
    return observe([WITH_SHIM_DRIVER, "radv", *program], *options, env=SYNCHRONIZATION_VALIDATION)


@pytest.mark.parametrize(
    ("steps", "settings"),
    [
        ("nababbawd", {}),
        ("nababbawd", {"how": "submit2"}),
        ("nababbawd", {"queues": 2}),
        ("nababbawd", {"queues": 2, "how": "submit2"}),
        ("nlababbawd", {}),
        ("ngabvabowd", {}),
    ],
    ids=["families", "families2", "one family", "one family2", "no twin", "gated"],
)
def test_gpusondes_own_commands_do_not_race(steps, settings):
    result = take_steps(steps, family=1, **settings)
    assert result.validation_errors == set()
    assert OVERLAP not in result.stderr


def test_no_queue_waits_for_its_turn_behind_one_that_waits_for_the_host():
    program = command(
        "queue_steps", steps="nagaabvowd", shader=stepper(BODY), address=1, family=1, queues=2
    )
    options = ("--check", "bounds", "--launch", "1..")
    result = observe([WITH_SHIM_DRIVER, "radv", *program], *options, validate=False)
    assert OVERLAP in result.stderr
