"""RADV has real queues of two families, on which synchronization validation sees every race."""

import pytest
from building import TESTS
from cards import stepper
from running import command, observe

WITH_SHIM_DRIVER = TESTS.parent / "scripts" / "with-shim-driver"
BODY = 'Words(address).at[i] = 1; debugPrintfEXT("%u", i);'
OVERLAP = "beside those of another queue"


def take_steps(steps, **settings):
    program = command("queue_steps", steps=steps, shader=stepper(BODY), address=1, **settings)
    options = ("--check", "bounds", "--digest", "--timing", "-o", "trace")
    return observe([WITH_SHIM_DRIVER, "radv", *program], *options)


@pytest.mark.parametrize(
    ("steps", "settings"),
    [
        ("nababbawd", {}),
        ("nababbawd", {"how": "submit2"}),
        ("nababbawd", {"queues": 2}),
        ("nababbawd", {"queues": 2, "how": "submit2"}),
        ("nlababbawd", {}),
    ],
    ids=["families", "families2", "one family", "one family2", "no twin"],
)
def test_gpusondes_own_commands_do_not_race(steps, settings):
    result = take_steps(steps, family=1, **settings)
    assert result.validation_errors == set()
    assert OVERLAP not in result.stderr
