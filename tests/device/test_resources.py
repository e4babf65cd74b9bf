"""Buffers and images in the memory report: under real pools, and in each way of binding."""

import json
import os
import re
import shlex
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest
from building import PROGRAMS, TESTS, compute, with_allocator
from running import VALIDATION, cli, command, execute, faults, observe, run_compute

import gpusonde
from gpusonde.analysis.memory import segments
from gpusonde.cli.main import gpusonde as root_command
from gpusonde.runtimes.vulkan.sparse import Range, rebind
from gpusonde.trace.reader import TraceReader

KIB, MIB = 1 << 10, 1 << 20
WGPU = """import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras
set_instance_extras(flags=["Debug"])
device, kept = wgpu.gpu.request_adapter_sync().request_device_sync(), []
shape = dict(size=(256, 256, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT")
def größe():
    scratch = device.create_texture(label="scratch", **shape)
    kept.append(device.create_texture(label="shadow_map", **shape))
    device.queue.submit([device.create_command_encoder().finish()])
    scratch.destroy()
for _ in range(200):
    größe()
"""


def scene(name, *options, status=0, env=None, **settings):
    program = command("resources", do=name, **settings)
    return observe(program, *options, "-o", "trace", status=status, env=env, validate=False)


def section(title, *options):
    text = cli("memory", "trace", *options).stdout
    (found,) = (each for each in text.split("\n\n") if each.startswith(title))
    return found


def entries(text):
    return re.findall(r"(?m)^ {0,10}([\d.]+ \w+)  (.*)", text)


def first_time(trace):
    return min(pc.min(each["time_ns"]).as_py() for each in (trace.memory, trace.log))


def exported(*options):
    return [json.loads(e) for e in cli("memory", "trace", "--format=jsonl", *options).lines]


@pytest.mark.parametrize("keep_allocator", [0, 1])
def test_a_leak_under_the_real_vma(keep_allocator):
    if "VMA_HEADERS" not in os.environ:
        pytest.skip("scripts/with-newer-vulkan supplies VMA")
    program = [with_allocator("pool"), f"keep_allocator={keep_allocator}"]
    checked = observe(program, "--fail-on", "leak", status=1, validate=False)
    assert '1 resource never destroyed (64 KiB in buffer "settings")' in checked.stderr
    plain = observe(program, "-o", "trace", validate=False)
    assert ('buffer "settings"' in plain.stderr) == (not keep_allocator)
    assert cli("memory", "trace", "--fail-on", "leak").status == 1
    leaks = section("Leaked")
    slack = [("31.94 MiB", "unused in 1 allocation of 32 MiB")] * keep_allocator
    assert entries(leaks) == [("64 KiB", '1 buffer "settings"'), *slack]
    lines = (PROGRAMS / "pool.cpp").read_text().splitlines()
    line = 1 + next(at for at, each in enumerate(lines) if "marks load_settings" in each)
    assert re.search(rf"created in make.*\n +from load_settings.*pool.cpp:{line}\)", leaks)
    assert "Vma" not in leaks and "vma" not in leaks
    assert "vmaCreateBuffer" in section("Leaked", "--frames", "5")
    assert entries(section("Live at")) == [
        ("12 MiB", '12 buffers "tile #"'),
        ("64 KiB", '1 buffer "settings"'),
        ("19.94 MiB", "unused in 1 allocation of 32 MiB"),
    ]


def test_growth_under_the_real_wgpu_names_the_texture_and_the_python_line():
    Path("game.py").write_text(WGPU, "utf-8")
    observe([sys.executable, "game.py"], "-o", "trace", validate=False)
    lines = cli("memory", "trace").lines
    assert lines[4:6] == [
        "Growing steadily",
        '     50 MiB  200 images "shadow_map", 256x256 R8G8B8A8_UNORM',
    ]
    assert "256 KiB and 1 image more with each submit" in lines[6]
    assert re.fullmatch(r" +created in größe \(.*game.py:8\)", lines[7])
    assert re.fullmatch(r" +from <module> \(.*game.py:12\)", lines[8])
    assert "scratch" not in section("Growing")
    row = exported("--resources", "--text", "shadow_map")[0]
    assert (row["function"], row["line"], row["width"]) == ("größe", 8, 256)


