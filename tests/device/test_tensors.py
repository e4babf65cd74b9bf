"""The code that is added for tensor loads and stores, run against a model of their addressing.

No driver here has the instructions themselves, so programs/without_tensors.py takes them out.
"""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from building import TESTS
from checking import texts, written
from digesting import assert_summarises
from running import command, execute
from tensor_model import CONSTANT, MIRROR, UNDEFINED, WHOLE, Tensor, matrix2_shader

import gpusonde

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

WORDS, CASE_WORDS, CASES = 1 << 15, 32, 400
# Each workgroup has its case in the buffer, and notes there which accesses were carried out.
CASE = f"""
#define AT(n) data[gl_WorkGroupID.x * {CASE_WORDS} + (n)]
uint which = 0;
void carried_out() {{ atomicOr(AT({CASE_WORDS - 1}), 1u << which); }}
layout(binding = 0) buffer Floats {{ float v[]; }};
layout(buffer_reference) buffer Far {{ float at[]; }};
"""
# Layouts of each clamp mode, with no view, a permuting one, and one with sizes of its own.
ORDERS = {"": (), "turned": (1, 0, 2), "shaped": (1, 0)}
VIEWS = """
tensorViewNV<3, false, 1, 0, 2> turned = createTensorViewNV(3, false, 1, 0, 2);
turned = setTensorViewClipNV(turned, AT(12), AT(13), AT(14), AT(15));
tensorViewNV<2, true, 1, 0> shaped = createTensorViewNV(2, true, 1, 0);
shaped = setTensorViewDimensionsNV(shaped, AT(16), AT(17));
"""


def run(code, *options, status=0, env=None, **settings):
    settings = {"with": "matrix2", "memory_model": 1, "out": "out", "bytes": 4 * WORDS} | settings
    program = command("compute", shader=code, **settings)
    launcher = TESTS / "programs" / "without_tensors.py"
    result = execute(sys.executable, launcher, "run", *options, "--", *program, env=env)
    if result.status == 77:
        pytest.skip("the driver lacks VK_NV_cooperative_matrix2")
    assert result.status == status, result.stderr
    return result


def shader(body, declarations=""):
    # A buffer is measured only if the entry point uses it, and `carried_out` is called too late.
    body = f"if (dispatch == 9) carried_out(); {body}"
    return matrix2_shader(body, "--keep-uncalled", declarations=CASE + declarations)


def access(verb, clamp, view, start="AT(18)"):
    """One line, whose slice is taken in two steps."""
    layout = f"setTensorLayoutDimensionNV(createTensorLayoutNV(3, {clamp}), AT(0), AT(1), AT(2))"
    layout = f"setTensorLayoutStrideNV({layout}, AT(3), AT(4), AT(5))"
    layout = f"sliceTensorLayoutNV({layout}, 1, 9, 2, 9, 3, 9)"
    slices = ", ".join(f"AT({6 + axis}) - {axis + 1}, AT({9 + axis})" for axis in range(3))
    layout = f"sliceTensorLayoutNV({layout}, {slices})"
    return f"coopMat{verb}TensorNV(m, v, {start}, {', '.join(filter(None, (layout, view)))});"


def random_tensor(random):
    spans = random.permutation([[1, 8, 8], [4, 4, 4], [8, 3, 8], [2, 2, 5]][random.integers(4)])
    sizes = np.maximum(spans + random.integers(-1, 6, 3), 2)
    offsets = random.choice([-2, 0, 0, 0, 0, 0, 0, 0, 1, 1, 3, 9], 3)
    row = sizes[2] + random.integers(3)
    strides = [row * sizes[1] * (random.random() > 0.2), row, 1]
    clip = WHOLE if random.random() < 0.5 else tuple(random.integers([0, 1, 0, 1], [3, 9, 3, 12]))
    return Tensor(sizes, strides, offsets, spans, clip=clip, view_sizes=random.integers(2, 10, 2))


def as_accessed(tensor, clamp, view):
    clip = tensor.clip if view == "turned" else WHOLE
    sizes = tuple(tensor.view_sizes) if view == "shaped" else ()
    return replace(tensor, clamp=clamp, order=ORDERS[view], clip=clip, view_sizes=sizes)


