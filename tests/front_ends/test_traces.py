import csv
import io
import json
import math
import re
import shlex
import shutil
import signal
from pathlib import Path

import pyarrow.parquet
import pytest
from building import TESTS, compute
from running import GPUSONDE, cli, command, execute, observe, run_compute, started, wait_for

import gpusonde

VALUES = """debugPrintfEXT("i=%u v=%v2f", i, vec2(i, i == 3 ? uintBitsToFloat(0x7fc00000) : -1));
if (i < 2) debugPrintfEXT("big %lu", (1ul << 63) + i);"""


@pytest.fixture
def saved():
    """Saves `trace`, and returns the run's own output."""
    return run_compute(compute(VALUES, size=4), "-o", "trace", x=2)


def test_a_trace_gives_back_the_live_text(saved):
    assert cli("messages", "trace").stdout == saved.stdout
    assert cli("messages", "trace", "trace").stdout == saved.stdout * 2


def test_filters(saved):
    def texts(*options):
        return sorted(cli("messages", "trace", "--no-prefix", *options).lines)

    assert texts("--site", "test.comp:2") == [f"big {(1 << 63) + i}" for i in range(2)]
    assert texts("--site", "test.comp", "--only", "3") == ["i=3 v=3.000000, nan"]
    assert texts("--text", "nan") == ["i=3 v=3.000000, nan"]
    assert cli("messages", "trace", "--text", "absent").notices == ["no message passes the filters"]
    assert cli("messages", "trace", "--site", "a:1").is_refusal("test.comp:1, test.comp:2")


def test_the_summary(saved):
    table = cli("messages", "trace", "--summary").stdout
    assert [line.split()[:8] for line in table.splitlines()] == [
        ["site", "argument", "type", "count", "min", "max", "mean", "nans"],
        ["test.comp:1", "1", "uint32", "8", "0", "7", "3.5", "0"],
        ["test.comp:1", "2[0]", "float32", "8", "0", "7", "3.5", "0"],
        ["test.comp:1", "2[1]", "float32", "8", "-1", "-1", "-1", "1"],
        ["test.comp:2", "1", "uint64", "2", str(1 << 63), str((1 << 63) + 1), "9.22337e+18", "0"],
    ]
    assert run_compute(compute(VALUES, size=4), "--summary", x=2).stdout == table
    rows = map(json.loads, cli("messages", "trace", "--summary", "--format=jsonl").lines)
    assert [row["nans"] for row in rows] == [0, 0, 1, 0]


def test_sorting_keeps_each_invocations_order():
    code = compute('for (uint n = 0; n < 3; n++) debugPrintfEXT("%u", 9 - n);', size=64)
    live = run_compute(code, "--sort", "-o", "trace", x=200, y=2)
    expected = [
        f"test.comp:1 [{x},{y},0] {n}" for y in range(2) for x in range(12800) for n in (9, 8, 7)
    ]
    assert live.lines == cli("messages", "trace", "--sort").lines == expected


def test_every_format_holds_the_same_rows(saved):
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        assert cli("messages", "trace", "--sort", "-o", name).status == 0
    from_json = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    from_csv = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    from_parquet = pyarrow.parquet.read_table("out.parquet").to_pylist()
    for rows in (from_json, from_csv, from_parquet):
        lines = [f"{r['file']}:{r['line']} [{r['x']},{r['y']},{r['z']}] {r['text']}" for r in rows]
        assert lines == cli("messages", "trace", "--sort").lines
    assert (from_json[5]["values"], from_csv[5]["values"]) == ([3, 3, "nan"], "3; 3; nan")
    assert math.isnan(from_parquet[5]["values"][2])
    assert cli("messages", "trace", "-o", "out.csv").is_refusal("--force")
    assert cli("log", "trace", "-o", "out.csv", "--force").status == 0
    assert cli("memory", "trace", "-o", "no/such/folder.csv").is_refusal("cannot write")


def test_the_documented_duckdb_query(saved):
    import duckdb

    page = (TESTS.parent / "docs" / "traces.md").read_text()
    cli("messages", "trace", "-o", "messages.parquet")
    query = re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1]
    assert duckdb.sql(query).fetchall() == [("test.comp:1", 1, 3)]


def test_users_text_stays_text():
    code = compute(r'debugPrintfEXT("=cmd|%c[2J\"\\ [red]\n+1", 27 + i); debugPrintfEXT("%d", -5);')
    name = "@\x1b]0;title\x07\x9b"
    live = run_compute(code, "-o", "trace", "--log", "5", name=name, label=name)
    observe(command("memory", do="story", name=name), "-o", "story", validate=False)
    outputs = [live.stdout, live.stderr, cli("messages", "trace", "--summary").stdout]
    for view, trace in (("messages", "trace"), ("log", "trace"), ("memory", "story")):
        text, jsonl, table = (
            cli(view, trace, "--format", f).stdout for f in ("text", "jsonl", "csv")
        )
        outputs += [
            text,
            table,
            json.dumps([*map(json.loads, jsonl.splitlines())]).replace("\\\\", ""),
        ]
        cells = [cell for row in csv.reader(io.StringIO(table)) for cell in row]
        assert [cell for cell in cells if cell[:1] in tuple("=+-@") and cell != "-5"] == []
    assert not any(re.search(r"[\x1b\x07\x9b]|\\u001b", each) for each in outputs)
    assert "[red]" in outputs[2]
    assert json.loads(cli("messages", "trace", "--format=jsonl").lines[0])["text"] == (
        '=cmd|\\x1b[2J"\\ [red]\n+1'
    )


