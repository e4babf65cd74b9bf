"""RADV compiles what gpusonde adds to a cooperative matrix's callbacks, and for its tensors."""

import sys

import pytest
from building import TESTS
from running import command, execute
from tensor_model import matrix2_shader

DECLARATIONS = """layout(binding = 0) buffer Floats { float v[]; };
layout(buffer_reference) buffer Block { float scale; uint parts[8]; };
#define WIDE coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
void carried_out() { data[0] = 1; }
Block block_address() { return Block(address); }
uint[2] block_coordinates() { return uint[2](gl_GlobalInvocationID.x, submit); }
float decode(const in Block block, const in uint at[2], const in uint within[2]) {
    return block.scale * block.parts[within[1]];
}
float add(const in float x, const in float y) { return x + y; }
float put(const in uint row, const in uint column, const in float x) {
    v[row * 16 + column] = x; return sqrt(x);
}"""
BODY = """WIDE m; tensorLayoutNV<2, 1> shape = createTensorLayoutNV(2, 1);
shape = sliceTensorLayoutNV(setTensorLayoutDimensionNV(shape, data[1], data[2]), submit, 16, 0, 16);
coopMatLoadTensorNV(m, v, 0, shape, decode);
coopMatReduceNV(m, m, gl_CooperativeMatrixReduceRowNV, add); coopMatPerElementNV(m, m, put);
coopMatStoreTensorNV(m, v, 0, shape, createTensorViewNV(2, false, 1, 0));"""


@pytest.fixture(autouse=True)
def newer_tools(monkeypatch):
    """The system's glslang may be older than the extension."""
    found = execute(TESTS.parent / "scripts" / "with-newer-vulkan", "printenv", "PATH")
    assert found.status == 0, found.stderr
    monkeypatch.setenv("PATH", found.stdout.strip())


@pytest.mark.parametrize("options", [("--check", "all", "--trap-nan"), ("--digest", "-o", "trace")])
def test_radv_compiles_them_once_the_tensor_instructions_are_taken_out(options):
    code = matrix2_shader(BODY, "--keep-uncalled", declarations=DECLARATIONS, size=64)
    program = command("compute", shader=code, memory_model=1, address=1, **{"with": "matrix2"})
    result = execute(
        *(sys.executable, TESTS / "programs" / "without_tensors.py", "run", *options, "--"),
        *(TESTS.parent / "scripts" / "with-shim-driver", "radv", *program),
        env={"radv_cooperative_matrix2_nv": "true", "RADV_DEBUG": "shaders"},
    )
    assert result.status == 0, result.stderr[-2000:]
    assert "global_atomic" in result.stderr
