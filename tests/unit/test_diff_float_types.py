"""`diff` between runs in different float types, on written traces."""

import json

import numpy as np
import pytest
from running import cli
from written_float_runs import Store, write_stores

import gpusonde

RTOL = 1e-2
LOWEST = float(np.finfo(np.float32).min)


def tensors(count, size=256):
    """All have one size, so only their values tell them apart."""
    random = np.random.default_rng(1)
    return [random.normal(size=size) * random.uniform(1, 8) for _ in range(count)]


def stores(values, dtype):
    name = np.dtype(dtype).name
    with np.errstate(over="ignore"):
        return [Store(f"op{n % 5}_{name}", each.astype(dtype)) for n, each in enumerate(values)]


def compared(wide, narrow, rtol=RTOL, atol=0, **options):
    write_stores("a", wide, **options)
    write_stores("b", narrow, **options)
    return gpusonde.diff("a", "b", rtol=rtol, atol=atol)


def in_both_types(values, other_values=None, **options):
    return compared(stores(values, "f4"), stores(other_values or values, "f2"), **options)


def record(result, kind):
    return next((each for each in result.records if each["record"] == kind), None)


def parting(result):
    return tuple(record(result, "first")[side]["launch"] for side in "ab")


def with_casts(run, every):
    """After some launches, a cast to float32 and one back."""
    result = []
    for number, store in enumerate(run):
        result.append(store)
        if number % every == 0:
            result += [Store("widen", store.values.astype("f4")), Store("narrow", store.values)]
    return result


@pytest.mark.parametrize("has_bindings", [True, False])
@pytest.mark.parametrize("types", [("f4", "f2"), ("f2", "f4"), ("f8", "f4")])
def test_the_same_values_in_another_type_are_the_same(types, has_bindings):
    result = compared(*(stores(tensors(9), each) for each in types), has_bindings=has_bindings)
    assert (result.state, record(result, "verdict")["within_tolerance"]) == ("same", 9)
    assert "which element holds which value in 9 launches" in result.not_compared[0]
    assert f"Not compared: {result.not_compared[0]}." in result.text


def test_without_a_tolerance_each_type_is_a_target_of_its_own():
    result = in_both_types(tensors(4), rtol=0)
    assert (parting(result), record(result, "verdict")["differing"]) == ((1, 1), 4)
    assert record(result, "jump") is None and "float types" not in result.text


def test_launches_are_paired_around_casts_through_many_windows():
    values = tensors(600, size=32)
    wrong = [each * 1.5 if number >= 501 else each for number, each in enumerate(values, 1)]
    result = compared(stores(values, "f4"), with_casts(stores(wrong, "f2"), every=2))
    assert parting(result) == (501, 1001)
    assert (record(result, "cast")["count"], record(result, "verdict")["differing"]) == (600, 100)
    assert not record(result, "extra") and not record(result, "missing")


def test_casts_that_one_run_has_are_no_difference_and_are_named():
    result = compared(stores(tensors(4), "f4"), with_casts(stores(tensors(4), "f2"), every=9))
    assert result.state == "same"
    assert [each["b"]["launch"] for each in record(result, "cast")["first"]] == [2, 3]
    assert "2 launches of b with no work but to cast or copy floats" in result.not_compared


def test_a_cast_is_paired_with_the_copy_that_the_other_run_has_in_its_place():
    (values,) = tensors(1)
    wide = [Store("fill_f32", values.astype("f4")), Store("cast", values.astype("f2"))]
    narrow = [Store("fill_f16", values.astype("f2")), Store("copy", values.astype("f2"))]
    result = compared(wide, narrow)
    assert (result.state, record(result, "verdict")["compared"]) == ("same", 2)


@pytest.mark.parametrize("place", [0, 3, 5])
def test_a_missing_launch_that_is_no_cast_is_a_difference(place):
    narrow = stores(tensors(6), "f2")
    del narrow[place]
    result = compared(stores(tensors(6), "f4"), narrow)
    assert (result.state, record(result, "first")) == ("different", None)
    assert [each["a"]["launch"] for each in record(result, "missing")["first"]] == [place + 1]


def test_launches_that_changed_places_are_paired_by_their_values():
    narrow = stores(tensors(6), "f2")
    narrow[2:4] = narrow[3], narrow[2]
    result = compared(stores(tensors(6), "f4"), narrow)
    assert (result.state, record(result, "moved")["count"]) == ("same", 1)


def test_a_cast_that_is_missing_between_the_same_kernels_is_a_difference():
    run = stores(tensors(3), "f4")
    result = compared([*run, Store("cast", run[-1].values.astype("f2"))], run)
    assert (result.state, record(result, "missing")["count"]) == ("different", 1)


