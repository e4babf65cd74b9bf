"""A message's kernel and launch, and the filters that go by them."""

import re
import shlex

import pytest
from building import compute, shader
from running import cli, command, observe, run_compute
from scenes import SHAPES, rows, scene, scene_shader, traced_scene

import gpusonde

NAN_AT_3 = "if (dispatch == 2) data[1] = floatBitsToUint(uintBitsToFloat(data[0]) / data[0]);"


@pytest.mark.parametrize("steps", SHAPES)
def test_a_launch_number_is_right_or_unknown(steps):
    _, trace = traced_scene(steps, "--dispatch-ids", submits=2)
    count = len(trace.launches) // 2
    messages = rows(trace.messages, "text", "kernel", "launch")
    assert len(messages) == 2 * count
    for index, (text, kernel, launch) in enumerate(messages):
        letter, place = text.split()
        assert kernel.startswith(f"{letter}.")
        assert launch in (None, int(place) + index // count * count)
    unknown = {text for text, _, launch in messages if launch is None}
    # Two draws of one pass share a shader; a pass goes on in another command buffer.
    expected = {"(ia)s(b)ce": {"a 1", "a 2"}, "c{a)/~b)c": {"c 1", "a 2", "b 3", "c 4"}}
    expected["{a)//~b)/c"] = {"a 1", "b 2"}
    assert unknown == expected.get(steps, set())


def test_draws_that_cannot_be_told_apart_have_their_render_pass():
    _, trace = traced_scene("c(aab)", "--dispatch-ids")
    assert sorted(rows(trace.messages, "kernel", "launch", "render_pass", "frame", "stage")) == [
        *[("a.vert", None, 2, 1, "vertex")] * 2,
        ("b.vert", 4, 2, 1, "vertex"),
        ("c.comp", 1, None, 1, "compute"),
    ]


def test_each_of_many_render_passes_has_its_own_draws():
    _, trace = traced_scene("(ab)()(b)c" * 2000, "--dispatch-ids", validate=False)
    # The draws of one render pass may run in any order.
    messages = sorted(rows(trace.messages, "text", "launch"), key=lambda row: row[1])
    assert messages == [(f"{e} {place}", place) for place, e in enumerate("abbc" * 2000, 1)]


def test_without_numbers_a_shader_that_one_kernel_has_names_it():
    _, trace = traced_scene("c(ab)", b=scene_shader("a.vert"))
    assert rows(trace.messages, "kernel", "launch") == [("c.comp", None), *[(None, None)] * 2]


@pytest.mark.parametrize("values", range(1, 11))
def test_the_number_fits_beside_any_count_of_values(values):
    body = f'debugPrintfEXT("{"%u " * values}", {", ".join(["dispatch"] * values)});'
    run_compute(compute(body), "--dispatch-ids", "-o", "trace", dispatches=3)
    assert rows(gpusonde.open("trace").messages, "values", "launch") == [
        ([index] * values, index + 1) for index in range(3)
    ]


def test_a_finding_names_its_kernel_launch_and_label_live_and_saved():
    settings = {"dispatches": 4, "name": "blur", "label": "pass"}
    result = run_compute(compute(NAN_AT_3, "-g"), "--trap-nan", "-o", "trace", **settings)
    origin = 'the compute stage of blur, launch 3, under "pass 2"'
    assert result.lines == [f"test.comp:1 [0,0,0] 0 / 0 = nan in {origin}"]
    assert f"    in {origin}, invocation [0,0,0]" in result.stderr
    assert (
        cli("messages", "trace").lines == cli("messages", "trace", "--sort").lines == result.lines
    )
    assert cli("messages", "trace", "--no-prefix").lines == ["0 / 0 = nan"]


@pytest.mark.needs("binds_eight_descriptor_sets")
def test_a_load_names_its_set_and_binding():
    block = "layout(set = 7, binding = 3) buffer Other { float other[]; };"
    # The first launch stores a NaN, and the second loads it.
    body = "if (dispatch == 0) other[1] = sqrt(-1.0 - data[0]); else data[1] = uint(other[1]);"
    settings = {"records": "records", "name": "k", "dispatches": 2}
    code = compute(body, declarations=block)
    for options, verb, launch in ((("--trap-outputs",), "stored", 1), ((), "loaded", 2)):
        result = run_compute(code, "--trap-nan", *options, "-o", verb, **settings)
        assert result.lines[-1].endswith(
            f"{verb} other[1] = nan (set 7, binding 3) in the compute stage of k, launch {launch}"
        )
        assert rows(gpusonde.open(verb).messages, "set", "binding")[-1] == (7, 3)


def test_numbers_and_their_filters_leave_the_drivers_code_the_same():
    code = compute('debugPrintfEXT("%u", dispatch);')
    sizes = {
        run_compute(code, "--log", "Tool", *options).log[-1].rpartition(" to ")[2]
        for options in ((), ("--dispatch-ids",), ("--launch", "1"), ("--frame", "1.."))
    }
    assert len(sizes) == 1


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ("--launch 5", ["c 5"]),
        ("--launch 5..6", ["c 5", "c 1"]),
        ("--launch 9..", ["b 4", "c 5"]),
        # The device cannot tell one draw of a render pass from the next.
        ("--launch 3", ["a 2", "b 3"]),
        ("--kernel b.*", ["b 3", "b 4"] * 2),
        ("--kernel b.vert --kernel c.comp --launch ..3", ["c 1", "b 3"]),
    ],
)
def test_filters_on_the_device(options, texts):
    result = observe(scene("c(ab)(b)c", submits=2), "--no-prefix", *options.split())
    assert sorted(result.lines) == sorted(texts)


