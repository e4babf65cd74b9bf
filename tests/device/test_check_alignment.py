"""--check bounds on addresses and cooperative matrices that are not aligned as they must be."""

import re

import numpy as np
import pytest
from building import compute
from checking import MATRICES, checked, clean, matrix_prelude, optimised, texts, written
from running import faults, run_compute

# A misaligned access faults on some GPUs, and only the check keeps it from being carried out.
faults_if_unchecked = pytest.mark.endangers_gpu("it has a misaligned access")

REFERENCES = """#define AT(bytes) (address + uvec2(zero + (bytes), 0))
layout(buffer_reference, buffer_reference_align = 16) buffer Quad { uvec4 value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
struct Pair { uvec4 first, second; };
layout(buffer_reference, buffer_reference_align = 16) buffer Pairs { Pair at[]; };
layout(buffer_reference) buffer Floats { float at[]; };
"""
# Each statement has a place of its own in the buffer, and is `%s` bytes past it.
ADDRESSES = {
    "Quad(AT(64 + %s)).value = uvec4(1);": "wrote 16 bytes",
    "data[1] = Quad(AT(128 + %s)).value == uvec4(0) ? 0 : 1;": "read 16 bytes",
    "Word(AT(192 + %s / 2)).value = 1;": "wrote 4 bytes",
    "atomicAdd(Word(AT(256 + %s / 2)).value, 1);": "atomically changed 4 bytes",
    "Pairs(AT(320 + %s)).at[one].first = uvec4(1);": "wrote 16 bytes",
    "Pair p = Pairs(AT(384 + %s)).at[zero]; data[2] = p.second.x;": "read 32 bytes",
}


def one_for_each_workgroup(statements, shift):
    """An invocation shows only its first finding, so each statement has a workgroup."""
    lines = enumerate(statement % shift for statement in statements)
    return "\n".join(f"if (gl_WorkGroupID.x == {n}) {{ {line} }}" for n, line in lines)


def run_addresses(run, shift):
    given = np.zeros(128, np.uint32)
    given[32:40] = given[96:112] = 7
    given.tofile("in")
    body = one_for_each_workgroup(ADDRESSES, shift)
    settings = {"address": 1, "bytes": 512, "x": len(ADDRESSES), "in": "in"}
    return run("bounds", body, "--sort", declarations=REFERENCES, **settings), given


@faults_if_unchecked
def test_a_misaligned_address_is_reported_and_used_only_if_its_scalars_are_aligned():
    result, given = run_addresses(checked, 4)
    pattern = r"misaligned: (.*) at (0x\w+), but (.*) an alignment of (\d+)"
    found = [re.match(pattern, text).groups() for text in texts(result)]
    assert [access for access, *_ in found] == list(ADDRESSES.values())
    assert [(int(at, 16) % int(unit), who, int(unit)) for _, at, who, unit in found] == [
        (4, "the shader claims", 16),
        (4, "the shader claims", 16),
        (2, "the shader claims", 4),
        (2, "they need", 4),
        (4, "the shader claims", 16),
        (4, "the shader claims", 16),
    ]
    assert list(np.flatnonzero(written() != given)) == [1, 2, 17, 18, 19, 20, 89, 90, 91, 92]


def test_aligned_addresses_are_clean_and_are_used():
    _, given = run_addresses(clean, 16)
    changed = np.flatnonzero(written() != given)
    assert list(changed) == [1, 2, 20, 21, 22, 23, 50, 66, 92, 93, 94, 95]


@pytest.mark.endangers_gpu("only the check under test keeps it from a wild address")
def test_an_address_in_no_buffer_is_not_also_called_misaligned():
    body = "Quad(uvec2(zero + 4, 0)).value = uvec4(1);"
    result = checked("bounds", body, declarations=REFERENCES, address=1)
    assert texts(result) == ["out of bounds: wrote 16 bytes at 0x4, which are in no live buffer"]
    assert result.sites == [("test.comp:1", 1)]


