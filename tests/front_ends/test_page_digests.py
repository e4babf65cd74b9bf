"""Digests and dumps on the page, and the page of two runs that differ."""

import shlex
from pathlib import Path

from descriptor_scripts import glsl, run_script
from digesting import kernel, traced
from pages import NAN, drawn, enter, findings, in_both_browsers, on_screen, part, series, x_range
from playwright.sync_api import expect
from running import cli, command

import gpusonde

SMOOTH = "v[i + 64 * (dispatch + 1)] = v[i + 64 * dispatch] * 1.5 + 1;"


@in_both_browsers
def test_digests_show_the_launch_where_values_blow_up(show):
    body = "v[i] = dispatch < 5 ? i + 1 : v[i] * 1e15;"
    traced(kernel(body), dispatches=9, name="layer", label="block")
    page = show("trace")
    digests = part(page, "digests")
    readout = digests.locator(".readout")
    values = series(digests, "values")
    assert values["x"] == [1, 2, 3, 4, 5, 6, 7]
    assert [f"{each:.3g}" for each in values["y"][4:]] == ["64", "6.4e+16", "6.4e+31"]
    assert series(digests, "inf")["x"] == [8, 9]
    page.mouse.click(*on_screen(digests, 6, 1e10))
    expect(readout).to_contain_text('layer, launch 6, under "block 5"')
    expect(readout).to_contain_text("v (set 0, binding 0), float32: 64 values, least 9.99")
    page.keyboard.press("ArrowLeft")
    expect(readout).to_contain_text("least 1, greatest 64, mean 32.5")
    page.keyboard.press("n")
    expect(readout).to_contain_text("64 infinities")
    digests.get_by_role("link", name="The largest").click()
    expect(digests.get_by_label("Launch", exact=True)).to_have_value("7")


def test_a_stored_nan_is_a_finding_that_leads_to_its_launch(show):
    traced(kernel(f"v[i] = dispatch > 0 && i < 3 ? {NAN} : 1;"), dispatches=3, name="layer")
    page = show()
    text = "layer, launch 2, is the first to store a NaN: 3 of 64 values in set 0, binding 0"
    assert findings(page) == [f"NaN: {text}"]
    page.get_by_role("link", name=text).click()
    expect(part(page, "digests").locator(".readout")).to_contain_text("layer, launch 2")


def test_a_dump_is_a_picture_for_each_launch(show):
    traced(kernel(SMOOTH), "--dump-loads", "--launch", "2..3", dispatches=4)
    page = show("trace")
    titles = page.locator(".dump h3").all_inner_texts()
    assert titles == [
        "Stored in set 0, binding 0 dump",
        "Loaded from push constants dump",
        "Loaded from set 0, binding 0 dump",
    ]
    stored = part(page, "picture")
    enter(stored, "Launch", "3")
    values = series(stored, "values")
    assert (values["x"], set(values["y"])) == (list(range(192, 256)), {4.75})


@in_both_browsers
def test_two_runs_stand_side_by_side_at_their_first_difference(show):
    for name, value in (("good", 4.75), ("bad", 100)):
        shader = kernel(f"{SMOOTH}\nif (dispatch == 2 && i == 9) v[i + 192] = {value};")
        traced(shader, "--dump", "--launch", "1..5", path=name, dispatches=5)
    page = show("good", "bad", command="diff", status=1)
    assert page.locator("h2").first.inner_text() == "Difference different"
    assert "good and bad first differ at launch 3" in page.inner_text("#difference")
    sides = page.locator(".side").all()
    left, right = (each.bounding_box() for each in sides)
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    for side, value in zip(sides, (4.75, 100), strict=True):
        picture, digests = map(drawn, side.locator("[data-widget]").all())
        assert f"[201,0,0] = {value} in launch 3" in picture.locator(".readout").inner_text()
        assert side.locator(".elements td").all_inner_texts()[1:] == ["[201]", str(float(value))]
        assert x_range(picture) == [184.5, 217.5]
        assert f"greatest {value}," in digests.locator(".readout").inner_text()
    assert "test.comp:2: if (dispatch == 2" in page.get_by_label("The comparison").inner_text()
    assert page.locator("#runs tbody tr").count() == 2


