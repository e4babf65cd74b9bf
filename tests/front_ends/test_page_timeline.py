"""Launches, memory and the log on the page's one axis of time."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from pages import (
    drag,
    drawn,
    enter,
    findings,
    in_both_browsers,
    on_screen,
    part,
    save,
    series,
    x_range,
)
from playwright.sync_api import expect
from running import cli, command, observe
from written_launches import launches, write_trace

import gpusonde
from gpusonde.analysis.memory.segments import SEGMENT_ROWS
from gpusonde.events.memory import MEMORY_ROW, MemoryEvent
from gpusonde.events.sink import Sink
from gpusonde.text import readable_size
from gpusonde.trace.reader import TraceReader
from gpusonde.trace.writer import TraceWriter

MIB, SECOND = 1 << 20, 10**9
ALLOCATE, FREE = MemoryEvent.ALLOCATE, MemoryEvent.FREE


def heap(page):
    return (
        part(page, "timeline").locator(".chart").evaluate("(e) => e.data.findLast((t) => t.fill)")
    )


@in_both_browsers
def test_a_leak_stays_up_and_links_to_its_allocation(show):
    observe(command("memory", do="story"), "-o", "trace", validate=False)
    page = show()
    assert findings(page) == ["leak: device 0 ended with 2 MiB live in 1 allocation"]
    line = heap(page)
    assert (max(line["y"]), line["y"][-1]) == (10, 2)
    assert line["x"][-1] > line["x"][-2]
    _, leaked, held, slack, blocks = page.locator("#run0-memory .scroll tbody").all()
    assert re.match(r'2 MiB\tunused in 1 allocation "weights".*\s+try_block', leaked.inner_text())
    assert re.findall(r'1 buffer "(.*?)"', held.inner_text()) == ["layer 0", "a", "aliases a", "b"]
    assert slack.inner_text().startswith('6 MiB\tunused in 1 allocation "arena"')
    assert 'buffer "b" 512 KiB at 4 MiB' in blocks.inner_text()
    leaked.get_by_role("link").click()
    expect(part(page, "log").locator("[aria-current]")).to_contain_text(": 2097152 B from heap")
    expect(part(page, "live")).to_contain_text('1 allocation "weights" 1 live to the end')


def test_flame_graphs_have_the_peak_and_the_leaks_by_call_stack(show):
    observe(command("memory", do="story"), "-o", "trace", validate=False)
    page = show()
    leaked, peak = map(drawn, page.locator("[data-widget=flame]").all())
    labels = leaked.locator("text.slicetext").all_text_contents()
    assert [re.sub(r" \(memory.c:\d+\)", "", each) for each in labels] == [
        *(
            f"2 MiB {name}"
            for name in ("all", "main", "story", "load_weights", "block", "try_block")
        ),
        '2 MiB unused in 1 allocation "weights" of 2 MiB',
    ]
    slices = drawn(peak).locator(".slice")
    count, arena = slices.count(), slices.filter(has_text=re.compile("6 MiB block")).first
    arena.hover(force=True)
    expect(peak.locator("output")).to_contain_text("6 MiB block (memory.c:")
    arena.click(force=True)
    expect(slices).to_have_count(3)
    page.go_back()
    expect(slices).to_have_count(count)


@in_both_browsers
def test_a_click_on_the_peak_shows_what_was_live_and_the_log_at_that_moment(show):
    observe(command("memory", do="threads"), "-o", "trace", validate=False)
    trace = gpusonde.open("trace")
    page = show()
    timeline, log = part(page, "timeline"), part(page, "log")
    at_peak = trace.allocations.filter(trace.allocations["at_peak"])
    dot = series(timeline, "peak")
    place = on_screen(timeline, dot["x"][0], dot["y"][0], "yaxis" + dot["yaxis"][1:])
    page.mouse.click(*place)
    total = readable_size(sum(at_peak["size"].to_pylist()))
    expect(timeline.locator(".readout")).to_contain_text(f"DEVICE_LOCAL: {total}")
    live = part(page, "live")
    expect(live.locator("th").first).to_have_text(f"{total} in {len(at_peak)} allocations")
    moment = re.search(r"[\d.]+ ms", live.locator("output").inner_text())[0]
    assert moment in cli("memory", "trace").stdout
    expect(drawn(log).locator("[aria-current]")).to_contain_text("allocated")

    # Neither near an end nor near the peak.
    texts = trace.log["text"].to_pylist()
    assert len(texts) > 8_000 and not log.locator(".left-out").is_visible()
    wanted = texts[len(texts) // 3]
    log.get_by_label("Text").fill(wanted.upper())
    expect(log.locator("output")).to_contain_text(f"{texts.count(wanted)} of {len(texts):,} events")

    whole = x_range(timeline)
    x, y = on_screen(timeline, dot["x"][0], dot["y"][0] / 2, "yaxis" + dot["yaxis"][1:])
    drag(page, (x - 20, y), (x + 20, y))
    expect(page).to_have_url(re.compile("span="))
    low, high = x_range(timeline)
    assert low < dot["x"][0] < high and high - low < np.ptp(whole) / 10


def test_a_log_that_does_not_fit_says_what_a_search_cannot_see(show):
    observe(command("memory", do="timed", count=60_000), "-o", "trace", validate=False)
    page = show("trace", "--max-size", "3M")
    assert Path("page.html").stat().st_size <= 3 << 20
    log = part(page, "log")
    log.get_by_label("Text").fill("it's nowhere")
    note = drawn(log).locator(".left-out")
    assert re.match(r"A search cannot see [\d,]+ of the log's 120,0\d\d events", note.inner_text())
    words = shlex.split(note.locator("code").inner_text())
    assert words == ["gpusonde", "log", "trace", "--text", "it's nowhere"]
    log.get_by_label("Text").fill("")
    timeline = part(page, "timeline")
    assert "no room for each change" in timeline.inner_text()
    timeline.get_by_role("link", name="The peak").click()
    expect(drawn(log).locator("[aria-current]")).to_contain_text("allocated")
    words = shlex.split(part(page, "live").locator(".left-out code").inner_text())
    assert "1 allocation" in cli(*words[1:]).stdout


def test_the_log_is_filtered_and_the_work_is_summed(show):
    observe(command("memory", do="copies"), "-o", "trace")
    page = show()
    assert re.search(r"copy buffer\t2\t128 B\t\tinner", page.inner_text("#run0-work"))
    log = part(page, "log")
    log.get_by_label("Type").select_option("DataTransfer")
    expect(log.locator("tbody tr")).to_have_count(5)
    log.get_by_label("Text").fill("COPY OF 28")
    expect(log.locator("tbody tr")).to_have_text([re.compile('from buffer "from"')])
    expect(part(page, "timeline")).to_contain_text("log: 1 event")


def test_the_log_is_paged_to_its_end(show):
    observe(command("memory", do="timed", count=200), "-o", "trace", validate=False)
    log = part(show(), "log")
    last = gpusonde.open("trace").log["text"][-1].as_py()
    for _ in range(3):
        assert last not in log.inner_text()
        log.get_by_role("button", name="Later").press("Enter")
        drawn(log)
    assert last in log.inner_text()


def test_growth_is_a_finding(show):
    observe(command("resources", do="grow"), "-o", "trace", status=137, validate=False)
    page = show()
    (growth,) = (each for each in findings(page) if each.startswith("growth"))
    assert '50 buffers "history #": 4' in growth
    assert "more with each submit" in page.inner_text("#run0-memory")
    assert '50 buffers "history #"' in part(page, "live").inner_text()


@in_both_browsers
def test_kernels_have_their_times_and_their_launches_are_on_the_timeline(show):
    save("data[0] = 1;", "--timing", name="blur", dispatches=3)
    page = show()
    cells = page.locator("#run0-kernels td").all_inner_texts()
    assert cells == re.split(r"  +", cli("kernels", "trace").lines[1].strip())
    timeline = part(page, "timeline")
    readout = timeline.locator(".readout")
    enter(timeline, "Go to", "launch 2")
    expect(readout).to_contain_text("Running: blur, launch 2, for")
    assert "DEVICE_LOCAL" in readout.inner_text() and "Last in the log" in readout.inner_text()
    whole = np.ptp(x_range(timeline))
    timeline.locator(".chart").press("+")
    assert np.isclose(np.ptp(x_range(timeline)), whole / 4)
    timeline.locator(".chart").press("Shift+ArrowLeft")
    expect(readout).not_to_contain_text("launch 2")


def test_of_too_many_launches_the_longest_stay(show):
    count = 100_000
    durations = np.random.default_rng(1).integers(1, 900, count)
    durations[54_320] = 990
    rows = launches(count, kernel=1, duration=durations, start=np.arange(count) * 1000)
    write_trace("trace", ["step"], [rows])
    timeline = part(show("trace", "--max-size", "3M"), "timeline")
    assert "of 100,000 launches: the longest" in timeline.inner_text()
    enter(timeline, "Go to", "launch 54321")
    expect(timeline.locator(".readout")).to_contain_text("step, launch 54321, for 0.9900 us")


def at(page, nanoseconds):
    """The timeline's readout and what was live, at that moment."""
    timeline = part(page, "timeline")
    enter(timeline, "Go to", f"{nanoseconds / 1e6:.6f} ms")
    expect(timeline.locator(".readout")).to_contain_text(f"{nanoseconds / 1e6:.6f} ms")
    return timeline.locator(".readout").inner_text(), part(page, "live")


