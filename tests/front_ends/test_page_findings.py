"""The page's verdicts, findings and tables, and what holds for all of it."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from building import TESTS, compile_source, compute, offloading
from pages import HTML, NAN, drawn, findings, in_both_browsers, part, save, series
from playwright.sync_api import expect
from running import cli, command, faults, observe, run_compute
from written_launches import launches, write_trace

import gpusonde


def test_verdicts_come_first_and_each_finding_has_its_own_line_and_values(show):
    body = """float x = float(i) - 1, y = 1 - 4 * float(i);
data[i] = floatBitsToUint(sqrt(x)); data[i + 64] = floatBitsToUint(log(y));
data[i + 128] = floatBitsToUint(asin(x + y - 0.5));"""
    save(body, "--trap-nan", "--only", "0..1")
    page = show()
    assert page.locator("h2").all_inner_texts()[:2] == ["Verdicts", "Findings"]
    verdict = page.locator(".checks li", has_text="nan").inner_text()
    assert re.fullmatch(
        r"found\snan, within --only 0..1 tested \d+ operations in 1 shader\s+"
        r"See test.comp:2, test.comp:3",
        verdict,
    )
    page.locator(".checks").get_by_role("link", name="test.comp:3").click()
    page.locator(".findings .target .headline a").click()
    assert "asin" in page.inner_text(".site.target .here")
    assert "counted, but no message has its values" in page.inner_text(".site.target")
    first = page.locator(".findings li").first
    assert "launch 1, invocation [0,0,0]" in first.locator(".where").inner_text()
    first.get_by_text("1 more site on the same line").click()
    for link, values in zip(first.get_by_role("link").all(), ("sqrt(-1", "log(-3"), strict=True):
        assert values in link.inner_text()
        link.click()
        site = page.locator(".site.target")
        assert "floatBitsToUint(sqrt(x))" in site.locator(".here").inner_text()
        assert values in site.locator(".here + .values").inner_text()


def test_the_page_and_the_notebook_have_the_entries_of_check(show):
    body = f"""data[i + 64] = floatBitsToUint(float(data[0]) / float(dispatch)); // {HTML}
