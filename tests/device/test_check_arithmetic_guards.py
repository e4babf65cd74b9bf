"""--check arithmetic sees through the guards of naga, wgpu's compiler."""

import sys

import pytest
from building import PROGRAMS
from guarded_arithmetic import assert_only_the_bugs_are_found

pytestmark = pytest.mark.driver_independent


def test_what_naga_guards_is_found_and_what_the_user_guards_is_not():
    # naga leaves these two to the driver, though WGSL defines them.
    bugs = [
        ("3u << (zero + 33)", None, "shift of 32 bits by too many: 3 << 33"),
        (
            "(i32(zero) - 7) % 3",
            None,
            "remainder with a negative operand, which needs maintenance8: -7 % 3",
        ),
    ]
    assert_only_the_bugs_are_found([sys.executable, PROGRAMS / "wgpu_shaders.py"], bugs)
