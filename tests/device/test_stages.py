"""Each stage's shader prints its name and the id that gpusonde should give it."""

from collections import Counter
from pathlib import Path

import pytest
from building import SHADERS, compile_source, shader
from running import command, execute, faults, observe

import gpusonde

EVERY_PIXEL = {(x, y, 0) for x in range(256) for y in range(64)}


def stages(*names):
    return {name: shader(f"stage.{name}") for name in names}


def ids_by_stage(program_command):
    observe(program_command, "--no-messages", "-o", "trace")
    found = {}
    for row in gpusonde.open("trace").messages.to_pylist():
        assert row["text"] == f"{row['stage']} {row['x']} {row['y']} {row['z']}"
        found.setdefault(row["stage"], set()).add((row["x"], row["y"], row["z"]))
    return found


@pytest.mark.parametrize("supply", ["module", "library", "object"])
def test_the_five_classic_stages(supply):
    settings = {"supply": supply, "with": supply, **stages("vert", "tesc", "tese", "geom", "frag")}
    found = ids_by_stage(command("graphics", instances=2, out="observed", **settings))
    assert found["vertex"] == {
        (vertex, instance, 0) for vertex in range(3) for instance in range(2)
    }
    assert {invocation for invocation, _, _ in found["tessellation_control"]} == {0, 1, 2}
    assert {(0, 0, 0), (0, 1000, 0), (0, 0, 1000), (0, 0, 500)} <= found["tessellation_evaluation"]
    assert {invocation for _, invocation, _ in found["geometry"]} == {0, 1}
    assert found["fragment"] == EVERY_PIXEL
    execute(*command("graphics", instances=2, out="alone", **settings))
    assert Path("observed").read_bytes() == Path("alone").read_bytes()


@pytest.mark.parametrize("supply", ["module", "library"])
def test_the_two_stages_that_every_device_has(supply):
    settings = {"supply": supply, "with": supply, **stages("vert", "frag")}
    found = ids_by_stage(command("graphics", out="observed", **settings))
    assert found == {"vertex": {(vertex, 0, 0) for vertex in range(3)}, "fragment": EVERY_PIXEL}
    execute(*command("graphics", out="alone", **settings))
    assert Path("observed").read_bytes() == Path("alone").read_bytes()


def test_task_and_mesh():
    found = ids_by_stage(command("graphics", **{"with": "mesh"}, **stages("task", "mesh", "frag")))
    assert found["task"] == {(x, 0, 0) for x in range(4)}
    assert found["mesh"] == {(x, 0, 0) for x in range(3)}


@pytest.mark.parametrize("deferred", [0, 1])
def test_the_six_ray_stages(deferred):
    shaders = stages("rgen", "rmiss", "rcall", "rint", "rahit", "rchit")
    found = ids_by_stage(
        command("rays", address=1, deferred=deferred, **{"with": "rays"}, **shaders)
    )
    hits, misses = ({(x, y, 0) for y in range(3)} for x in range(2))
    assert found.pop("intersection") >= hits
    assert found == {
        **dict.fromkeys(["ray_generation", "callable"], hits | misses),
        **dict.fromkeys(["any_hit", "closest_hit"], hits),
        "miss": misses,
    }


def test_only_means_one_pixel():
    result = observe(command("graphics", **stages("vert", "frag")), "--only", "120,45")
    assert result.lines == ["stage.frag:7 [120,45,0] fragment 120 45 0"]


def test_helper_invocations_print_nothing():
    source = (SHADERS / "stage.vert").read_text().replace("? 3 :", "? -0.49 :")
    small = compile_source("small.vert", source)
    result = observe(command("graphics", vert=small, out="image", **stages("frag")), "--no-prefix")
    alphas = Path("image").read_bytes()[3::4]
    drawn = [
        f"fragment {index % 256} {index // 256} 0" for index, each in enumerate(alphas) if each
    ]
    assert sorted(line for line in result.lines if "fragment" in line) == sorted(drawn)
    assert drawn
    assert result.notices == []


def test_entry_points_of_different_stages_share_a_function():
    execute("spirv-as", "--target-env", "vulkan1.0", SHADERS / "shared.spvasm", "-o", "both.spv")
    result = observe(
        command("graphics", vert="both.spv", frag="both.spv", entries=1), "--only", "2,0"
    )
    assert Counter(line.split(" ", 1)[1] for line in result.lines) == {
        "[2,0,0] shared 1": 1,
        "[2,0,0] shared 2": 1,
    }


def test_a_stage_that_cannot_store_is_named_and_the_others_print():
    program_command = command("graphics", **stages("vert", "frag"))
    result = observe(program_command, "--only", "0,0", "--no-prefix", env=faults("no-stores"))
    assert result.lines == ["fragment 0 0 0"]
    assert [each.split(" on ")[0] for each in result.notices] == ["vertex shaders cannot print"]


def test_no_cache_sees_an_instrumented_library_or_what_links_it():
    settings = {"supply": "library", "with": "library", **stages("vert", "frag")}
    result = observe(command("graphics", **settings), "--only", "0,0", env=faults("spy"))
    calls = [line for line in result.stderr.splitlines() if line.startswith("spy: graphics")]
    assert [line[-1] for line in calls] == list("10010")