@pytest.mark.endangers_gpu("glslang's claim is false, and a GPU may rely on it")
@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_a_correct_copy_is_not_blamed_for_what_glslang_claims_of_its_parts():
    declarations = """struct Flagged { uint a, b, c, d, e; bool f; };
    layout(buffer_reference, buffer_reference_align = 4) buffer Far { Flagged it; };"""
    body = "Far(address + uvec2(4, 0)).it = Flagged(1, 2, 3, 4, dispatch + 5, true);"
    code = optimised(compute(body, declarations=declarations))
    result = run_compute(code, "--fail-on", "bounds", address=1, bytes=32, out="out")
    assert result.lines == []
    assert list(written()) == [0, 1, 2, 3, 4, 5, 1, 0]


SHARED = "shared float tile[96]; shared float planes[2][81];\n"
MATRIX_ACCESSES = {
    "coopMatStore(TILE(3), data, zero + 128 + %s, 8, ROWS);": (
        "wrote a matrix from data[...] at byte 516"
    ),
    # The start is misaligned too, which follows from the stride.
    "uint row = 8 + zero + %s; coopMatStore(TILE(3), data, 32 * row + row, row, ROWS);": (
        "wrote a matrix with a stride of 36 bytes"
    ),
    "coopMatStore(TILE(3), Floats(address).at, 640 + zero + %s, 8, ROWS);": "wrote a matrix at 0x4",
    "TILE m; coopMatLoad(m, tile, zero + %s, 8, ROWS);": "read a matrix from tile[...] at byte 4",
    # The second plane begins 4 bytes past a multiple of 16.
    "coopMatStore(TILE(3), planes[one], 3 + %s, 8, ROWS);": (
        "wrote a matrix from planes[...][4] at byte 340"
    ),
}


def run_matrices(run, statements, shift, **settings):
    declarations = matrix_prelude() + REFERENCES + SHARED
    settings |= {"size": 8, "bytes": 4096, "address": 1, "x": len(statements), **MATRICES}
    body = one_for_each_workgroup(statements, shift)
    return run("bounds", body, "--sort", "--limit=1", declarations=declarations, **settings)


@pytest.mark.parametrize("robust", [0, 1])
def test_a_misaligned_matrix_is_reported_and_not_stored(robust):
    result = run_matrices(checked, MATRIX_ACCESSES, 1, robust=robust)
    assert [re.sub(r"0x\w+(\w)", r"0x\1", text) for text in texts(result)] == [
        f"misaligned: {text}, but it needs an alignment of 16" for text in MATRIX_ACCESSES.values()
    ]
    assert [count for _, count in result.sites] == [8] * len(MATRIX_ACCESSES)
    assert not written().any()
    assert "may be meant" not in result.stderr


def test_aligned_matrices_are_clean_and_are_stored():
    run_matrices(clean, MATRIX_ACCESSES, 4)
    assert np.count_nonzero(written().view(np.float32) == 3) == 3 * 64


def test_a_row_of_under_16_bytes_needs_only_its_own_alignment():
    tile = "coopmat<uint8_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA>(1)"
    statements = [f"coopMatStore({tile}, data, zero + {n} + %s, 2, ROWS);" for n in (2, 65)]
    assert texts(run_matrices(checked, statements, 0)) == [
        "misaligned: wrote a matrix from data[...] at byte 260, but it needs an alignment of 8"
    ]
    assert list(np.flatnonzero(written())) == list(range(2, 18))


@pytest.mark.parametrize(("shift", "status"), [(0, 0), (1, 125)])
def test_where_a_binding_may_be_misaligned_an_offset_in_it_proves_nothing(shift, status):
    statements, env = ["coopMatStore(TILE(3), data, zero + %s, 8, ROWS);"], faults("loose-bindings")
    result = run_matrices(checked, statements, shift, status=status, env=env)
    assert result.findings == []
    assert ("whose own offset may make up" in result.stderr) == bool(shift)
    assert np.count_nonzero(written()) == 64