def write_cases(tensors, starts, rest=0):
    data = np.zeros(WORDS, np.uint32) + rest
    for number, (each, start) in enumerate(zip(tensors, starts, strict=True)):
        words = [*each.sizes, *each.strides, *each.offsets, *each.spans, *each.clip]
        words += [*each.view_sizes, start]
        own = data[number * CASE_WORDS :][:CASE_WORDS]
        own[:] = 0
        own[: len(words)] = np.array(words, np.int64).astype(np.uint32)
    data.astype(np.uint32).tofile("in")


def test_bounds_reports_and_skips_just_what_the_specification_puts_out_of_bounds():
    random = np.random.default_rng(4)
    forms = [("Load", clamp, view) for clamp in range(5) for view in ORDERS]
    forms += [("Store", clamp, view) for clamp in (UNDEFINED, MIRROR) for view in ORDERS]
    tensors, rooms = [], []
    while len(tensors) < CASES:
        each = random_tensor(random)
        # The buffer ends just after the last element of one form, or just before it.
        verb, clamp, view = forms[random.integers(len(forms))]
        touches, index, _ = as_accessed(each, clamp, view).elements(verb == "Store")
        room = max(index[touches].max(initial=0) + random.integers(2), 0)
        # A tensor must begin at a multiple of 16 bytes.
        if room % 4 == 0:
            tensors.append(each)
            rooms.append(room)
    write_cases(tensors, [WORDS - room for room in rooms])
    lines = [f"which = {number}; {access(*form)}" for number, form in enumerate(forms)]
    code = shader(f"TILE m = TILE(0); {' '.join(VIEWS.split())} " + "\n".join(lines))
    run(code, "--check", "bounds", "-o", "trace", x=CASES, **{"in": "in"})
    carried_out = written()[CASE_WORDS - 1 :: CASE_WORDS]
    counts = dict.fromkeys(range(1, len(forms) + 1), 0)
    for number, (verb, clamp, view) in enumerate(forms):
        for case, (each, room) in enumerate(zip(tensors, rooms, strict=True)):
            touches, index, strays = as_accessed(each, clamp, view).elements(verb == "Store")
            leaves = (touches & ((index >= room) | (index < 0))).any()
            counts[number + 1] += 8 * bool(leaves or strays.any())
            # One that leaves its tensor, and not its buffer, may be carried out or not.
            if leaves or not strays.any():
                assert carried_out[case] >> number & 1 != leaves, (verb, clamp, view, each, room)
        assert CASES < counts[number + 1] < 7 * CASES
    found = dict.fromkeys(counts, 0)
    for each in gpusonde.open("trace").findings:
        found[each.line] += sum(own.count for own in each.occurrences)
    assert found == counts


def test_a_dump_and_a_digest_have_each_element_at_its_place():
    random = np.random.default_rng(2)
    tensors = [random_tensor(random) for _ in range(24)]
    for each in tensors:
        each.spans, each.sizes = [4, 2, 8], np.maximum(each.sizes, [3, 2, 6])
        each.strides = [256, 16, 1]
    starts = 1024 + 1280 * np.arange(len(tensors))
    tensors = [replace(each, sizes=np.minimum(each.sizes, [5, 16, 16])) for each in tensors]
    values = np.arange(WORDS, dtype=np.float32)
    write_cases(tensors, starts, values.view(np.uint32))
    body = f"TILE m; coopMatLoad(m, v, 800, 8, ROWS); {VIEWS} {access('Store', CONSTANT, 'turned')}"
    run(shader(body), "--dump", "--launch", "1", "-o", "trace", x=len(tensors), **{"in": "in"})
    expected = {}
    for each, start in zip(tensors, starts, strict=True):
        touches, index, _ = as_accessed(each, CONSTANT, "turned").elements(is_store=True)
        expected |= zip(start + index[touches], values[800:864][touches.ravel()], strict=True)
    assert 300 < len(expected) < 64 * len(tensors)
    trace = gpusonde.open("trace")
    stores = trace.stores(1, 0, type="float32")
    assert dict(zip(np.flatnonzero(~stores.mask), stores.compressed(), strict=True)) == expected
    (digest,) = (row for row in trace.digests.to_pylist() if row["type"] == "float32")
    assert_summarises(digest, np.array([*expected.values()]), [*expected])


