"""Printed values on the page, down to one invocation's."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from pages import (
    INFINITY,
    NAN,
    drag,
    drawn,
    enter,
    findings,
    fits_the_window,
    in_both_browsers,
    on_screen,
    part,
    save,
    series,
    x_range,
)
from playwright.sync_api import expect
from running import cli

import gpusonde

FIELD = f"""uint y = gl_GlobalInvocationID.y;
debugPrintfEXT("i=%u depth=%f", i, i == 70 && y == 9 ? {NAN} : i + 0.5 * y);"""
# Noise, which does not compress: from -100 to 100.
NOISE = """uint h = (i + 77777 * dispatch) * 0x7FEB352Du; h ^= h >> 15; h *= 0x846CA68Bu;
float noise = float((h ^ h >> 16) >> 8) / 83886.08 - 100;"""
LAUNCHES = f"""float v = float(i + dispatch);
if (dispatch == 5 && i == 9) v = {INFINITY};
if (dispatch == 7 && i == 30) v = -5000;
debugPrintfEXT("v=%f", v);"""


def printed(x):
    trace = gpusonde.open("trace")
    return trace.arguments(trace.messages["site"][0].as_py())[-1][
        trace.messages["x"].to_numpy() == x
    ]


@in_both_browsers
def test_each_of_a_million_values_is_exact_and_one_infinity_shows(show):
    line = f'debugPrintfEXT("i=%u v=%f", i, i == 777001 ? {INFINITY} : noise);'
    save(f"{NOISE}\n{line}", x=16384, validate=False)
    page = show()
    assert Path("page.html").stat().st_size < 10e6
    assert findings(page) == ["infinity: test.comp:3: 1 infinity in 1,048,576 messages"]
    picture = part(page, "picture")
    readout = picture.locator(".readout")
    assert "A cell stands for up to 8,192 values" in picture.locator(".caption").inner_text()
    (marked,) = series(picture, "inf")["x"]
    assert abs(marked - 777001) <= 4096
    page.mouse.click(*on_screen(picture, marked, 0))
    expect(readout).to_contain_text("[777001,0,0] = inf")
    expect(readout).to_contain_text("stands for 8,192 values")

    enter(picture, "Go to", "500003")
    expect(readout).to_have_text(f"[500003,0,0] = {printed(500003)[0]!s}")
    assert x_range(picture) == [499986.5, 500019.5]
    picture.get_by_role("button", name="All").click()
    values = gpusonde.open("trace").image("test.comp:3", 1)[0]
    for shown, extreme in (("least", np.min), ("greatest", np.max)):
        picture.get_by_label("Cells show").select_option(shown)
        assert series(picture, "values")["y"][0] == extreme(values[:8192])
    picture.locator("dl:visible .least").click()
    expect(readout).to_have_text(f"[{values.argmin()},0,0] = {values.min():g}")


@in_both_browsers
def test_a_heat_map_zooms_and_pans_with_the_mouse(show):
    save(FIELD, x=16, y=40)
    page = show()
    picture = part(page, "picture")
    assert "[70,9,0] i=70 depth=nan" in page.inner_text(".findings .here + .values")
    assert len(series(picture, "NaN")["x"]) == 1
    drag(page, on_screen(picture, 40, 4), on_screen(picture, 140, 24))
    expect(picture.locator(".caption")).to_have_text("")
    low, high = x_range(picture)
    assert abs(low - 40) < 4 and abs(high - 140) < 4
    rings = series(picture, "NaN")
    assert (rings["x"], rings["y"]) == ([70], [9])
    page.mouse.move(*on_screen(picture, 100, 11))
    expect(picture.locator(".readout")).to_have_text("[100,11,0] = 105.5")
    page.keyboard.down("Shift")
    drag(page, on_screen(picture, 100, 11), on_screen(picture, 70, 11))
    page.keyboard.up("Shift")
    assert x_range(picture) == pytest.approx([low + 30, high + 30], abs=1)
    # On a busy machine two clicks may come too far apart.
    for _ in range(10):
        page.mouse.dblclick(*on_screen(picture, 100, 11), delay=20)
        if x_range(picture)[0] < 0:
            break
    expect(picture.locator(".caption")).to_contain_text("A cell stands for")
    assert x_range(picture) == [-0.5, 1023.5]


@in_both_browsers
def test_the_keyboard_reaches_and_reads_a_picture(show):
    save(FIELD, x=2, y=40)
    page = show()
    picture = part(page, "picture")
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.locator(".map:focus").count():
            break
    for key, text in (
        ("n", "[70,9,0] = NaN"),
        ("ArrowRight", "[71,9,0] = 75.5"),
        ("Shift+ArrowDown", "[71,25,0] = 83.5"),
    ):
        page.keyboard.press(key)
        expect(picture.locator(".readout")).to_have_text(text)
    for key, width in (("+", 8), ("-", 32), ("0", 128)):
        page.keyboard.press(key)
        assert np.ptp(x_range(picture)) == width
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(picture.locator(".readout")).to_have_text("[70,9,0] = NaN")
    expect(picture.locator(".non-finite a:focus")).to_have_count(1)


def test_each_of_many_nans_has_a_link(show):
    save(f'debugPrintfEXT("%f", i % 1000 == 7 ? {NAN} : 1.0);', x=1000)
    picture = part(show(), "picture")
    assert len(series(picture, "NaN")["x"]) == 64
    links, places = picture.locator(".non-finite a"), []
    for _ in range(8):
        places += re.findall(r"\[(\d+),0,0\] = NaN", " ".join(links.all_inner_texts()))
        links.last.click()
        drawn(picture)
    assert places == [str(each) for each in range(7, 64000, 1000)]
    expect(picture.locator(".readout")).to_have_text("[63007,0,0] = NaN")


@pytest.mark.parametrize(
    ("options", "label", "words"),
    [(["--dispatch-ids"], "Launch", "launch"), ([], "Message", "its message")],
)
def test_a_launch_is_chosen_from_the_range_of_each(show, options, label, words):
    save(LAUNCHES, *options, dispatches=12)
    page = show()
    assert findings(page) == ["infinity: test.comp:4: 1 infinity in 768 messages"]
    picture = part(page, "picture")
    readout = picture.locator(".readout")
    assert ("did not number its launches" in picture.inner_text()) == (not options)
    assert series(picture, "inf", ".steps")["x"] == [6]
    assert series(picture, "ranges", ".steps")["y"][18:23] == [6, 69, None, -5000, 70]
    page.mouse.click(*on_screen(picture, 3, -2000, chart=".steps"))
    expect(picture.get_by_label(label, exact=True)).to_have_value("3")
    assert series(picture, "values")["y"] == list(range(2, 66))
    assert series(picture, "inf")["x"] == []
    picture.locator(".steps").press("ArrowRight")
    assert series(picture, "values")["y"][0] == 3
    picture.locator(".least").click()
    expect(readout).to_have_text(f"[30,0,0] = -5000 in {words} 8")
    picture.locator(".non-finite a").click()
    expect(readout).to_have_text(f"[9,0,0] = inf in {words} 6")


def test_a_slice_of_a_grid_is_chosen(show):
    save('debugPrintfEXT("%u", i + 100 * gl_GlobalInvocationID.z);', z=3)
    picture = part(show(), "picture")
    assert "A cell stands for up to 3 values" in picture.inner_text()
    enter(picture, "Slice z", "1")
    assert series(picture, "values")["y"] == list(range(100, 164))
    enter(picture, "Go to", "[5, 0, 2]")
    expect(picture.locator(".readout")).to_have_text("[5,0,2] = 205")
    enter(picture, "Go to", "64")
    complaint = picture.locator(".go").evaluate("(input) => input.validationMessage")
    assert complaint == "Write x,y,z within 0..63, 0, 0..2"


def test_a_frame_is_chosen_and_marked_on_the_timeline(show):
    watch = ["--watch", "shader-", "--dispatch-ids"]
    cube = ["xvfb-run", "-a", "vkcube", "--c", "7"]
    assert cli("run", "-o", "plain", "--", *cube).status == 0
    listed = cli("shaders", "plain").stdout
    shader = re.search(r"(\w{8})\b.*vertex", listed)[1]
    code = cli("shaders", "plain", "--shader", shader, "--decompile").lines
    line = next(n for n, text in enumerate(code, 1) if "gl_Position =" in text)
    watch[1] = f"shader-{shader}.glsl:{line}"
    assert cli("run", "--no-messages", *watch, "-o", "trace", "--", *cube).status == 0
    page = show()
    picture = part(page, "picture")
    enter(picture, "Go to", "5")
    expect(picture.locator(".readout")).to_contain_text("launch 7")
    enter(picture, "Frame", "3")
    expect(picture.locator(".readout")).to_have_text(re.compile(r"^\[5,0,0\] = \S+ in launch 3$"))
    assert part(page, "timeline").locator(".layer-below .shapelayer path").count() == 7


def test_what_does_not_fit_is_said_in_place_and_is_never_an_extreme(show):
    line = f"""if (dispatch == 1 && i == 99999) noise = -5000;
