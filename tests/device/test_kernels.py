"""`gpusonde kernels`, kernels and frames in the other commands, and tables on a terminal."""

import fcntl
import json
import os
import pty
import re
import shlex
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from building import TESTS, compute
from rich.cells import cell_len
from running import GPUSONDE, cli, command, execute, run_compute
from written_launches import launches, write_trace

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel
from gpusonde.report.kernels import KernelTimes, readable_time
from gpusonde.report.shortening import short_name

TEMPLATE = "void dispatch<push_constants, std::array<int, 3ul> >(context*, std::vector<int>&)"


def rows_of(*arguments):
    return [json.loads(line) for line in cli(*arguments, "--format=jsonl").lines]


def on_terminal(width, *arguments):
    """The lines of stdout and stderr, on a terminal of that width. Progress bars are left out."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    environment = os.environ | {"TERM": "dumb"}
    with subprocess.Popen([GPUSONDE, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 1 << 16):
                shown += part
    os.close(ours)
    return [line for line in shown.decode().splitlines() if line]


def write_five(folder="trace", rank=None):
    rows = launches(
        5,
        kernel=[1, 2, 1, 2, 1],
        duration=[1_000, 9_000_000, 2_000, -1, 997_000],
        frame=[1, 1, 2, 2, 2],
        label=[b"shadows", b"", b"shadows", b"", b"sky"],
        x=[4, 4, 400, -1, 4],
    )
    write_trace(folder, ["blur", "sum"], [rows[:2], rows[2:]], rank)


def test_the_table_has_the_costliest_first_and_says_what_has_no_time():
    write_five()
    result = cli("kernels", "trace")
    assert result.lines == [
        "count     total      mean   longest  share  kernel",
        "    2  9.000 ms  9.000 ms  9.000 ms  90.0%  sum",
        "    3  1.000 ms  333.3 us  997.0 us  10.0%  blur",
    ]
    assert "no time for 1 of 5 launches" in result.notices[0]


def test_each_launch_is_a_line():
    write_five()
    assert cli("kernels", "trace", "--each", "--launch", "..4").lines == [
        "launch  frame  submit     size       time  kernel  label",
        "     1      1       1    4x1x1     1.0 us  blur    shadows",
        "     2      1       1    4x1x1  9000.0 us  sum     -",
        "     3      2       1  400x1x1     2.0 us  blur    shadows",
        "     4      2       1        -          -  sum     -",
    ]
    assert cli("kernels", "trace", "--each", "--by", "frame").is_refusal("--each")


@pytest.mark.parametrize(
    ("options", "kept"),
    [("--kernel b*", [1, 3, 5]), ("--launch 4..", [4, 5]), ("--frame 2 --kernel blur", [3, 5])],
)
def test_filters_narrow_the_list_and_the_sums(options, kept):
    write_five()
    listed = rows_of("kernels", "trace", "--each", *options.split())
    assert [row["launch"] for row in listed] == kept
    assert sum(row["count"] for row in rows_of("kernels", "trace", *options.split())) == len(kept)


def test_sums_by_frame_and_by_label():
    write_five()
    for by, expected in (
        ("frame", [(1, 2, 9_001_000), (2, 3, 999_000)]),
        ("label", [(None, 2, 9_000_000), ("sky", 1, 997_000), ("shadows", 2, 3_000)]),
    ):
        rows = rows_of("kernels", "trace", "--by", by)
        assert [(row[by], row["count"], row["total_ns"]) for row in rows] == expected
        assert len(cli("kernels", "trace", "--by", by).lines) == 1 + len(expected)


def test_ranks_are_kept_apart_and_summed_in_every_format():
    for rank in (0, 1):
        write_five(f"trace.{rank}", rank)
    traces = ("trace.1", "trace.0")
    text = cli("kernels", *traces).stdout
    assert re.findall(r"(?m)^(rank \d|total)", text) == ["rank 0", "rank 1", "total"]
    assert re.findall(r"(\d) +(\S+ ms) .* blur", text)[-1] == ("6", "2.000 ms")
    for options, ranks in (([], [0, 0, 1, 1]), (["--each"], [0] * 5 + [1] * 5)):
        for file, read in (
            ("a.csv", pyarrow.csv.read_csv),
            ("a.parquet", pyarrow.parquet.read_table),
        ):
            assert cli("kernels", *traces, *options, "-o", file, "--force").status == 0
            assert read(file)["rank"].to_pylist() == ranks


def test_an_empty_table_says_why():
    write_five()
    (notice,) = cli("kernels", "trace", "--kernel", "blurr").notices
    assert notice == "trace: no launch passes the filters; the kernels are: blur, sum"
    cli("run", "-o", "nothing", "true")
    assert cli("kernels", "nothing", "--each").notices == ["nothing: no launch was seen"]
    old = cli("kernels", TESTS / "traces" / "version-1" / "trace")
    assert (old.status, old.stdout) == (0, "")
    assert "first release" in old.notices[-1]


def test_a_kernel_that_is_named_late_keeps_its_earlier_launches():
    times = KernelTimes(LaunchFilter(("blur",), launches=(2, 9)))
    times.kernel(Kernel(1, 7, "shader-1", ("shader-1",), ()))
    times.kernel(Kernel(2, 7, "shader-2", ("shader-2",), ()))
    times.launches(launches(4, kernel=[1, 1, 1, 2], duration=10))
    times.kernel(Kernel(1, 7, "blur", ("blur", "shader-1"), ()))
    (row,) = times.rows()
    assert (row["kernel"], row["count"], row["total_ns"]) == ("blur", 2, 20)


@pytest.mark.parametrize("options", [[], ["--each"]])
def test_memory_does_not_grow_with_the_launches(options):
    # A child's peak starts from its parent's, so the parent must be small.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    rows = launches(10_000, kernel=np.arange(10_000) % 2 + 1, duration=5)
    peaks = []
    for name, batches in (("small", 15), ("large", 100)):
        write_trace(name, ["a", "b"], [rows] * batches)
        reading = [GPUSONDE, "kernels", name, *options, "-o", f"{name}.txt"]
        peaks.append(int(execute(sys.executable, "-c", measure, *reading).stdout))
    assert peaks[1] < 1.15 * peaks[0]


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [(0, "0.000 us"), (99_996, "100.0 us"), (999_960, "1.000 ms"), (12 * 10**9, "12.00 s")],
)
def test_a_time_has_four_digits(nanoseconds, text):
    assert readable_time(nanoseconds) == text


@pytest.mark.parametrize(
    ("name", "width", "short"),
    [
        (TEMPLATE, 200, TEMPLATE),
        (f"{TEMPLATE} [clone .isra.0]", 60, "dispatch<push_constants, std::array<int, 3ul> >(…)"),
        (f"{TEMPLATE} (app.cpp:7)", 36, "dispatch<push_const…>(…) (app.cpp:7)"),
        ("Grid::operator<<(int, long)", 20, "Grid::operator<<(…)"),
        ("(anonymous namespace)::f(int, long)", 30, "(anonymous namespace)::f(…)"),
        ("mul_mat_vec_f16_f32_f32~2", 16, "mul_mat…32_f32~2"),
    ],
)
def test_a_name_loses_what_tells_least(name, width, short):
    assert short_name(name, width) == short


def test_any_name_is_made_to_fit():
    random = np.random.default_rng(13)
    for _ in range(3000):
        name = "".join(random.choice([*"ab <>()界", "operator"], random.integers(40)))
        width = int(random.integers(4, 40))
        assert cell_len(short_name(name, width)) <= width


@pytest.mark.parametrize("options", [[], ["--each"]])
def test_a_terminal_gets_short_names_and_whole_numbers(options):
    write_trace("trace", [TEMPLATE, "界" * 50], [launches(2, kernel=[1, 2], duration=123_400)])
    piped = cli("kernels", "trace", *options).lines
    assert piped[1].endswith(TEMPLATE)
    lines = on_terminal(70, "kernels", "trace", *options)
    assert max(map(cell_len, lines)) == 70
    assert "dispatch<push_" in lines[1]
    narrow = on_terminal(20, "kernels", "trace", *options)[1:]
    assert ["123.4 us" in line for line in narrow] == [True, True]


def test_the_summaries_fit_a_terminal():
    shader = compute(f'debugPrintfEXT("%u {"and so on " * 20}", i);')
    running = ["run", "-q", "--summary", "-o", "trace", "--"]
    live = on_terminal(80, *running, *command("compute", shader=shader, name=TEMPLATE))
    assert max(map(len, live)) == 80
    for reading in ("log", "messages"):
        assert max(map(len, on_terminal(80, reading, "trace", "--summary"))) == 80
    assert live[1].endswith("…")
    assert TEMPLATE in cli("log", "trace", "--summary").stdout


def test_a_summary_numbers_the_values_of_a_watch_or_a_trap():
    trace = TESTS / "traces" / "version-1" / "trace"
    text = cli("messages", trace, "--summary").stdout
    assert "own = {1}" in text
    assert "%_" not in text
    assert "own = %_" in [row["format"] for row in rows_of("messages", trace, "--summary")]


def test_the_log_of_one_frame():
    assert cli("run", "-o", "trace", "--", "xvfb-run", "-a", "vkcube", "--c", "5").status == 0
    parts = [cli("log", "trace", "--frame", span).lines for span in ("..2", "3", "4..")]
    assert [line for part in parts for line in part] == cli("log", "trace").lines
    assert "frame 3 presented" in parts[1][-1]
    assert len(cli("log", "trace", "--frame", "3", "--text", "presented").lines) == 1


def two_kernels(*options):
    programs = [
        command("compute", shader=compute("data[0] = 1;"), name="blur", dispatches=3, submits=2),
        command("compute", shader=compute("data[0] = 2;"), name="sum"),
    ]
    return cli("run", "-o", "trace", *options, "sh", "-c", ";".join(map(shlex.join, programs)))


def test_the_log_of_one_kernel():
    two_kernels()
    assert [row["kernel"] for row in rows_of("log", "trace", "--kernel", "b*")] == ["blur"] * 6
    assert "no present" in cli("log", "trace", "--frame", "2").notices[0]


def test_a_timed_run_closes_with_the_table_that_its_trace_gives():
    closing = two_kernels("--timing", "-q").stderr
    saved = cli("kernels", "trace")
    assert (closing, saved.notices) == (f"[[ time by kernel ]]\n{saved.stdout}", [])
    rows = rows_of("kernels", "trace")
    assert {row["kernel"]: row["timed"] for row in rows} == {"blur": 6, "sum": 1}


def test_the_closing_table_honours_the_filter():
    closing = two_kernels("--timing", "-q", "--kernel", "blur", "--launch", "2..3").stderr
    assert re.findall(r"(?m)^ *(\d+) .*% +(\w+)$", closing) == [("2", "blur")]


def test_without_timing_there_are_counts_and_a_hint():
    assert "time by kernel" not in two_kernels().stderr
    result = cli("kernels", "trace")
    assert result.lines == ["count  kernel", "    6  blur", "    1  sum"]
    assert "run --timing" in result.notices[0]


def test_shaders_are_listed_with_their_kernels_and_chosen_by_them():
    two_kernels()
    heading, user = cli("shaders", "trace", "--kernel", "s*", "--no-source").lines
    assert ('"sum"' in heading, user) == (True, "  used by sum: 1 launch")
    assert cli("shaders", "trace", "--kernel", "x").is_refusal("the kernels are: blur, sum")
    run_compute(compute("data[0] = 1;"), "-o", "unnamed")
    (row,) = rows_of("kernels", "unnamed")
    assert (
        cli("shaders", "unnamed", "--no-source").lines[1] == f"  used by {row['kernel']}: 1 launch"
    )