@pytest.mark.parametrize("scene", ["leak", "sparse"])
def test_live_resources_have_the_sizes_that_the_command_gives(show, scene):
    observe(command("resources", do=scene), "-o", "trace", validate=False)
    page, listed = show(), cli("memory", "trace").stdout
    leaked = re.findall(r'(?m)^ +([\d.]+ \w+)  (1 (?:image|buffer) "\w+")', listed)[:2]
    assert len(leaked) == 2 and any("image" in name for _, name in leaked)
    for size, name in leaked:
        assert f"{size}\t{name}" in part(page, "live").inner_text()


def memory_trace(*columns):
    """A trace of one device, from the times, events, blocks, resources and sizes of its rows."""
    observe(command("memory", do="timed", count=1), "-o", "seed", validate=False)
    (device,) = TraceReader(Path("seed")).journal.devices
    rows = np.zeros(len(columns[0]), MEMORY_ROW)
    for name, column in zip(
        ("time_ns", "event", "block", "resource", "size"), columns, strict=True
    ):
        rows[name] = column
    rows["time_ns"] += 1
    rows["process"], rows["device"], rows["local"] = device.process, device.number, True
    rows["name"] = np.where(rows["event"] == MemoryEvent.CREATE, b"buffer", b"")
    writer = TraceWriter(Path("trace"), ["app"], False, Sink())
    writer.start()
    writer.device(device)
    writer.memory(rows)
    writer.close()