def test_only_what_grows_to_the_end_is_growing():
    scene("grow", status=137)
    growing = section("Growing")
    assert entries(growing) == [("400 KiB", '50 buffers "history #"')]
    assert re.search(r"4(\.\d+)? KiB and 0\.5\d* buffers more with each submit", growing)
    assert '5 buffers "history #"' in section("Live", "--at", "submit=10")
    scene("grow", "--force", status=137, leak=0)
    assert "Growing" not in cli("memory", "trace").stdout


def test_growth_that_begins_late_under_names_that_share_no_pattern():
    scene("grow", status=137, leak=2)
    growing = section("Growing")
    assert entries(growing) == [("320 KiB", '40 buffers "chunk …"')]
    assert "8 KiB and 1 buffer more with each submit, from submit 76 to 100" in growing


def test_at_a_time_each_process_has_only_what_it_had_then():
    churn = shlex.join(command("resources", do="churn", bind=1, count=50000))
    observe(["sh", "-c", f"{churn} & {churn}; wait"], "-o", "trace", validate=False)
    trace = gpusonde.open("trace")
    start = first_time(trace)
    times = sorted(trace.resources["created_ns"].to_pylist())
    for time in times[10000::30000]:
        rows = exported("--resources", "--at", f"{(time - start) / 1000}us")
        assert rows and all(row["created_ns"] <= time < row["destroyed_ns"] for row in rows)


def test_the_table_of_resources():
    result = scene("leak", "--fail-on", "leak", status=1)
    assert result.rows[1][-1] == 0 and "2 resources never destroyed" in result.stderr
    assert entries(section("Leaked")) == [
        ("1 MiB", '1 image "atlas", 512x256 R8G8B8A8_UNORM'),
        ("0 B", '1 buffer "forgotten", with no memory bound'),
    ]
    rows = gpusonde.open("trace").resources.to_pylist()
    assert rows == exported("--resources")
    columns = ("kind", "name", "size", "bound", "usage", "layers", "locality", "at_peak", "leaked")
    assert [[row[name] for name in columns] for row in rows] == [
        ["buffer", "forgotten", MIB, 0, "TRANSFER_SRC", None, None, False, True],
        ["image", "atlas", MIB, MIB, "TRANSFER_DST | SAMPLED", 2, "DEVICE_LOCAL", True, True],
    ]


def test_sparse_bindings_count_while_they_hold():
    scene("sparse")
    tiles = '1 image "terrain", 512x256 R8G8B8A8_UNORM'
    assert entries(section("Live at"))[:2] == [("5 MiB", '1 buffer "virtual"'), ("384 KiB", tiles)]
    assert entries(section("Leaked")) == [
        ("3.5 MiB", '1 buffer "virtual"'),
        ("320 KiB", tiles),
        ("4.188 MiB", "unused in 1 allocation of 8 MiB"),
    ]


def test_rebinding_agrees_with_a_table_of_pages():
    random, ranges, pages = np.random.default_rng(5), [], {}
    for _ in range(500):
        start, size, offset, block = random.integers([0, 1, 0, 0], [40, 9, 99, 3]).tolist()
        before = set(ranges)
        gone, come = rebind(ranges, Range(start, size, offset, block))
        assert set(ranges) == before - set(gone) | set(come)
        pages |= {start + at: (block, offset + at) for at in range(size)}
        held = {e.start + at: (e.block, e.offset + at) for e in ranges for at in range(e.size)}
        assert held == {page: place for page, place in pages.items() if place[0]}


def test_the_layers_queries_about_sparse_images_are_valid():
    errors = scene("sparse", env={"VK_INSTANCE_LAYERS": VALIDATION}).validation_errors
    alone = execute(*command("resources", do="sparse"), env={"VK_INSTANCE_LAYERS": VALIDATION})
    # It leaks on purpose, which shows that the layer is there.
    assert errors == alone.validation_errors != set()


def test_an_acceleration_structure_lies_in_its_buffer_and_leaks_by_itself():
    result = scene("structure", "--fail-on", "leak", status=1, address=1, **{"with": "rays"})
    assert '256 KiB in acceleration structure "tree"' in result.stderr
    assert entries(section("Leaked")) == [("256 KiB", '1 acceleration structure "tree"')]
    assert entries(section("Live at"))[0] == ("1 MiB", "1 buffer")


