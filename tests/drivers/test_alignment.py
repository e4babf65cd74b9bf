"""Real GPUs' compilers take the tests of a cooperative matrix's alignment. Nothing executes."""

from pathlib import Path

import pytest
from building import TESTS, compute
from running import command, execute, observe

DECLARATIONS = """#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(buffer_reference) buffer Far { uvec4 quad; float at[]; };
shared float tile[512];"""
BODY = """coopmat<float, gl_ScopeSubgroup, {side}, {side}, gl_MatrixUseAccumulator> m;
coopMatLoad(m, data, dispatch, submit, gl_CooperativeMatrixLayoutRowMajor);
coopMatStore(m, tile, dispatch, submit, gl_CooperativeMatrixLayoutColumnMajor);
coopMatStore(m, Far(address).at, dispatch, submit, gl_CooperativeMatrixLayoutRowMajor);
Far(address).quad += 1; atomicAdd(Far(address).quad.y, 1);"""


# turnip has no cooperative matrices. test_compilers.py gives all four an access through an address.
@pytest.mark.parametrize(("driver", "side"), [("radv", 16), ("nvk", 16), ("anv", 8)])
def test_the_driver_compiles_them(driver, side, monkeypatch):
    newer_tools = execute(TESTS.parent / "scripts" / "with-newer-vulkan", "printenv", "PATH")
    monkeypatch.setenv("PATH", newer_tools.stdout.strip())
    flags = ["-g", "--target-env", "vulkan1.3"]
    code = compute(BODY.format(side=side), *flags, size=64, declarations=DECLARATIONS)
    program = command("compute", shader=code, address=1, memory_model=1, **{"with": "matrix"})
    shim = TESTS.parent / "scripts" / "with-shim-driver"
    Path("given").mkdir()

    result = observe(
        [shim, driver, *program], "--check", "bounds", env={"MESA_SPIRV_DUMP_PATH": "given"}
    )

    assert result.validation_errors == set(), result.stderr
    modules = [each.read_bytes() for each in Path("given").iterdir()]
    # A second one would be the original, which gpusonde falls back on after a refusal.
    (given,) = (each for each in modules if b"test.comp" in each)
    assert len(given) > len(code.read_bytes())
