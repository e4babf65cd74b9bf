"""Renode's simprint lines and IREE's statistics table, as people save them."""

import re
import sys
from pathlib import Path

import iree.compiler
import pytest
from boards import LOG
from running import cli, execute

import gpusonde

ROWS = [("HOST_LOCAL", 64, 96, 96, 0), ("DEVICE_LOCAL", 5000, 7000, 6900, 100)]
SAVED = {
    "CRLF": LOG.replace("\n", "\r\n"),
    "CR CRLF": LOG.replace("\n", "\r\r\n"),
    "no-break spaces": LOG.replace("  ", " \xa0"),
    "BOM": "\ufeff" + LOG,
    "colour": re.sub(r"(\[[A-Z]+\])(.*)", "\x1b[33;1m\\1\x1b[0m\\2\x1b[K", LOG),
    "tput": LOG.replace("\n", "\x1b(B\x1b[m\n"),
    "prompts": re.sub(r"(?m)^(?=\d)", "\x1b[31m(board) \x1b[0m", LOG),
    "no last line end": LOG.rstrip(),
    "cut in the last line": LOG[:-5],
}


def imported(text, *options, name="trace"):
    Path("run.log").write_bytes(text.encode())
    return cli("import", "run.log", "-o", name, *options)


def test_levels_times_the_table_and_the_status():
    result = imported(LOG)
    assert (result.status, result.rows, result.notices) == (0, ROWS, [])
    trace = gpusonde.open("trace")
    rows = [(each["time_ns"] / 1e9, each["level"], each["text"]) for each in trace.log.to_pylist()]
    assert rows[:3] == [
        (86399.25, 3, 'scores: 10\\x0aand a "second" line'),
        (86399.9, 2, "retries: 2"),
        (86400.1, 5, "idle"),
    ]
    assert (trace.status, cli("memory", "trace").rows) == (0, ROWS)


@pytest.mark.parametrize("way", SAVED)
def test_a_log_as_people_save_it_gives_the_same(way):
    assert imported(SAVED[way]) == imported(LOG, name="clean")
    saved, clean = gpusonde.open("trace"), gpusonde.open("clean")
    assert (saved.log, saved.memory, saved.status) == (clean.log, clean.memory, 0)


@pytest.mark.parametrize(
    ("options", "status"), [("--fail-on leak", 1), ("--max-memory 4999", 1), ("--max-memory 6K", 0)]
)
def test_checks(options, status):
    assert imported(LOG, *options.split()).status == status


def test_a_failure_of_main_is_kept():
    result = imported(LOG.replace('returned: ", 0 (0x0)', 'returned: ", 4294967294 (0xFFFFFFFE)'))
    with pytest.warns(RuntimeWarning, match="main returned -2"):
        assert (result.notices, gpusonde.open("trace").status) == (["main returned -2"], -2)


@pytest.mark.parametrize("end", ["7000B alloc", "idle"])
def test_a_log_that_lost_its_table_passes_no_check(end):
    result = imported(LOG[: LOG.index(end) + 3], "--max-memory", "1K")
    assert result.status != 0
    assert any("cut short" in each for each in result.notices)


def test_a_later_run_hides_neither_a_failure_nor_a_cut():
    failed = LOG.replace('returned: ", 0 (0x0)', 'returned: ", 3 (0x3)')
    assert imported(failed + LOG).rows == ROWS * 2
    with pytest.warns(RuntimeWarning):
        assert gpusonde.open("trace").status == 3
    after_table = LOG[: LOG.index("00:00:01.5")]
    assert imported(after_table, "--max-memory", "6K", name="later").status == 125
    assert imported(LOG + LOG[: LOG.index("idle")], "--max-memory", "6K", name="cut").status == 125


def test_the_table_of_iree_run_module():
    source = """func.func @f(%a: tensor<100xf32>) -> tensor<100xf32> {
        %r = math.absf %a : tensor<100xf32>
        return %r : tensor<100xf32> }"""
    Path("model.vmfb").write_bytes(iree.compiler.compile_str(source, target_backends=["vmvx"]))
    options = "--module=model.vmfb --device=local-sync --input=100xf32=1 --print_statistics"
    theirs = execute(Path(sys.executable).with_name("iree-run-module"), *options.split())
    ours = cli("import", "-", input=(theirs.stdout + theirs.stderr).encode())
    assert (ours.rows, ours.notices) == (theirs.rows, [])
    assert ours.rows[1][1] >= 400


def test_other_files_are_refused_and_leave_no_trace():
    assert imported("hello\n").is_refusal("no simprint line")
    assert imported("x" * (3 << 20)).is_refusal("over the limit")
    assert not Path("trace").exists()
