"""GPU drivers take the commands that `cut` adds. Nothing executes, so no launch begins."""

import pytest
from building import TESTS
from cutting import BIND, PAIR, kernel, refusal
from descriptor_scripts import scripted

WITH_SHIM_DRIVER = TESTS.parent / "scripts" / "with-shim-driver"


@pytest.mark.parametrize("driver", ["radv", "nvk", "turnip", "anv"])
def test_the_copies_of_a_snapshot_are_valid(driver):
    code = kernel(
        "target[i] = source[i] + uint(texelFetch(picture, ivec2(0), 1).x);",
        PAIR + "layout(binding = 2) uniform texture2D picture;",
    )
    script = f"""buffer a 256; buffer b 64 local=1 usage=0x20; texture t a levels=2; subview v t
    setlayout l 0:storage 1:storage 2:sampled; layout p l; pipeline add p {code}; set s l
    write s 0 a; write s 1 b; write s 2 v; {BIND}; indirect a; submit"""
    assert "it never began" in refusal([WITH_SHIM_DRIVER, driver, *scripted(script)])