if (dispatch == 2 && i == 123456) noise = {NAN};
debugPrintfEXT("%f", noise);"""
    save(f"{NOISE}\n{line}", "--dispatch-ids", x=2048, dispatches=3, validate=False)
    page = show("trace", "--max-size", "3M")
    assert Path("page.html").stat().st_size <= 3 << 20
    picture = part(page, "picture")
    readout = picture.locator(".readout")
    assert "no room for all 393,216 values" in picture.locator(".caption").inner_text()
    picture.locator(".least").click()
    expect(readout).to_contain_text("[99999,0,0] = -5000 in launch 2")
    assert min(series(picture, "values")["y"]) == -5000
    picture.locator(".non-finite a").click()
    expect(readout).to_contain_text("[123456,0,0] = NaN in launch 3")
    assert len(series(picture, "NaN")["x"]) == 1
    enter(picture, "Go to", "77")
    expect(readout).to_contain_text("To see it exactly")
    advised = shlex.split(readout.inner_text().partition("exactly: gpusonde")[2])
    assert [each.split()[1] for each in cli(*advised).lines] == ["[77,0,0]"] * 3

    picture = part(show("trace", "--max-size", "5M"), "picture")
    enter(picture, "Go to", "77")
    expect(picture.locator(".readout")).to_contain_text(f"= {printed(77)[2]!s} in launch 3")


def test_extreme_values_and_values_that_are_close(show):
    cases = {
        "packDouble2x32(uvec2(0, 0x7fe00000 | i << 31 | i << 13))": repr(-(2.0**1023 + 2.0**1016)),
        "packDouble2x32(uvec2(i, 0))": "5e-324",
        "~0ul - i": "18446744073709551614",
        "int64_t(i) - (1l << 60)": "-1152921504606846975",
        "1677721600 + i": "1677721601",
        "-128 * int(i)": "-128",
        "float16_t(i) / 4.0hf": "0.25",
        "i % 2 == 1": "1",
        "7.0": "7",
        "uintBitsToFloat(0x7f800000 | i << 31)": "-inf",
        NAN: "NaN",
        "1000000.0 + (i & 1) * 1.625": "1000001.6",
    }
    save(f'debugPrintfEXT("{"%f " * len(cases)}", {", ".join(cases)});')
    picture = part(show(), "picture")
    enter(picture, "Go to", "1")
    picture.get_by_text("Histogram").click()
    for index, second in enumerate(cases.values()):
        picture.locator("[name=value]").select_option(index=index)
        assert drawn(picture).locator(".readout").inner_text() == f"[1,0,0] = {second}"
        if second not in ("-inf", "NaN"):
            assert picture.locator(".map .point").count() == 33
        for axis in (".map .ytick", ".bars .xtick"):
            ticks = picture.locator(axis).all_text_contents()
            assert len(set(ticks)) == len(ticks)
    figures = picture.locator("dl:visible dd").all_inner_texts()
    assert figures == ["float32", "1000000", "1000001", "1000001.6"]


@in_both_browsers
def test_the_address_has_the_state_through_back_and_reload(show):
    save(FIELD, x=2, y=40)
    page = show()
    page.click("#theme")
    picture = part(page, "picture")
    chosen, readout = picture.locator("[name=value]"), picture.locator(".readout")
    enter(picture, "Go to", "71,9")
    chosen.select_option(label="i")
    expect(readout).to_have_text("[71,9,0] = 71")
    page.get_by_role("navigation").get_by_text("Log").click()
    part(page, "log").get_by_label("Text").fill("dispatch")
    expect(page).to_have_url(re.compile("text=dispatch"))
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")
    expect(part(page, "log").get_by_label("Text")).to_have_value("dispatch")
    page.evaluate("history.back()")
    expect(page.get_by_label("Text")).to_have_value("")
    expect(drawn(picture).locator("dl:visible dt").first).to_have_text("i")
    expect(readout).to_have_text("[71,9,0] = 71")
    page.evaluate("history.back()")
    expect(readout).to_have_text("[71,9,0] = 75.5")
    expect(chosen).to_have_value("1")


def test_an_address_that_makes_no_sense_still_shows_the_page(show):
    save(FIELD, x=2, y=40)
    page = show()
    picture = page.locator(".picture")
    names = ("value", "step", "frame", "z", "x", "y", "at", "nth", "show", "steps")
    for text in ("-7", "1e300,-1e300", "%3Cb%3E", "0.5"):
        pairs = [f"{picture.get_attribute('id')}.{name}={text}" for name in names]
        pairs += [f"run0.{name}={text}" for name in ("time", "span", "type")]
        page.evaluate("(hash) => { location.hash = hash }", "&".join(["nowhere", *pairs]))
        for widget in page.locator("[data-widget]").all():
            drawn(widget)
        assert page.locator(".failure").count() == 0


@in_both_browsers
def test_in_a_narrow_window_the_readout_and_the_log_are_in_view(show):
    save(FIELD, x=2, y=40, name="a_kernel_with_a_long_name" * 4)
    page = show()
    part(page, "picture")
    page.set_viewport_size({"width": 380, "height": 700})
    page.locator(".map").press("n")
    for widget in page.locator("[data-widget]").all():
        drawn(widget)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    expect(page.locator(".picture .readout")).to_have_text("[70,9,0] = NaN")
    for each in (".picture .readout", ".map .main-svg", ".timeline .readout"):
        assert fits_the_window(page.locator(each).first), each
    cells = page.locator(".log td:last-child").all()[:30]
    assert cells and all(map(fits_the_window, cells))
