"""The reports of the traces and the firmware capture in tests/traces."""

import json

import pytest
from building import TESTS
from firmware_signals import LINES, ROWS
from running import (
    cli,
)

import gpusonde


def stored_rows(file):
    rows = list(map(json.loads, file.read_text().splitlines()))
    if file.stem == "memory":
        # Release 0.1 exported this column of the allocations too.
        for row in rows:
            del row["bound"]
    return rows


@pytest.mark.parametrize("view", ["messages", "log", "memory"])
def test_a_trace_of_version_1_opens(view):
    folder = TESTS / "traces" / "version-1"
    rows = map(json.loads, cli(view, folder / "trace", "--format", "jsonl").lines)
    expected = stored_rows(folder / f"{view}.jsonl")
    assert [{key: row[key] for key in expected[0]} for row in rows] == expected


@pytest.mark.parametrize(
    "view", ["messages", "log", "memory", "kernels --each", "kernels --digests", "kernels --dump"]
)
def test_a_trace_of_version_1_with_all_its_later_tables_opens(view):
    folder = TESTS / "traces" / "version-1-all-tables"
    rows = map(json.loads, cli(*view.split(), folder / "trace", "--format", "jsonl").lines)
    expected = stored_rows(folder / f"{view.split('--')[-1]}.jsonl")
    assert [{key: row[key] for key in expected[0]} for row in rows] == expected


def test_that_trace_keeps_its_verdicts_its_module_and_its_times():
    trace = gpusonde.open(TESTS / "traces" / "version-1-all-tables" / "trace")
    states = {name: verdict.state for name, verdict in trace.verdicts().items()}
    assert (states["nan"], states["bounds"], states["leak"]) == ("found", "clean", "found")
    assert "sqrt(" in trace.decompile("root")
    durations = trace.launches["duration"].to_pylist()
    assert durations and all(durations)
    assert trace.stores(2, 0).tolist()[1:3] == [0, 1]


def test_a_trace_of_the_first_release_has_no_modules():
    old = TESTS / "traces" / "version-1" / "trace"
    listed = cli("shaders", old, "--no-source").lines[0][:8]
    assert cli("shaders", old, "--shader", listed, "--decompile").is_refusal("earlier release")


STORED = TESTS / "traces" / "firmware-1"


def test_a_stored_capture_of_version_1_opens_whole():
    result = cli("import", STORED / "capture.bin", "--elf", STORED / "app.elf", "-o", "trace")
    assert (result.lines, result.rows, result.notices) == (LINES, ROWS, [])
    log = [json.loads(line) for line in cli("log", "trace", "--format", "jsonl").lines]
    assert [(row["type"], row["level"], row["text"]) for row in log if row["event"] == "log"] == [
        ("Kernel", 1, "conv 7"),
        ("Sync", 4, "waited"),
    ]