data[i + 128] = floatBitsToUint(uintBitsToFloat(data[i + 64]) * 2);
data[4] = 7u / data[0];
flag = 1;"""
    entry = '[[suppress]]\ncheck = "{}"\nline = {}\nreason = "{}"\n'.format
    Path("known.toml").write_text(entry("arithmetic", 3, HTML) + entry("inf", 9, "stale"))
    program = command("compute", shader=compute(body, size=8, declarations="shared uint flag;"))
    said = cli("check", "--suppress", "known.toml", "-o", "trace", "--", *program).stderr
    with pytest.warns(RuntimeWarning, match="matched nothing"):
        trace = gpusonde.open("trace")
    [finding] = trace.findings
    assert str(finding) in said
    notebook = trace._repr_mimebundle_()
    assert str(finding) in notebook["text/plain"]
    assert "1 finding suppressed" in notebook["text/plain"]

    page = show()
    assert findings(page) == ["nan: test.comp:1: 0 / 0 = nan"]
    commands = page.locator(".findings .command").all_inner_texts()
    assert commands == [finding.next_command, finding.cut_command]
    assert HTML in page.inner_text(".findings .here")
    page.get_by_text("It leads to 1 site").click()
    page.locator(".findings details a").click()
    assert "test.comp:2" in page.inner_text(".site.target h3")
    verdict = page.locator(".checks li", has_text="arithmetic")
    assert re.match(r"(?s)clean.*Clean only with suppressions: 1 site", verdict.inner_text())
    assert not page.locator(".reason").is_visible()
    verdict.get_by_role("link").click()
    assert page.inner_text(".reason") == f"Reason: {HTML} (known.toml:1)"
    assert "write the same value" in page.text_content("#run0-notes")
    assert page.inner_text(".unmatched") == "known.toml:5: this suppression matched nothing (stale)"
    assert page.locator("img, b").count() == 0
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth === 380")
    page.set_content(notebook["text/html"])
    assert page.locator("pre").first.inner_text() == str(finding)
    assert (HTML in page.text_content("details"), page.locator("img").count()) == (True, 0)


def test_a_suppressed_gap_is_no_problem():
    program = command("compute", shader=compute("data[1] = uint(sqrt(float(data[0])));"))
    cli("check", "-o", "trace", "--", *program, env=faults("refuse-instrumented"))
    Path("known.toml").write_text('[[suppress]]\ncheck = "*"\ngap = "refused"\nreason = "known"')
    with pytest.warns(RuntimeWarning, match="refused"):
        assert b">problem<" in gpusonde.open("trace").page()
    page = gpusonde.open("trace", suppress="known.toml").page()
    assert b">problem<" not in page
    assert b"1 gap suppressed" in page


def test_a_small_page_keeps_every_finding_and_the_range_of_every_value(show):
    line = f'debugPrintfEXT("a=%f b=%v3f", 1.0, vec3(i, i, i == 1 ? {NAN} : 7));\n'
    # Few to a shader, since lavapipe is slow to compile many.
    shaders = [compute("\n" * 9 * n + line * 9, size=8) for n in range(5)]
    script = ";".join(shlex.join(command("compute", shader=each)) for each in shaders)
    cli("run", "-o", "trace", "--no-messages", "--", "sh", "-c", script)
    page = show("trace", "--max-size", "3M")
    assert Path("page.html").stat().st_size <= 3 << 20
    assert len(findings(page)) == 45
    assert "no room for the code of 5 findings" in page.inner_text("#findings")
    assert page.locator(".site select >> nth=0 >> option:checked").inner_text() == "b[2] (has NaNs)"
    assert "These are 40 of 45 sites" in page.inner_text("#run0-messages")
    page.get_by_role("link", name="The table").first.click()
    assert page.locator("#run0-values tbody tr:visible").count() == 45 * 4


def test_several_traces_are_compared_in_one_table(show):
    observe(command("memory", do="too_large"), "-o", "failed", validate=False)
    save('debugPrintfEXT("x");', "--ring-size", "1K", "--trap-nan", x=999)
    page = show("failed", "trace")
    names = page.locator("#runs thead th").all_inner_texts()
    failed, flooded = (
        dict(zip(names, row.locator("th, td").all_inner_texts(), strict=True))
        for row in page.locator("#runs tbody tr").all()
    )
    assert (failed["drop"], failed["nan"], failed["launches"]) == ("clean", "off", "0")
    assert (flooded["drop"], flooded["launches"], flooded["status"]) == ("found", "1", "0")
    found = "\n".join(findings(page))
    assert "allocation: failed: 1 allocation failed on device 0" in found
    assert re.search(r"lost: trace: test.comp:1: [\d,]+ messages dropped", found)
    assert not page.locator("#run1-messages").is_visible()
    page.locator("#runs").get_by_role("link", name="trace").click()
    assert page.locator("#run1-messages").is_visible()


def test_of_many_kernels_the_costliest_are_on_the_page(show):
    names = [f"{number}{'x' * 500}" for number in range(1, 301)]
    write_trace("trace", names, [launches(300, kernel=range(1, 301), duration=range(-1, 299))])
    page = show()
    rows = page.locator("#run0-kernels tbody tr")
    assert (rows.count(), rows.first.locator("td").last.inner_text()[:4]) == (200, "300x")
    assert "the first 200 of 300" in page.inner_text("#run0-kernels")
    assert "no time for 1 of 300 launches" in page.inner_text("#run0-kernels")
    assert "291 other kernels" in part(page, "timeline").text_content()
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth === 380")


@in_both_browsers
def test_html_in_names_and_messages_stays_text(show):
    source = f"""#version 460
        #extension GL_EXT_debug_printf : require
        layout(binding = 0) buffer Data {{ uint data[]; }};
        layout(local_size_x = 64) in; // {HTML}
        void main() {{ debugPrintfEXT("{HTML} %u", gl_GlobalInvocationID.x); data[0] = 1; }}"""
    shader = compile_source("<b>&.comp", source)
    run_compute(shader, "--digest", "-o", "<i>'", name=HTML, label=HTML)
    observe(command("memory", do="story", name=HTML), "-o", "leak", validate=False)
    page = show("<i>'", "leak")
    page.get_by_role("navigation").get_by_text("leak").click()
    for widget in page.locator("[data-widget]").all():
        drawn(widget)
    for selector in (
        *(".source", ".lines", "#run0-kernels", "#run0-stored .landmarks", "#run0-work"),
        *("#run0-timeline .chart", "#run0-log tbody", "#run1-live", "#run1-device0-leaked .chart"),
        *("#run1-memory table >> nth=1", "#run1 summary"),
    ):
        assert HTML in page.locator(selector).first.text_content(), selector
    assert "<b>&.comp:5" in page.inner_text(".site h3")
    assert (page.locator("img, b").count(), page.title()) == (0, "<i>' and 1 more · gpusonde")


def test_every_runtime_and_a_run_with_nothing(show):
    stored = TESTS / "traces"
    capture, elf = (stored / "firmware-1" / name for name in ("capture.bin", "app.elf"))
    cli("import", capture, "--elf", elf, "-o", "firmware")
    cli("run", "-o", "openmp", "--", offloading("offload", "-O2", "-g"), "basic", 3)
    cli("run", "-o", "iree", "--", sys.executable, TESTS.parent / "examples/iree/classify.py")
    cli("run", "-o", "nothing", "--", "true")
    page = show("firmware", "openmp", "iree", "nothing", stored / "version-1" / "trace")
    for link in page.locator("#runs").get_by_role("link").all():
        link.click()
    for widget in page.locator("[data-widget]").all():
        drawn(widget)
    assert "firmware device 0" in page.text_content("#run0-memory")
    assert "basic (offload.c:" in page.text_content("#run1-work")
    assert "gives only totals" in page.text_content("#run2-memory")
    assert "1x8xint8=52, 0, 101" in page.text_content("#run2-messages")
    hidden = page.locator("#run2 .site", has_text="hidden#0").locator(".picture")
    assert series(hidden, "values")["y"] == [52, 0, 101, 0, 98, 63, 89, 56]
    assert "no Vulkan or OpenMP device was used" in page.text_content("#run3-messages")
    assert page.locator("#run4 .site").count()
    assert "No launch was seen" in page.text_content("#run3-kernels")
    assert "first release" in page.text_content("#run4-kernels")
    assert "%_" not in page.text_content("main")


def test_the_theme_follows_the_system_until_it_is_chosen(show):
    save('debugPrintfEXT("%u", i);')
    page = show()
    light = series(part(page, "picture"), "values")["marker"]["color"]
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".map .point").first).not_to_have_css("fill", light)
    page.press("#theme", "Enter")
    expect(page.locator(".map .point").first).to_have_css("fill", light)


def test_a_page_replaces_nothing_without_force_and_refuses_a_size_it_cannot_have():
    cli("run", "-o", "trace", "true")
    Path("page.html").write_text("mine")
    assert cli("report", "trace", "-o", "page.html").is_refusal("--force")
    assert cli("report", "missing", "-o", "page.html", "--force").is_refusal("does not exist")
    for size in ("1M", "1G", "much"):
        result = cli("report", "trace", "-o", "page.html", "--force", "--max-size", size)
        assert result.is_refusal("--max-size", size)
    assert Path("page.html").read_text() == "mine"
    with pytest.raises(gpusonde.Error, match="from 3M to 500M"):
        gpusonde.open("trace").page(max_size=100)


def test_the_api_gives_the_same_page():
    save('debugPrintfEXT("%u", i);')
    cli("report", Path("trace").absolute(), "-o", "page.html")
    pages = Path("page.html").read_bytes(), gpusonde.open("trace").page()
    assert len({re.sub(rb"nonce[-=]\"?[\w-]+", b"", each) for each in pages}) == 1