@pytest.mark.parametrize("option", ["--kernel=c.comp", "--launch=1", "--frame=1"])
def test_a_filter_sees_launches_even_if_messages_are_hidden(option):
    result = observe(scene("c"), "--no-messages", option)
    assert result.lines == result.notices == []


def test_filters_on_a_trace():
    traced_scene("c(ab)(b)c", "--dispatch-ids", submits=2)
    assert cli("messages", "trace", "--launch", "3").lines == [
        "b.vert:4 [0,0,0] b 3 in the vertex stage of b.vert, launch 3, frame 1"
    ]
    assert cli("messages", "trace", "--kernel", "a*", "--no-prefix").lines == ["a 2"] * 2
    assert cli("messages", "trace", "--frame", "2").notices == ["no message passes the filters"]
    assert "the kernels are: a.vert, b" in cli("messages", "trace", "--kernel", "x").stderr
    traced_scene("c")
    assert cli("messages", "trace", "--launch", "1").is_refusal("no launch numbers")


def filtered(options):
    """The texts that pass, and how many of them are said to be in doubt."""
    result = cli("messages", "trace", "--no-prefix", *options.split())
    doubts = re.findall(r"kept (\d+) messages? that may not pass", result.stderr)
    return sorted(result.lines), sum(map(int, doubts))


def test_a_trace_keeps_what_either_of_two_kernels_may_have_printed():
    traced_scene("c(ab)", b=scene_shader("a.vert"), names=1)
    assert filtered("--kernel second") == (["a 2", "a 3"], 2)
    assert filtered("--kernel second --text 3") == (["a 3"], 1)
    assert filtered("--kernel a.*") == (["a 2", "a 3"], 0)
    assert filtered("--kernel c.comp") == (["c 1"], 0)


def test_a_trace_keeps_the_render_pass_that_meets_the_range():
    traced_scene("c(aaa)c(aa)", "--dispatch-ids")
    draws = ["a 2", "a 3", "a 4"]
    assert filtered("--launch 4..5") == ([*draws, "c 5"], 3)
    assert filtered("--launch 2") == (draws, 3)
    assert filtered("--launch 2..4") == (draws, 0)
    assert filtered("--launch 5") == (["c 5"], 0)


@pytest.mark.parametrize("option", ["--launch 2", "--frame 1"])
def test_a_trace_keeps_what_has_no_number(option):
    traced_scene("{a)/~b)", "--dispatch-ids")
    assert filtered(option) == (["a 1", "b 2"], 2)
    assert filtered(f"{option} --kernel b.vert") == (["b 2"], 1)


@pytest.mark.needs("has_addresses_before_vulkan_1_2")
def test_one_frame_of_a_real_program():
    cube = ["xvfb-run", "-a", "vkcube", "--c", "6"]
    narrowed = ["--trap-nan", "--frame", "4", "--timing", "-o", "trace"]
    result = cli("run", *narrowed, "--", *cube)
    assert "within --frame 4" in result.notices[-1]
    assert gpusonde.open("trace").launches["frame"].to_pylist() == [1, 2, 3, 4, 5, 6]


def test_a_trap_finds_only_what_is_in_its_range():
    code = compute(NAN_AT_3)
    run_compute(code, "--fail-on", "nan", "--launch", "3", dispatches=4, status=1)
    result = run_compute(code, "--fail-on", "nan", "--launch", "4..", dispatches=4)
    assert "within --launch 4.." in result.notices[0]


@pytest.mark.parametrize("option", ["--kernel=sharpen", "--launch=5", "--frame=2"])
def test_a_filter_that_keeps_no_launch_is_not_clean(option):
    program = command("compute", shader=compute(NAN_AT_3), dispatches=4, name="blur")
    result = cli("run", "--fail-on", "nan", option, "--", *program)
    assert result.status == 125
    assert f"no launch passes {option.replace('=', ' ')}; the last was launch 4" in result.stderr
    assert ("the kernels are blur" in result.stderr) == ("kernel" in option)


