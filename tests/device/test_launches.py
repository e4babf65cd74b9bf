"""The launches table, kernels' names, and the time of each launch."""

import re
import time
from array import array
from pathlib import Path

import pytest
from building import compile_source, compute, shader
from running import cli, command, execute, faults, observe, run_compute
from scenes import SHAPES, rows, scene, scene_shader, traced_scene
from vulkan_object import get_vulkan_object

import gpusonde
from gpusonde.events.sites import shader_id
from gpusonde.runtimes.vulkan.names import launch_command
from gpusonde.trace.reader import TraceReader


def launches_of(*arguments, **settings):
    run_compute(*arguments, "-o", "trace", **settings)
    return gpusonde.open("trace").launches


@pytest.mark.parametrize("setting", ["reuse", "secondary", "indirect"])
def test_each_submit_gives_new_launches(setting):
    settings = {"dispatches": 2, "submits": 2, "x": 4, "label": "pass", "name": "blur", setting: 1}
    table = launches_of(compute(""), "--dispatch-ids", **settings)
    size = None if setting == "indirect" else 4
    assert rows(table, "launch", "kernel", "submit", "label", "x") == [
        (1, "blur", 1, "pass 0", size),
        (2, "blur", 1, "pass 1", size),
        (3, "blur", 2, "pass 0", size),
        (4, "blur", 2, "pass 1", size),
    ]
    assert {(name, file.rpartition("/")[2]) for name, file in rows(table, "function", "file")} == {
        ("record", "compute.c")
    }


@pytest.mark.parametrize("options", [(), ("--timing", "--dispatch-ids")], ids=["plain", "timed"])
@pytest.mark.parametrize("steps", SHAPES)
def test_launches_are_listed_in_the_order_of_submission(steps, options):
    _, trace = traced_scene(steps, *options, submits=2)
    names = {"a": "a.vert", "i": "a.vert", "b": "b.vert", "c": "c.comp"}
    expected = [names[letter] for letter in steps if letter in names] * 2
    assert rows(trace.launches, "launch", "kernel") == list(enumerate(expected, 1))
    assert trace.launches["duration"].null_count == (0 if options else len(expected))


def test_draws_know_their_render_pass_and_their_size():
    result, trace = traced_scene("c(ami)<sbe)", "--log", "Kernel")
    assert rows(trace.launches, "command", "render_pass", "x", "y", "z") == [
        ("vkCmdDispatch", None, 1, 1, 1),
        ("vkCmdDraw", 2, 3, 1, 1),
        ("vkCmdDrawMultiEXT", 2, 9, 1, 2),
        ("vkCmdDrawIndirect", 2, None, None, None),
        ("vkCmdDraw", 5, 3, 1, 1),
    ]
    assert '2 draws of 9 vertices in all x 1 with pipeline "a.vert"' in result.log[2]


def test_a_mesh_draw():
    stages = {name: shader(f"stage.{name}") for name in ("task", "mesh", "frag")}
    observe(command("graphics", **{"with": "mesh"}, **stages), "--timing", "-o", "trace")
    ((name, kernel, x, duration),) = rows(
        gpusonde.open("trace").launches, "command", "kernel", "x", "duration"
    )
    assert (name, x, kernel.count("+")) == ("vkCmdDrawMeshTasksEXT", 2, 2)
    assert duration > 0


def test_a_ray_trace():
    names = ("rgen", "rmiss", "rcall", "rint", "rahit", "rchit")
    stages = {name: shader(f"stage.{name}", "-g") for name in names}
    program = command("rays", address=1, **{"with": "rays"}, **stages)
    observe(program, "--timing", "--dispatch-ids", "-o", "trace")
    trace = gpusonde.open("trace")
    assert rows(trace.launches, "command", "kernel", "x", "y") == [
        ("vkCmdTraceRaysKHR", "stage.rgen+5more", 2, 3)
    ]
    assert set(rows(trace.messages, "kernel", "launch")) == {("stage.rgen+5more", 1)}


def test_every_action_of_the_registry_that_runs_a_pipeline_is_a_launch():
    hooked = {launch_command(number) for number in range(200)}
    # What the other actions do, by their names. A new kind of command fails here.
    harmless = re.compile(
        "Copy|Blit|Fill|Update|Clear|Resolve|Query|Timestamp|Marker|Label|Checkpoint|Render|"
        "Instrumentation|Subpass[^S]|Subpass$|Video|Build|Write|Decompress|Convert|Preprocess|OpticalFlow|"
        "ExecuteCommands|Initialize|Performance|PerTile|Gpa|TransformFeedback"
    )
    # An alias shares its command's hook, and the layer is built without provisional extensions.
    commands = [e for e in get_vulkan_object().commands.values() if not (e.alias or e.protect)]
    actions = [each for each in commands if "action" in each.tasks]
    forgotten = {
        each.name for each in actions if each.name not in hooked and not harmless.search(each.name)
    }
    assert not forgotten
    assert {"vkCmdDrawMultiEXT", "vkCmdTraceRaysIndirect2KHR", "vkCmdDispatchBase"} <= hooked


