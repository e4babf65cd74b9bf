"""gpusonde diff, on runs whose launches come in different orders."""

import shlex
import sys

import pytest
from building import PROGRAMS, compute
from descriptor_scripts import run_script
from running import cli, observe, run_compute
from scenes import scene

import gpusonde

pytestmark = pytest.mark.driver_independent


def program(*arguments):
    return [sys.executable, str(PROGRAMS / "wgpu_order.py"), *arguments]


def compared(kind, orders, *arguments, options=()):
    for name, order in zip("ab", orders, strict=True):
        run = ["--digest", *options, "--force", "-o", name]
        observe(program(kind, order, *arguments), *run, validate=False)
    return gpusonde.diff("a", "b")


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [("named", []), ("namesakes", []), ("copies", []), ("shared", ["threads"])],
)
def test_another_order_on_separate_data_is_only_a_change_of_order(kind, arguments):
    result = compared(kind, ["xyxy", "yxyx"], *arguments)
    assert result.state == "same", result.text
    verdict = result.records[0]
    assert (verdict["compared"], verdict["differing"], verdict["moved"]) == (4, 0, 2)
    assert "Only their order changed: 2 launches moved" in result.text
    assert "Not seen: whether launches that changed places write the same memory" in result.text


@pytest.mark.parametrize(
    ("kind", "arguments"), [("named", []), ("namesakes", []), ("shared", ["threads"])]
)
def test_a_wrong_value_is_found_in_its_own_launch_whatever_the_order(kind, arguments):
    verdict, first, *_, advice = compared(kind, ["xyxyxy", "yxyxYx"], *arguments).records
    assert (verdict["state"], verdict["differing"]) == ("different", 1)
    assert (first["a"]["launch"], first["b"]["launch"]) == (6, 5)
    assert "--kernel" in advice["commands"][0] and "--launch" not in advice["commands"][0]


def test_one_threads_launches_of_one_kernel_keep_their_order():
    result = compared("shared", ["xy", "yx"])
    assert result.state == "different" and "first differ at launch 1" in result.text


def test_draws_that_change_places_in_a_render_pass_are_a_difference():
    for name, steps in (("a", "(ab)c"), ("b", "(ba)c"), ("c", "c(ab)")):
        observe(scene(steps), "--digest", "-o", name)
    swapped, moved = (gpusonde.diff("a", each).records[0] for each in "bc")
    assert (swapped["moved"], swapped["swapped"]) == (1, 1)
    assert (moved["moved"], moved["swapped"]) == (1, 0)
    assert "have changed places, so another" in gpusonde.diff("a", "b").text


def test_repeats_do_not_call_a_change_of_order_not_deterministic():
    one, other = (shlex.join(program("named", each, "threads")) for each in ("xyxy", "yxyx"))
    script = f"if [ -e ran ]; then exec {other}; fi; touch ran; exec {one}"
    result = cli("diff", "--repeat", "2", "--", "sh", "-c", script)
    assert result.status == 0, result.stdout
    assert result.lines[0] == (
        "All 2 runs stored the same. The order of the launches changed in 1 later run. "
        "The placement of buffers changed in 1 later run."
    )


def test_kernels_of_one_name_have_their_own_times_whichever_is_made_first():
    result = compared("namesakes", ["xyyy", "yyyx"], options=["--timing"])
    times = {e["name"]: (e["a"], e["b"]) for e in result.records if e["record"] == "time"}
    own, other = (
        {row["kernel"]: row["duration_sum"] for row in sums.to_pylist()}
        for each in "ab"
        for sums in [
            gpusonde.open(each).launches.group_by("kernel").aggregate([("duration", "sum")])
        ]
    )
    assert len(own) == 2 and times == {name: (own[name], other[name]) for name in own}


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [
        ("data[i] = 1;", "data[i] = 2;", 125),
        ("data[i] = 1;", "if (i == 3) data[i] = 2;", 125),
        ("data[i] = 1;", "atomicAdd(data[i], 1);", 125),
        ("data[i] = 1;", "data[i + 8] = 2;", 0),
        ("data[i] = 1;", "data[i] = 1; data[i + 8] = 2;", 0),
        ("atomicAdd(data[i], 1);", "atomicAdd(data[i], 2);", 0),
    ],
)
def test_dumps_tell_whether_the_order_may_decide_a_value(one, other, status):
    x, y = compute(one, size=8), compute(other, size=8)
    for name, first, second in (("a", x, y), ("b", y, x)):
        run_compute(second, "--dump", "--launch", "1..", "-o", name, first_shader=first)
    result = cli("diff", "a", "b")
    assert "1 launch moved" in result.stdout
    assert result.status == status, result.stdout
    assert ("are the same launch by launch" in result.lines[0]) == (status == 0)
    assert ("changed places leave different values" in result.stdout) == (status == 125)


@pytest.mark.parametrize(("offset", "state"), [(0, "incomplete"), (256, "same")])
def test_a_change_of_order_matters_in_shared_memory_whatever_a_later_launch_stores(offset, state):
    script = "buffer data 512; setlayout one 0:storage; layout plain one;"
    launch = {}
    for value, (name, start) in enumerate({"x": 0, "y": offset, "z": 0}.items()):
        shader = compute(f"data[i] = {value};", size=8)
        script += (
            f"pipeline {name} plain {shader}; set {name}s one; write {name}s 0 data+{start}:32;"
        )
        launch[name] = f"use {name}; bind plain 0 {name}s; dispatch;"
    for order in ("xyz", "yxz"):
        steps = "".join(launch[each] for each in order)
        run_script(f"{script}{steps} submit", "--dump", "--launch", "1..", trace=order)
    result = gpusonde.diff("xyz", "yxz")
    assert result.state == state, result.text
    assert ("different values in 8 elements at set 0, binding 0" in result.text) == (offset == 0)