@pytest.mark.parametrize("names", [0, 1])
def test_a_compute_shader_that_kernel_leaves_out_is_not_instrumented(names):
    def count(*options):
        program = command("scene", do="c", c=scene_shader("c.comp"), names=names)
        return sum("instrumented" in e for e in observe(program, "--log", "Tool", *options).log)

    assert (count("--kernel", "other"), count("--kernel", "third" if names else "c.*")) == (0, 1)


@pytest.mark.parametrize(("name", "text"), [("first", "a 2"), ("third", "c 1")])
def test_a_pipeline_is_chosen_by_the_name_that_it_gets_after_it_is_made(name, text):
    assert observe(scene("c(ab)", names=1), "--no-prefix", "--kernel", name).lines == [text]


def test_a_name_that_comes_after_the_recording_is_a_gap():
    result = observe(scene("c", late=1), "--kernel", "third")
    assert result.lines == []
    assert "too late to be instrumented" in result.notices[0]


def test_a_draw_that_kernel_leaves_out_is_no_finding():
    failing = scene_shader("a.vert", 'debugPrintfEXT("assert: %u", place);')
    program = scene("(aaab)", a=failing, names=1)
    assert observe(program, "--fail-on", "assert", "--kernel", "second", "--no-prefix").lines == [
        "b 4"
    ]
    observe(program, "--fail-on", "assert", "--kernel", "first", status=1)


def failing_draws(steps, condition, **settings):
    """Both pipelines have one shader, with an assertion that fails once in a draw."""
    body = f'if (gl_VertexIndex == 0 && {condition}) debugPrintfEXT("assert: %u", place);'
    failing = scene_shader("a.vert", body)
    return scene(steps, a=failing, b=failing, names=1, **settings)


def test_counts_that_may_be_another_kernels_are_a_gap_and_no_finding():
    program = failing_draws("(b)(b)(b)(a)", "place < 4", derived=1)
    result = observe(program, "--fail-on=assert", "--kernel=first", "--limit=1", status=125)
    assert result.lines == []
    assert "2 reports only counted" in result.stderr
    assert "0 shown" not in result.stderr


def test_counts_are_a_finding_if_the_other_kernel_runs_plain():
    program = failing_draws("(b)(b)(a)(a)", "true")
    result = observe(program, "--fail-on=assert", "--kernel=first", "--limit=0", status=1)
    assert [count for _, count in result.sites] == [2]
    assert "only counted" not in result.stderr


def draw_with_objects(**settings):
    stages = {name: shader(f"stage.{name}", "-g") for name in ("vert", "frag")}
    return command("graphics", supply="object", **{"with": "object"}, **stages, **settings)


@pytest.mark.parametrize("backwards", [0, 1])
def test_a_draw_goes_by_its_fragment_object_and_a_message_by_its_own(backwards):
    observe(draw_with_objects(backwards=backwards), "--dispatch-ids", "--limit=1", "-o", "trace")
    trace = gpusonde.open("trace")
    assert rows(trace.launches, "kernel") == [("stage.frag",)]
    assert rows(trace.messages, "kernel", "launch") == [("stage.vert", 1), ("stage.frag", 1)]


@pytest.mark.parametrize(
    ("name", "stages"), [("stage.vert", {"vertex"}), ("stage.frag", {"fragment"}), ("nope", set())]
)
def test_each_shader_object_of_a_draw_counts_as_launched(name, stages):
    result = observe(draw_with_objects(), "--no-prefix", "--kernel", name)
    assert {line.split()[0] for line in result.lines} == stages
    assert ("no launch passes" in result.stderr) == (not stages)


def test_the_api_has_the_same_filters():
    trace = gpusonde.run(scene("ccc"), launch="2..3", kernel="c.comp", timing=True)
    assert rows(trace.messages, "text", "launch") == [("c 2", 2), ("c 3", 3)]
    assert trace.launches["duration"].null_count == 0


def test_a_trap_says_so_when_nothing_was_launched():
    result = observe(
        scene("", c=scene_shader("c.comp", 'debugPrintfEXT("%f", 1. / place);')), "--trap-nan"
    )
    (said,) = result.notices
    assert re.match("the nan check is incomplete: .* submitted no launch", said)


@pytest.mark.parametrize("names", [("watched", "other"), ("other", "watched")])
def test_a_site_is_one_finding_though_its_module_is_rewritten_in_two_ways(names):
    code = compute('debugPrintfEXT("hi"); data[0] = floatBitsToUint(sqrt(-1.0 - i));')
    programs = (shlex.join(command("compute", shader=code, name=each)) for each in names)
    result = cli("run", "--watch", "watched", "--trap-nan", "--", "sh", "-c", ";".join(programs))
    assert result.sites == [("test.comp:1", 2)]
    assert result.stdout.count("hi\n") == 2
    assert result.stdout.count("data[0] = ") == 1