def test_a_kernel_may_number_its_bindings_otherwise():
    (values,) = tensors(1)
    result = compared([Store("a", values.astype("f4"))], [Store("b", values.astype("f2"), 1)])
    assert result.state == "same"


def test_another_count_is_a_difference():
    values = tensors(3)
    result = in_both_types(values, [values[0], values[1][:-1], values[2]])
    assert (parting(result), record(result, "jump")["after"]) == ((2, 2), None)


def masked(values, mask):
    return np.where(np.arange(len(values)) % 4, values, mask)


@pytest.mark.parametrize(
    "masks", [(LOWEST, -65504), (-1e9, -65504), (LOWEST, -np.inf), (-65504, -65504)]
)
@pytest.mark.parametrize(("factor", "state"), [(1, "same"), (1.2, "different")])
def test_masks_neither_differ_nor_hide_the_other_values(masks, factor, state):
    (values,) = tensors(1)
    result = in_both_types([masked(values, masks[0])], [masked(values * factor, masks[1])])
    assert result.state == state
    assert any(each.startswith("the masks") for each in result.not_compared)


@pytest.mark.parametrize(
    "pair", [(1e5, np.inf), (-1e5, -65504), (1e10, np.inf), (LOWEST, 0), (LOWEST, np.nan)]
)
def test_an_overflow_or_a_lost_mask_is_a_difference(pair):
    first, second = tensors(2)
    result = in_both_types(*([first, masked(second, each)] for each in pair))
    assert parting(result) == (2, 2)


def with_errors(values, errors):
    return [each * (1 + error) for each, error in zip(values, errors, strict=True)]


def test_the_report_leads_with_the_jump_and_not_with_the_first_launch_beyond_the_tolerance():
    values = tensors(6)
    errors = [0.002, 0.005, 0.012, 0.014, 0.25, 0.3]
    result = in_both_types(values, with_errors(values, errors))
    assert result.text.startswith("a and b part at launch 5, op4_float32, where the error jumps")
    assert "The tolerance is first exceeded at launch 3" in result.text
    jump = record(result, "jump")
    assert (parting(result), jump["first_beyond"], jump["rounding"]) == ((5, 5), 3, None)
    assert (jump["before"], jump["after"]) == pytest.approx((0.014, 0.2), rel=0.05)
    assert b"where the error jumps" in result.page()
    lines = cli("diff", f"--rtol={RTOL}", "--format=jsonl", "a", "b").lines
    assert jump in map(json.loads, lines)


def test_an_error_that_grows_evenly_is_reported_where_it_exceeds_the_tolerance():
    values = tensors(5)
    result = in_both_types(values, with_errors(values, [0.002, 0.004, 0.008, 0.016, 0.03]))
    assert result.text.startswith("a and b first differ at launch 4,")
    assert record(result, "jump") is None


def test_tiny_values_that_pass_by_atol_do_not_hide_a_later_jump():
    values = [tensors(1)[0] * 1e-9, *tensors(2)]
    result = in_both_types(values, with_errors(values, [0, 0, 0.2]), atol=1e-6)
    assert record(result, "jump")["launch"] == 3


def shifted_run(later_error, **options):
    """The second launch adds 300, which a half holds only in steps of a quarter."""
    values = tensors(4)
    values[1] = values[1] / values[1].std() + 300
    return in_both_types(values, with_errors(values, [0, 0, 0, later_error]), **options)


def test_rounding_is_blamed_for_the_error_that_follows_it():
    result = shifted_run(0.05)
    jump = record(result, "jump")
    assert (parting(result), jump["first_beyond"]) == ((2, 2), 4)
    assert (jump["rounding"]["type"], jump["rounding"]["step"]) == ("float16", 0.25)
    assert jump["after"] == pytest.approx(0.25 / 12**0.5, rel=0.01)


def test_rounding_that_nothing_follows_from_is_harmless():
    result = shifted_run(0)
    assert (result.state, record(result, "jump")) == ("same", None)


def test_rounding_beyond_the_tolerance_is_told_though_every_digest_passes():
    result = shifted_run(0.03, rtol=0.05)
    assert result.state == "same"
    assert "But precision is lost at launch 2" in result.text


@pytest.mark.parametrize(("constant", "state"), [(0, "same"), (1, "different")])
def test_only_a_kernel_that_both_runs_have_is_held_to_its_push_constants(constant, state):
    (values,), indexes = tensors(1), np.arange(8, dtype="u4")
    wide = [Store("scale", values.astype("f4"), constant=4), Store("count", indexes)]
    narrow = [
        Store("scale", values.astype("f2"), constant=2),
        Store("count", indexes, constant=constant),
    ]
    result = compared(wide, narrow)
    assert (result.state, record(result, "verdict")["bound_otherwise"]) == (state, constant)
    assert "of 1 launch with other shaders or float types" in result.text
    assert "the ranges and places of what is bound in 1 launch" in result.text