def test_a_kernel_takes_the_best_name_there_is():
    source = "#version 460\nvoid {}() {{}}"
    bare = compile_source("blur.comp", source.format("main"), "--quiet")
    entry = compile_source("blur.comp", source.format("main"), "-e", "soften", "--sep", "main")
    cases = {
        "named": (bare, {"name": "named"}),
        "blur.comp": (compile_source("blur.comp", source.format("main"), "-g"), {}),
        "soften": (entry, {"entry": "soften"}),
        f"shader-{shader_id(bare.read_bytes())}": (bare, {}),
    }
    for name, (code, settings) in cases.items():
        assert rows(launches_of(code, "--force", **settings), "kernel") == [(name,)]
        assert gpusonde.open("trace").log["kernel"].drop_null().to_pylist() == [name]


def test_an_embedded_shader_is_named_after_its_array():
    code = compute("data[0] = 77;", "--quiet")
    words = ", ".join(map(str, array("I", code.read_bytes())))
    Path("shaders.c").write_text(f"const unsigned soften_spv[] = {{{words}}};")
    assert execute("cc", "-shared", "-o", "shaders.so", "shaders.c").status == 0
    program = ["env", "LD_PRELOAD=./shaders.so", *command("compute", shader=code)]
    assert observe(program, "--timing").stderr.endswith("%  soften\n")


@pytest.mark.parametrize("supply", ["library", "object"])
def test_libraries_and_shader_objects_lend_their_names(supply):
    stages = {name: shader(f"stage.{name}", "-g") for name in ("vert", "frag")}
    observe(command("graphics", supply=supply, **{"with": supply}, **stages), "-o", "trace")
    name = "stage.vert+stage.frag" if supply == "library" else "stage.frag"
    assert rows(gpusonde.open("trace").launches, "kernel") == [(name,)]


def test_pipelines_of_one_shader_share_a_name_until_they_get_their_own():
    _, trace = traced_scene("(aba)", b=scene_shader("a.vert"))
    assert trace.launches["kernel"].to_pylist() == ["a.vert"] * 3
    _, trace = traced_scene("(aba)", b=scene_shader("a.vert"), names=1)
    assert trace.launches["kernel"].to_pylist() == ["first", "second", "first"]


@pytest.mark.parametrize("views", [2, 3])
@pytest.mark.parametrize("steps", ["(ab)", "[ab]", "<saesbe)", "|saesbe]", "{a)/~b)", "cc(ab)cc"])
def test_multiview_draws_are_timed(steps, views):
    result, trace = traced_scene(steps, "--timing", views=views, submits=2)
    assert result.validation_errors == set()
    assert len(trace.launches) == 2 * sum(letter in "abc" for letter in steps)
    assert all(0 < each < 60e9 for each in trace.launches["duration"].to_pylist())


def test_times_lie_within_the_programs_own_and_on_the_hosts_clock():
    slow = 'uint n = place; for (int i = 0; i < 60000; i++) n = n * n + 1; debugPrintfEXT("%u", n);'
    before = time.time_ns()
    result, trace = traced_scene("tccct", "--timing", c=scene_shader("c.comp", slow))
    own = int(re.search(r"own nanoseconds (\d+)", result.stderr)[1])
    times = rows(trace.launches, "submitted", "start", "duration")
    assert 0 < sum(duration for *_, duration in times) <= own
    for submitted, start, duration in times:
        assert before < submitted < start + duration < time.time_ns()


def test_a_secondary_that_may_run_twice_is_counted_twice_but_not_timed():
    _, trace = traced_scene("sceEc", "--timing", again=1)
    assert [each is None for each in trace.launches["duration"].to_pylist()] == [True, True, False]
    assert "no time for 2 of 3 launches" in cli("kernels", "trace").stderr


@pytest.mark.parametrize(("queues", "untimed"), [(1, 0), (2, 3)])
def test_a_primary_that_may_run_on_two_queues_at_once_is_not_timed(queues, untimed):
    program = scene("c", simultaneous=1, submits=3, family=queues - 1)
    observe(program, "--timing", "-o", "trace", env=faults("two-families"))
    durations = gpusonde.open("trace").launches["duration"]
    assert (len(durations), durations.null_count) == (3, untimed)


def test_a_queues_times_come_in_the_order_of_submission():
    _, trace = traced_scene("c", "--timing", simultaneous=1, submits=3000, validate=False)
    stored = [e for rows in TraceReader(Path("trace")).launches() for e in rows["launch"].tolist()]
    assert stored == list(range(1, 3001))
    assert trace.launches["duration"].null_count == 0


def test_many_launches_are_all_there():
    settings = {"dispatches": 5000, "submits": 4, "reuse": 1, "validate": False}
    table = launches_of(compute(""), "--timing", **settings)
    assert table["launch"].to_pylist() == list(range(1, 20001))
    assert table["duration"].null_count == 0


def test_threads_share_one_count():
    table = launches_of(compute(""), "--timing", instances=3, dispatches=10, submits=10)
    assert table["launch"].to_pylist() == list(range(1, 301))
    assert len(set(rows(table, "kernel", "queue", "device"))) == 3
