"""Which differences between two devices' outputs count."""

import numpy as np
import pytest
from written_cases import BUFFER, as_bytes, case_of, code_of

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.cases.formats import FORMATS
from gpusonde.replay.comparing import differences
from gpusonde.replay.tolerances import FittingTolerance, given

pytestmark = pytest.mark.filterwarnings("error")
NUMBERS = np.random.default_rng(1).normal(size=256).astype("f4")


def shader(kind, value="data[i] * data[i + 1]"):
    return code_of(f"layout(binding = 0) buffer B {{ {kind} data[]; }};", f"data[i] = {value};")


def found(code, recorded, replayed, tolerance=None, **parts):
    contents = case_of(code, recorded, **parts)
    admits = FittingTolerance(contents) if tolerance is None else given(tolerance)
    return differences(contents, {BUFFER: as_bytes(replayed)}, admits)


def places(*arguments, **options):
    """The first index of each element that differs."""
    return [each.place[0] for own in found(*arguments, **options) for each in own.elements]


def changed(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


def test_sums_in_another_order_pass_though_some_cancel():
    terms = np.random.default_rng(2).normal(size=(256, 512)).astype("f4")
    terms[:8, -1] = -terms[:8, :-1].sum(axis=1)
    forward, backward = (each.cumsum(axis=1)[:, -1] for each in (terms, terms[:, ::-1]))
    assert places(shader("float"), forward, backward, Tolerance(rtol=1e-3))
    assert places(shader("float"), forward, backward) == []
    assert places(shader("float"), forward, changed(backward, 9, backward[9] + 1)) == [9]


@pytest.mark.parametrize(
    ("kind", "value", "stored", "near", "far"),
    [
        ("float", "sin(data[i])", "f4", 4e-4, 2e-2),
        ("float16_t", "data[i] * data[0]", "f2", 5e-3, 0.3),
        ("float", "float16_t(data[i]) * 3.0hf", "f4", 5e-3, 0.3),
        ("double", "data[i] * data[0]", "f8", 1e-12, 1e-6),
    ],
)
def test_the_narrowest_floats_set_the_tolerance(kind, value, stored, near, far):
    recorded = NUMBERS.astype(stored)
    replayed = changed(recorded * (1 + near), 7, recorded[7] + far)
    assert places(shader(kind, value), recorded, replayed) == [7]


@pytest.mark.parametrize("mask", [-1e4, -1e9, -1e30, -np.inf])
@pytest.mark.parametrize("count", [4, 256])
def test_a_mask_does_not_hide_a_wrong_element(mask, count):
    recorded = changed(NUMBERS[:count], slice(count // 2, None), mask)
    assert places(shader("float"), recorded, changed(recorded, 1, 3)) == [1]


def test_a_nan_equals_only_a_nan():
    recorded = np.array([np.nan, np.nan, 1, np.inf, np.inf], "f4")
    replayed = np.array([0, 1, np.nan, -np.inf, np.inf], "f4")
    # A signalling one, of the other sign.
    replayed.view("u4")[0] = 0xFF800001
    for tolerance in (None, Tolerance(), Tolerance(1, 1)):
        assert places(shader("float"), recorded, replayed, tolerance) == [1, 2, 3]


def test_zeros_and_subnormals_differ_only_to_the_bit():
    recorded, replayed = np.array([0, 1e-40], "f4"), np.array([-0.0, 0], "f4")
    assert places(shader("float"), recorded, replayed) == []
    assert places(shader("float"), recorded, replayed, Tolerance()) == [0, 1]


@pytest.mark.parametrize(("kind", "stored"), [("uint", "u4"), ("int16_t", "i2"), ("int64_t", "i8")])
def test_integers_must_be_equal(kind, stored):
    recorded = np.full(4, np.iinfo(stored).max // 4, stored)
    for tolerance in (None, Tolerance(1e-2, 5)):
        assert places(shader(kind), recorded, changed(recorded, 2, recorded[2] + 1), tolerance) == [
            2
        ]


def test_an_integer_made_from_a_float_may_be_off_by_one():
    recorded, replayed = np.array([5, 5, -(2**31)], "i4"), np.array([6, 7, 2**31 - 1], "i4")
    assert places(shader("int", "int(sqrt(float(i)))"), recorded, replayed) == [1, 2]


@pytest.mark.parametrize(
    ("value", "stored", "wrong"),
    [("packHalf2x16(vec2(sin(i)))", "f2", 3), ("floatBitsToUint(sin(i))", "f4", 6)],
)
def test_floats_in_a_buffer_of_words_count_as_floats(value, stored, wrong):
    recorded = NUMBERS.astype(stored)
    replayed = changed(np.nextafter(recorded, 9), 6, 9)
    assert places(shader("uint", value), recorded, replayed) == [wrong]


def test_a_bfloat_may_be_rounded_the_other_way():
    code = shader("uint16_t", "uint16_t(floatBitsToUint(sin(i)) >> 16)")
    assert places(code, np.array([0x3F80, 0x3F80], "u2"), np.array([0x3F81, 0x3F90], "u2")) == [1]


def test_floats_and_integers_that_share_a_binding():
    blocks = (
        "layout(binding = 0) buffer A { float a[]; }; layout(binding = 0) buffer B { uint n; };"
    )
    recorded = changed(NUMBERS.view("u4"), 0, 100)
    # The count is off by one, and so is the last bit of each float.
    assert places(code_of(blocks, "a[i] = sin(i); n = 1;"), recorded, recorded + 1) == [0]


def test_packed_bytes_may_each_be_off_by_one():
    recorded = np.full((2, 4), 100, "u1")
    replayed = changed(recorded + 1, (1, 3), 103)
    assert places(shader("uint", "packUnorm4x8(vec4(sin(i)))"), recorded, replayed) == [1]


@pytest.mark.parametrize(
    ("texels", "stored", "recorded", "near", "far"),
    [
        ("R8_UNORM", "u1", 100, 101, 103),
        ("R8_SNORM", "i1", 0, -1, -3),
        ("R8_UINT", "u1", 100, 100, 101),
        ("A2B10G10R10_UNORM_PACK32", "u4", 500 << 20, 501 << 20, 510 << 20),
        ("A2B10G10R10_SNORM_PACK32", "u4", 0, 1023, 1000),
        ("B10G11R11_UFLOAT_PACK32", "u4", 480 << 22, 481 << 22, 490 << 22),
    ],
)
def test_normalised_texels_may_be_off_by_a_step(texels, stored, recorded, near, far):
    sides = np.array([recorded] * 2, stored), np.array([near, far], stored)
    assert places(code_of("", ""), *sides, texels=texels) == [1]
    assert places(code_of("", ""), *sides, Tolerance(atol=1), texels=texels) == [1] * (
        near == recorded
    )


def test_a_change_is_found_in_every_format():
    code = code_of("", "")
    for name, each in FORMATS.items():
        recorded = np.zeros(2 * each.block_bytes, "u1")
        for tolerance in (None, Tolerance(), Tolerance(atol=1e-9)):
            assert found(code, recorded, recorded + 0x3F, tolerance, texels=name), name


def test_a_difference_has_its_field_its_counts_and_its_first_elements():
    code = code_of(
        "struct P { vec2 speed; uint id; }; layout(binding = 0) buffer B { P data[]; };",
        "data[i].id = i;",
    )
    recorded = np.zeros((8, 4), "f4")
    replayed = changed(changed(recorded, np.s_[1:, 1], range(1, 8)), (0, 3), 1)
    speed, padding = found(code, recorded, replayed, Tolerance())
    assert (speed.variable, speed.binding, speed.type) == (
        "data.speed",
        "set 0, binding 0",
        "float32",
    )
    assert (speed.count, speed.total, speed.largest) == (7, 16, 7)
    assert speed.elements == tuple(((at, 1), 0, at) for at in range(1, 6))
    assert (padding.variable, padding.binding) == (
        "buffer-0",
        "outside every variable that is written",
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("atomicAdd(data[0], i); atomicMax(data[1], i);", False),
        ("data[1 + atomicAdd(data[0], 1)] = i;", True),
        ("atomicExchange(data[0], i);", True),
        ("atomicCompSwap(data[0], 0, i);", True),
    ],
)
@pytest.mark.parametrize("flag", ["-g", "-gV"])
def test_which_atomics_make_results_depend_on_order(body, expected, flag):
    code = code_of("layout(binding = 0) buffer B { uint data[]; };", body, flag)
    assert FittingTolerance(case_of(code, NUMBERS)).depends_on_order == expected


def test_a_few_large_values_do_not_excuse_the_rest():
    recorded = changed(np.full(256, 1e-3, "f4"), slice(0, 8), np.arange(1, 9) * 1e3)
    assert places(shader("float"), recorded, changed(recorded, 100, 0.5)) == [100]


def test_flags_that_all_flip_are_no_rounding():
    recorded = np.arange(4, dtype="i4") % 2
    assert places(shader("int", "int(sin(i) + 1)"), recorded, 1 - recorded) == [0, 1, 2, 3]


def test_a_nan_is_shown_ahead_of_small_differences():
    replayed = changed(NUMBERS + 1, 200, np.nan)
    [own] = found(shader("float"), NUMBERS, replayed, Tolerance())
    assert (own.non_finite, own.elements[0].place, own.elements[1].place) == (1, (200,), (0,))