def test_two_runs_that_bind_otherwise_open_at_that_launch(show):
    shader = glsl("layout(binding = 0) buffer Data { uint result[]; };", "result[0] = 7;")
    for name, offset in (("good", 256), ("bad", 512)):
        script = f"""buffer arena 1024; setlayout one 0:storage; layout plain one
            pipeline fill plain {shader}; use fill
            set first one; write first 0 arena:4; bind plain 0 first; dispatch
            set second one; write second 0 arena+{offset}:4; bind plain 0 second; dispatch
            submit"""
        run_script(script, "--digest", trace=name)
    page = show("good", "bad", command="diff", status=1)
    assert "The cause is at launch 2, fill: result" in page.inner_text("#difference")
    for side, offset in zip(page.locator(".side").all(), (256, 512), strict=True):
        *cells, held = side.locator(".bound td").all_inner_texts()
        assert cells == ["2", "result (set 0, binding 0)", "offset"]
        assert held.startswith(f'bytes {offset} to {offset + 4} of buffer "arena"')
        assert "launch 2" in drawn(side.locator("[data-widget]")).locator(".readout").inner_text()


def test_the_page_of_repeats_has_the_run_that_differs(show):
    program = command("compute", shader=kernel("v[i + 1] = dispatch < 2 ? 1 : v[0];"), dispatches=4)
    script = f"echo $(cat runs) >runs; echo x >>runs; wc -c <runs >in; exec {shlex.join(program)}"
    page = show("--repeat", "3", "--", "sh", "-c", f"{script} in=in", command="diff", status=1)
    assert "not deterministic: 2 of 2 later runs" in page.inner_text("#difference")
    assert page.title() == "run 1 against run 2 · gpusonde"
    assert "launch 3" in part(page, "digests").locator(".readout").inner_text()


def test_the_page_of_runs_that_are_the_same_and_where_it_may_not_go():
    for name in "ab":
        traced(kernel(SMOOTH), path=name)
    Path("page.html").write_text("mine")
    assert cli("diff", "a", "b", "-o", "page.html").is_refusal("--force")
    assert cli("diff", "a", "b", "-o", "-").is_refusal("needs a file")
    result = cli("diff", "a", "b", "-o", "page.html", "--force")
    assert (result.status, result.stdout) == (0, cli("diff", "a", "b").stdout)
    for page in (Path("page.html").read_bytes(), gpusonde.diff("a", "b").page()):
        assert b"<p>a and b are the same: 1 launch stored" in page


def test_processes_of_one_trace_are_told_apart(show):
    programs = (command("compute", shader=kernel(f"v[i] = {n};"), dispatches=3) for n in (5, 0))
    script = ";".join(map(shlex.join, programs))
    cli("run", "--dump", "--launch", "2", "-o", "trace", "--", "sh", "-c", script)
    first, second = gpusonde.open("trace").digests["process"].to_pylist()
    page = show()
    picture, digests, timeline = (part(page, e) for e in ("picture", "digests", "timeline"))
    enter(picture, "Go to", "7")
    expect(picture.locator(".readout")).to_have_text(
        f"[7,0,0] = 5 in launch 2 of process {first} [7,0,0] = 0 in launch 2 of process {second}"
    )
    digests.get_by_role("link", name="Only zeros").click()
    for process in (first, second):
        expect(digests.locator(".readout")).to_contain_text(f"launch 2, process {process}")
    enter(timeline, "Go to", f"launch 2 process {second}")
    expect(timeline.locator(".readout")).to_contain_text(f"launch 2, process {second}")
