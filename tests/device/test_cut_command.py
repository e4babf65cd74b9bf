"""What `cut` chooses, where it writes, and what it says."""

from pathlib import Path

import pytest
from building import shader
from cutting import BIND, COUNT, PAIR, cut, kernel, pair_script, refusal, replay, run_cut, words
from descriptor_scripts import COVER, glsl, scripted
from running import command

import gpusonde

independent = pytest.mark.driver_independent


def mixed():
    """Launch 1 is a draw, 2 is `add`, and 3 and 4 are `twice`."""
    stages = f"{glsl('', COVER, 'test.vert')} {glsl('', '', 'test.frag')}"
    return scripted(
        f"""{pair_script()} pipeline twice p {kernel("target[i] *= 2;")}; pipeline paint p {stages}
        use paint; pass; draw; endpass
        {BIND}; constants p 1; dispatch; use twice; dispatch; dispatch; submit"""
    )


@independent
def test_a_kernel_gives_its_first_launch_and_the_next_command():
    result = run_cut(mixed(), "--kernel", "tw*", "-o", "new/folder")
    assert result.notices == [
        "saved launch 3 (twice) in new/folder (128 B)",
        "a case holds the program's shader and data, so share it only as you would those",
        "next: gpusonde replay new/folder",
    ]
    assert words(gpusonde.open_case("new/folder").outputs["target"]) == words(COUNT * 2 + 2)


@independent
def test_a_range_gives_its_first_dispatch():
    case, _ = cut(mixed(), "1..4")
    assert (case.launch, case.kernel) == (2, "add")


@independent
@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("--launch", 1), "launch 1 (paint) is a draw, and a case is of a dispatch"),
        (("--launch", 5), "there is no launch 5; the program made 4 launches"),
        (("--kernel", "blur*"), "no kernel fits blur*; those dispatched are: add, twice"),
    ],
    ids=["draw", "past the end", "no kernel"],
)
def test_a_choice_of_no_dispatch_is_refused(options, phrase):
    assert phrase in refusal(mixed(), *options)
    assert not Path("case").exists()


def test_a_ray_trace_is_refused():
    names = ("rgen", "rmiss", "rcall", "rint", "rahit", "rchit")
    stages = {name: shader(f"stage.{name}") for name in names}
    assert "is a ray trace" in refusal(command("rays", address=1, **{"with": "rays"}, **stages))


@independent
def test_only_force_replaces_a_case_and_only_with_a_new_one():
    cut(mixed(), 2)
    Path("case/notes.txt").write_text("mine")
    assert "already holds a case; --force" in refusal(["touch", "ran"])
    assert not Path("ran").exists()
    assert "submitted no launch" in refusal(["true"], "--launch", 1, "--force")
    assert gpusonde.open_case("case").launch == 2
    assert cut(mixed(), 4)[0].launch == 4
    assert Path("case/notes.txt").read_text() == "mine"


@independent
def test_not_even_force_replaces_what_is_no_case():
    Path("case").mkdir()
    Path("case/shader.comp").write_text("mine")
    assert "is not a case" in refusal(["true"], "--launch", 1, "--force")
    assert Path("case/shader.comp").read_text() == "mine"


@independent
def test_a_replaced_kernel_is_cut_with_its_new_code():
    Path("new.comp").write_text(
        f"""#version 460
        {PAIR} layout(local_size_x = 16) in;
        void main() {{ target[gl_GlobalInvocationID.x] = 77; }}"""
    )
    case, _ = cut(mixed(), 2, "--replace", "test.comp=new.comp")
    assert words(case.outputs["target"]) == [77] * 16
    assert "= 77" in Path("case/shader.comp").read_text()
    replay(case)