def test_imported_memory_is_shown_apart():
    program = command("memory", do="import", **{"with": "host_memory"})
    observe(program, "--fail-on", "leak", "-o", "trace", validate=False)
    assert entries(section("Outside")) == [("1 MiB", "1 imported allocation")]


def test_a_swapchain_is_shown_apart_and_a_frame_is_a_moment():
    cube = ["xvfb-run", "-a", "vkcube", "--c", "5"]
    assert cli("run", "--fail-on", "leak", "-o", "trace", "--", *cube).status == 0
    assert "1 swapchain, 500x500" in section("Outside")
    assert "in frame 1, before launch 1" in section("Live at the")
    assert "in frame 3, after launch 3" in section("Live", "--at", "frame=3")
    assert "in frame 4, after launch 4" in section("Live", "--at", "launch=4")
    assert cli("memory", "trace", "--at", "frame=9").is_refusal("no frame 9; it has 5 frames")


def test_what_was_live_at_a_time_or_a_launch():
    observe(command("memory", do="story"), "-o", "trace", validate=False)
    heading, *peak = section("Live at the").splitlines()
    time = re.search(r"at ([\d.]+ ms)", heading)[1]
    trace = gpusonde.open("trace")
    peak_ns = first_time(trace) + int(Decimal(time.removesuffix(" ms")) * 1_000_000)
    assert peak_ns in trace.memory["time_ns"].to_pylist()
    assert entries(section("Live", "--at", time))[:2] == entries("\n".join(peak))[:2]
    assert [row["name"] for row in exported("--at", time)] == ["arena", "weights"]
    assert [row["name"] for row in exported("--at", "999s")] == ["weights"]
    assert cli("memory", "trace", "--at", "noon").is_refusal("1.5s, 250ms, frame=12,")
    run_compute(compute("data[0] = 1;"), "--force", "-o", "trace", submits=3)
    assert "after launch 2\n" in section("Live", "--at", "launch=2")
    assert exported("--resources", "--at", "launch=2") and not exported("--at", "999s")
    assert cli("memory", "trace", "--at", "launch=4").is_refusal("it has 3 launches")


def test_passing_a_heap_is_said_once_and_is_not_rounded_away():
    (notice,) = (e for e in scene("past", env=faults("small-heap")).notices if "heap" in e)
    assert re.search(r"holds 16,777,\d+ B, over its size of 16,777,216 B", notice)
    heaps = section("Heaps")
    assert "over 100% of the size" in heaps and "maxMemoryAllocationSize" in heaps


def test_a_trace_of_the_first_release_says_what_it_lacks():
    old = TESTS / "traces" / "version-1" / "trace"
    text = cli("memory", old).stdout
    assert "lacks resources" in text and "Ever bound" in text and "holds buffer" in text
    assert "lacks resources" in cli("memory", old, "--resources", "--format=csv").stderr
    with pytest.warns(RuntimeWarning, match="lacks resources"):
        assert len(gpusonde.open(old).resources) == 0
    assert "lacks resources" in gpusonde.open(old).verdicts("leak")["leak"].scope


@pytest.mark.filterwarnings("ignore:gpusonde")
@pytest.mark.parametrize(
    "program", [("resources", "grow"), ("resources", "sparse"), ("memory", "story")]
)
def test_no_answer_depends_on_where_the_reading_is_cut(program, monkeypatch, capfd):
    name, what = program
    status = 137 * (what == "grow")
    observe(command(name, do=what), "-o", "trace", status=status, validate=False)

    def answers():
        trace = gpusonde.open("trace")
        root_command.main(["memory", "trace"], standalone_mode=False)
        return trace.allocations.to_pylist(), trace.resources.to_pylist(), capfd.readouterr().out

    whole, rows = answers(), np.concatenate(list(TraceReader(Path("trace")).memory()))
    monkeypatch.setattr(TraceReader, "memory", lambda _: iter(np.split(rows, len(rows))))
    monkeypatch.setattr(segments, "SEGMENT_ROWS", 1)
    assert len(list(segments.segments(TraceReader(Path("trace"))))) > 3
    assert answers() == whole and "Leaked" in whole[2]