def test_a_layout_is_followed_through_calls_and_loops_to_a_buffer_or_an_address():
    declarations = """
    void step_down(inout tensorLayoutNV<2> own) { own = sliceTensorLayoutNV(own, 8, 8, 0, 8); }
    tensorLayoutNV<2> sized(const in tensorLayoutNV<2> own, uint rows) {
        return setTensorLayoutDimensionNV(own, rows, 10);
    }"""
    start = 1024
    body = f"""TILE m = TILE(0); tensorLayoutNV<2> shape = sized(createTensorLayoutNV(2), 24);
    for (uint turn = 0; turn < 2 + dispatch; turn++) step_down(shape);
    #define RIGHT(columns) sliceTensorLayoutNV(shape, 0, 8, columns, 8)
    coopMatLoadTensorNV(m, v, {start}, shape);
    coopMatStoreTensorNV(m, Far(address).at, {start}, shape);
    if (gl_WorkGroupID.x == 1) coopMatLoadTensorNV(m, v, {start}, RIGHT(1));
    if (gl_WorkGroupID.x == 2) coopMatStoreTensorNV(m, Far(address).at, {start}, RIGHT(2));
    if (gl_WorkGroupID.x == 3) {{ step_down(shape); coopMatLoadTensorNV(m, v, 0, shape); }}"""
    settings = {"x": 4, "address": 1, "bytes": 4 * (start + 238)}
    result = run(shader(body, declarations), "--fail-on", "bounds", status=1, **settings)
    assert sorted(set(texts(result))) == [
        "out of bounds: read a tensor from v[0] at 31 in dimension 0, "
        "but its size is 24 and it is not clamped",
        f"out of bounds: read a tensor from v[{start}] up to byte 956, but only 952 follow",
        f"out of bounds: wrote a tensor from at[{start}] up to byte 960, but only 952 follow",
    ]


def test_a_tensor_must_begin_at_a_multiple_of_16_bytes():
    body = """TILE m = TILE(0); uint start = 256 + 2 * gl_WorkGroupID.x;
    tensorLayoutNV<2> shape = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 8, 8);
    coopMatStoreTensorNV(m, v, start, shape);"""
    result = run(shader(body), "--fail-on", "bounds", x=3, status=1)
    assert set(texts(result)) == {
        "misaligned: wrote a tensor from v[...] at byte 1032, but it needs an alignment of 16"
    }
    assert list(written()[CASE_WORDS - 1 :: CASE_WORDS][:3]) == [1, 0, 1]


DECODER = """
layout(constant_id = 0) const uint BLOCK_WORDS = 3;
layout(buffer_reference) buffer Block { uint raw[BLOCK_WORDS]; };
layout(buffer_reference) buffer Scaled { float scale; uint8_t parts[8]; };
Block block_address() { return Block(address); }
uint[2] block_coordinates() { return uint[2](gl_WorkGroupID.x, 1); }
float scaled(const in Scaled block) { return block.scale * block.parts[7]; }
float decode(const in Block block, const in uint at[2], const in uint within[2]) {
    return scaled(Scaled(block));
}"""


def test_a_decode_function_is_held_against_its_buffer_and_not_the_live_addresses():
    """Each call gets the same address, so only the coordinates can tell which is past the end."""
    body = f"""TILE m; tensorLayoutNV<2> shape = createTensorLayoutNV(2);
    shape = setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(shape, 1, 8), 8, 12);
    coopMatLoadTensorNV(m, v, {WORDS - 23}, sliceTensorLayoutNV(shape, 0, 8, 0, 8), decode);
    v[2000 + i] = m[0];"""
    data = np.zeros(WORDS, np.uint32)
    data[:3] = np.float32(1.5).view(np.uint32), 0, 2 << 24
    data.tofile("in")
    settings = {"address": 1, "in": "in", "status": 1}
    result = run(shader(body, DECODER), "--fail-on", "bounds", x=4, **settings)
    # Row 3's second block is the eighth, of which the buffer has 8 bytes: its scale, but not all.
    assert set(texts(result)) == {
        "out of bounds: read a tensor's block up to byte 12, but its buffer has only 8 more"
    }
    assert written().view(np.float32)[2000:2032].tolist() == [3] * 24 + [0] * 8