def test_nothing_is_overwritten_without_force_and_nothing_foreign_at_all(saved):
    assert cli("run", "-o", "trace", "--", "touch", "ran").is_refusal("--force")
    assert cli("run", "-o", "trace", "--force", "--", "no-such-program").status == 127
    assert cli("messages", "trace").stdout == saved.stdout
    Path("mine").mkdir()
    Path("mine/journal.jsonl").write_text("mine")
    assert cli("run", "-o", "mine", "--force", "--", "touch", "ran").is_refusal("not a trace")
    assert cli("run", "-o", "mine/journal.jsonl/below", "--", "touch", "ran").is_refusal(
        "cannot write"
    )
    assert cli("run", "-o", "new", "--", "no-such-program").status == 127
    assert sorted(map(str, Path().iterdir())) == ["mine", "trace"]
    assert cli("run", "-o", "trace", "--force", "--", "true").status == 0
    assert "no Vulkan or OpenMP device was used" in cli("messages", "trace").notices[0]


def test_two_runs_cannot_share_a_folder_even_with_force():
    with started("run", "-o", "trace", "--", "sh", "-c", "echo; cat") as first:
        first.stdout.readline()
        assert cli("run", "-o", "trace", "--force", "true").is_refusal("another run is writing")


def test_damage_in_an_unfinished_trace_is_not_taken_for_its_end(saved):
    manifest, table = Path("trace/manifest.json"), Path("trace/messages.arrows")
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"finished": False, "files": {}})
    )
    journal = Path("trace/journal.jsonl")
    journal.write_text(
        journal.read_text().replace('"kind"', '"later": 1, "kind"') + '{"new": {}}\n'
    )
    assert cli("messages", "trace").stdout == saved.stdout
    table.write_text("some other text")
    assert "damaged" in cli("messages", "trace").notices[1]


def test_a_foreign_damaged_or_newer_trace_is_named_as_such(saved):
    def changed(name, change):
        shutil.rmtree("copy", ignore_errors=True)
        path = Path(shutil.copytree("trace", "copy")) / name
        path.write_bytes(change(path.read_bytes()))
        return cli("messages", "copy")

    assert cli("log", "absent").is_refusal("does not exist")
    assert cli("memory", ".").is_refusal("not a gpusonde trace")
    assert cli("messages", "trace/log.arrows").is_refusal("not a gpusonde trace")
    assert changed("manifest.json", lambda _: b"{}").is_refusal("not a gpusonde trace")
    newer = changed("manifest.json", lambda data: data.replace(b'"version": 1', b'"version": 99'))
    assert newer.is_refusal("newer trace", "upgrade")
    assert changed("manifest.json", lambda data: data[:40]).is_refusal("damaged")
    assert changed("messages.arrows", lambda data: data[:-9]).is_refusal("damaged", "bytes")
    assert changed("messages.arrows", lambda data: data[:-9] + b"!" + data[-8:]).is_refusal(
        "damaged"
    )
    assert changed("journal.jsonl", lambda data: data.replace(b"i=", b"j=")).is_refusal("damaged")


@pytest.mark.filterwarnings("ignore:gpusonde")
def test_a_trace_that_was_cut_anywhere_keeps_every_whole_batch():
    run_compute(compute('debugPrintfEXT("%u", submit);'), "--sync", "-o", "trace", submits=4)
    manifest, table = Path("trace/manifest.json"), Path("trace/messages.arrows")
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"finished": False, "files": {}})
    )
    whole, counts = table.read_bytes(), []
    for size in [*range(0, len(whole), 13), len(whole)]:
        table.write_bytes(whole[:size])
        texts = gpusonde.open("trace").messages["text"].to_pylist()
        assert texts == list("0123")[: len(texts)]
        counts.append(len(texts))
    assert (counts == sorted(counts), set(counts)) == (True, {0, 1, 2, 3, 4})


def test_after_a_kill_of_gpusonde_the_trace_opens_and_the_program_runs_on():
    code = compute('debugPrintfEXT("%u", submit);')
    script = shlex.join(command("compute", shader=code, submits=3)) + "; read line; touch done"
    with started("run", "--no-prefix", "-o", "trace", "--", "sh", "-c", script) as run:
        assert [run.stdout.readline() for _ in range(3)] == ["0\n", "1\n", "2\n"]
        run.send_signal(signal.SIGKILL)
        run.communicate("\n")
        wait_for(Path("done").exists)
    result = cli("messages", "trace", "--no-prefix")
    assert (result.status, result.lines) == (0, ["0", "1", "2"])
    assert "unfinished" in result.notices[0]
    assert cli("memory", "trace").status == 0


def test_after_a_full_disk_the_trace_opens_and_the_program_runs_on():
    code = compute('debugPrintfEXT("%u", submit);', size=64)
    # A limit on file size fails a write as a full disk does. The program lifts it for itself.
    program = ["sh", "-c", 'ulimit -S -f unlimited; exec "$@"', "sh"]
    program += command("compute", shader=code, submits=100)
    limited = ["sh", "-c", 'ulimit -S -f 100; exec "$@"', "sh"]
    result = execute(*limited, GPUSONDE, "run", "--sync", "-o", "trace", "--", *program)
    assert (result.status, len(result.lines)) == (125, 6400)
    assert result.notices == ["trace keeps nothing from here on: File too large"]
    kept = cli("messages", "trace")
    assert 0 < len(kept.lines) < 6400
    assert kept.lines == result.lines[: len(kept.lines)]
    assert "unfinished" in kept.notices[0]


def test_a_trace_repeats_what_its_run_lost():
    code = compute('debugPrintfEXT("%u", i);', size=64)
    live = run_compute(code, "-o", "trace", "--ring-size", "1K", x=500)
    assert cli("messages", "trace").notices == [f"trace: {each}" for each in live.notices] != []