def churn(start, count, first_block):
    """Columns in which a block of about 64 MiB comes and goes, each microsecond or so."""
    random = np.random.default_rng(start)
    times = start + random.integers(500, 1500, 2 * count).cumsum()
    sizes = np.repeat(64 * MIB - random.integers(0, 1000, count), 2)
    blocks = np.repeat(first_block + np.arange(count), 2)
    return np.array([times, [ALLOCATE, FREE] * count, blocks, 0 * blocks, sizes])


def test_a_thinned_memory_chart_shows_no_level_that_was_not_live(show):
    pauses = np.arange(6) * 3 * SECOND
    bursts = (churn(start, 20_001, 2 + 30_000 * n) for n, start in enumerate(pauses))
    memory_trace(*np.hstack([[[0], [ALLOCATE], [1], [0], [4 * MIB]], *bursts]))
    page = show("trace", "--max-size", "3M")
    assert "no room for each change" in part(page, "timeline").inner_text()
    line = heap(page)
    for moment in pauses[:-1] + SECOND:
        assert line["y"][np.searchsorted(line["x"], moment / SECOND) - 1] == 4
        assert "DEVICE_LOCAL: 4 MiB" in at(page, moment)[0]
    for moment in 3 * SECOND + np.arange(1, 7) * 5_000_017:
        told = cli("memory", "trace", "--at", f"{moment / 1e6:.6f}ms", "--format=csv").lines
        exact = {2: "4 MiB", 3: "68 MiB"}[len(told)]
        shown = re.search("DEVICE_LOCAL: (.*)", at(page, moment)[0])[1]
        assert shown in (exact, "between 4 MiB and 68 MiB")


def test_a_sparse_resource_has_the_bytes_that_were_bound_at_each_moment(show):
    create, bind, unbind = MemoryEvent.CREATE, MemoryEvent.BIND, MemoryEvent.UNBIND
    steps = [(ALLOCATE, 1, 0, 900), (create, 0, 1, 9000), (bind, 1, 1, 100), (bind, 1, 1, 300)]
    steps += [(unbind, 1, 1, 300), (bind, 1, 1, 500)]
    rows = np.array([(n * SECOND, *step[:3], step[3] * MIB) for n, step in enumerate(steps)]).T
    # So many events that the undone binding is in an earlier segment than the resource's end.
    between = churn(4 * SECOND + 1000, SEGMENT_ROWS, 2)
    memory_trace(*np.hstack([rows[:, :-1], between, rows[:, -1:]]))
    page = show()
    for moment, size in ((2.5, 100), (3.5, 400), (4.9, 100), (5, 600)):
        assert f"{size} MiB in 1 resource\n" in at(page, moment * SECOND)[1].inner_text()


def test_pointing_at_a_running_launch_names_it_whatever_has_run_since(show):
    long = launches(1, kernel=1, start=1000, duration=9_000_000)
    short = launches(2, kernel=2, process=8, start=[1_000_000, 6_000_000], duration=2_000_000)
    write_trace("trace", ["long", "short"], [long, short])
    page = show()
    timeline = part(page, "timeline")
    readout = timeline.locator(".readout")
    texts = "long, launch 1, process 7, for 9.000 ms", "short, launch 1, process 8, for 2.000 ms"
    for x, row, expected in ((4.5, 1, texts[:1]), (2, 1, texts), (2, 3, texts[::-1])):
        page.mouse.move(*on_screen(timeline, x, row))
        expect(readout).to_have_text(re.compile(f"Running: {'; '.join(expected)}$"))
    page.mouse.move(*on_screen(timeline, 9.1, 3))
    expect(readout).to_contain_text(f"Last ran: {texts[0]}")
