"""`gpusonde export`, parsed back by Perfetto's own definitions."""

import re
import sys
from pathlib import Path

from building import compute, offloading
from running import cli, command, execute, observe, run_compute
from timelines import timeline
from written_launches import launches, write_trace

import gpusonde


def on_track(slices, name):
    return [each[1:] for each in slices if re.fullmatch(name, each[4]["track"])]


def test_every_event_is_a_slice_with_its_own_times_and_each_rank_is_a_group():
    program = offloading("offload", "-O2", "-g")
    for rank in "01":
        env = {"PMI_RANK": rank, "KMP_WARNINGS": "0"}
        cli("run", "--log", "5", "-o", "trace.{rank}", "--", program, "threads", 5, env=env)
    slices, counters = timeline("trace.0", "trace.1")
    slices = [each for each in slices if "text" in each[4]]
    logs = [gpusonde.open(f"trace.{rank}").log.to_pylist() for rank in range(2)]
    assert sorted(
        (group, start, end, own["text"]) for group, _, start, end, own in slices
    ) == sorted(
        (
            f"rank {rank}, process {e['process']}",
            e["time_ns"] - (e["duration_ns"] or 0),
            e["time_ns"],
            e["text"],
        )
        for rank, log in enumerate(logs)
        for e in log
    )
    assert sum(name == "to device" and own["bytes"] == 64 for _, name, _, _, own in slices) == 80
    ran = [name for _, name, _, _, own in slices if own["text"].startswith("ran ")]
    assert [name.partition(":")[0] for name in ran] == ["threads"] * 80
    assert [values[-1] for values in counters.values()] == [0] * 4


def test_launches_lie_on_their_queue_between_their_submit_and_the_end_of_its_wait():
    shader = compute("data[0] = 1;")
    run_compute(
        shader, "--timing", "-o", "trace", name="blur", label="sky", dispatches=2, submits=2
    )
    slices, _ = timeline("trace")
    ran = on_track(slices, "Device 0, queue 0")
    assert [(name, own["launch"], own["submit"], own["size"]) for name, _, _, own in ran] == [
        ("blur", launch, submit, "1x1x1") for launch, submit in ((1, 1), (2, 1), (3, 2), (4, 2))
    ]
    assert all("compute.c:" in own["place"] for *_, own in ran)
    calls = on_track(slices, "Sync.*")
    submits = [start for name, start, _, _ in calls if name == "submit"]
    waits = [end for name, _, end, _ in calls if name == "wait"]
    for _, start, end, own in ran:
        assert submits[own["submit"] - 1] <= start <= end <= waits[own["submit"] - 1]
    labels = [each[:3] for each in on_track(slices, "Device 0, queue 0, labels")]
    assert labels == [[f"sky {index % 2}", *each[1:3]] for index, each in enumerate(ran)]


def test_launches_that_overlap_or_come_late_keep_their_times():
    rows = launches(
        5,
        kernel=1,
        queue=[0, 0, 0, 1, 0],
        start=[100, 150, 400, 120, -1],
        duration=[100, 200, 0, 10, -1],
        label=[b"a", b"a", b"b", b"", b"b"],
    )
    write_trace("trace", ["blur"], [rows[[1, 0]], rows[2:]])
    slices, _ = timeline("trace")
    spans = [(own["track"], name, start, end) for _, name, start, end, own in slices]
    assert sorted(spans) == [
        ("Device 0, queue 0", "blur", 100, 200),
        ("Device 0, queue 0", "blur", 150, 350),
        ("Device 0, queue 0", "blur", 400, 400),
        ("Device 0, queue 0, labels", "a", 100, 350),
        ("Device 0, queue 0, labels", "b", 400, 400),
        ("Device 0, queue 1", "blur", 120, 130),
    ]


def test_frames_last_from_present_to_present():
    assert cli("run", "-o", "trace", "--", "xvfb-run", "-a", "vkcube", "--c", "4").status == 0
    slices, _ = timeline("trace")
    names, starts, ends, _ = zip(*on_track(slices, "Frames"), strict=True)
    assert names == ("frame 1", "frame 2", "frame 3", "frame 4")
    assert ends == tuple(end for _, name, _, end, _ in slices if name == "present")
    assert starts[1:] == ends[:-1]


def test_polling_is_folded_and_queue_labels_nest():
    observe(command("waiting"), "-o", "trace", validate=False)
    slices, _ = timeline("trace")
    polling, succeeded, alone = on_track(slices, "Sync.*")
    waits = [e for e in gpusonde.open("trace").log.to_pylist() if e["event"] == "wait"]
    first_start = waits[0]["time_ns"] - waits[0]["duration_ns"]
    assert polling[:3] == ["polling", first_start, waits[29]["time_ns"]]
    assert polling[3]["count"] == 30
    assert [each[3]["text"] for each in (succeeded, alone)] == [e["text"] for e in waits[30:]]
    outer, inner = on_track(slices, "Labels on queue .*")
    assert (outer[0], inner[0]) == ("outer", "inner")
    assert outer[1] < inner[1] < polling[1] < polling[2] < inner[2] < alone[2] < outer[2]


def test_memory_is_a_counter_for_each_heap():
    observe(command("memory", do="story"), "-o", "trace", validate=False)
    ((_, name), values), *others = timeline("trace")[1].items()
    assert (name, others) == ("Memory of vulkan device 0, heap 0, DEVICE_LOCAL", [])
    assert [each >> 20 for each in values] == [1, 0, 8, 10, 2, 5, 2]


def test_what_cannot_be_exported_leaves_no_file():
    cli("run", "-o", "trace", "true")
    assert cli("export", "trace", "-o", "out").is_refusal("no log and no memory event")
    assert cli("export", "trace", "-o", "out.csv").is_refusal("messages, memory and log do")
    without = "import sys; sys.modules['perfetto'] = None; import gpusonde.__main__ as m; m.main()"
    assert execute(sys.executable, "-c", without, "export", "trace", "-o", "out").is_refusal(
        "pip install perfetto"
    )
    assert [each.name for each in Path().iterdir()] == ["trace"]