def test_uninit_follows_what_a_tensor_load_sets_and_a_store_puts_out():
    body = """TILE m, unset; tensorLayoutNV<2> shape = createTensorLayoutNV(2);
    shape = setTensorLayoutDimensionNV(shape, 8, 8); coopMatLoadTensorNV(m, v, 64, shape);
    coopMatStoreTensorNV(m, v, 64, shape); v[200 + i] = m[0];
    coopMatStoreTensorNV(unset, v, 64, shape);"""
    result = run(shader(body), "--fail-on", "uninit", status=1)
    assert set(texts(result)) == {"unset value from `unset` is stored to v[64]"}
    assert "not checked" not in result.stderr


@pytest.mark.parametrize(
    ("check", "last", "barrier", "found"),
    [
        ("races,uninit", 64, "barrier();", None),
        ("races", 64, "", "race with a"),
        ("uninit", 56, "barrier();", "unset value from `tile` is stored to v[64]"),
    ],
    ids=["clean", "race", "unset"],
)
def test_a_matrix_of_workgroup_scope_in_shared_memory(check, last, barrier, found):
    """Two subgroups store one matrix together, which is no race."""
    body = f"""for (uint at = i; at < {last}; at += 16) tile[at] = at; {barrier}
    coopmat<float, gl_ScopeWorkgroup, 8, 8, gl_MatrixUseAccumulator> m;
    coopMatLoad(m, tile, 0, 8, ROWS); barrier(); coopMatStore(m, tile, 0, 8, ROWS);
    coopMatStore(m, v, 64, 8, ROWS);"""
    declarations = CASE + "shared float tile[64];"
    code = matrix2_shader(body, declarations=declarations, size=16)
    result = run(code, "--fail-on", check, status=1 if found else 0)
    assert {each[: len(found)] for each in texts(result)} == ({found} if found else set())


@pytest.mark.parametrize("is_large", [False, True])
def test_64_bit_indexing_is_checked_unless_a_word_is_too_small_for_the_length(is_large):
    """The buffer has 128 KiB. Told that 64 KiB is large, gpusonde still counts it in words."""
    declarations = """#extension GL_EXT_shader_64bit_indexing : require
    #pragma shader_64bit_indexing
    layout(binding = 0) buffer Bytes { uint8_t bytes[]; };"""
    body = f"""uint64_t far = (uint64_t(dispatch + 1) << 32) + 5; data[7] = data[far] + 1;
    if (i == 1) data[8] = bytes[{4 * WORDS} + dispatch];"""
    env = {"LARGE_PAGES": "1"} if is_large else {}
    result = run(shader(body, declarations), "--fail-on", "bounds", status=1, env=env)
    assert f"out of bounds: read data[{2**32 + 5}], but the length is {WORDS}" in texts(result)
    gaps = re.findall(r"(\S+): 1 invocation not checked for bounds: .* too large", result.stderr)
    assert gaps == ["test.comp:2"] * is_large
    assert sorted(dict(result.sites)) == ["test.comp:1", "test.comp:2"][: 2 - is_large]


def test_a_nan_from_a_decode_function_is_reported_once_where_it_arises():
    body = """TILE m; coopMatLoadTensorNV(m, v, 0, createTensorLayoutNV(2), decode);
    coopMatStore(m, v, 64, 8, ROWS);"""
    np.array([np.inf, 0, 0], np.float32).tofile("in")
    result = run(shader(body, DECODER), "--fail-on", "nan", status=1, address=1, **{"in": "in"})
    assert set(texts(result)) == {"inf * 0 = nan"}
