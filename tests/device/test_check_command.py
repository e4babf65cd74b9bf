"""`gpusonde check`: one answer on stderr, and its exit status."""

import os
import pty
import re
import shlex
import signal
import subprocess
import termios
from contextlib import suppress

import pytest
from building import compute
from checking import BALLOTS, CHECKS
from finding import check, headlines, program
from running import GPUSONDE, cli, command, execute, started

import gpusonde

pytestmark = pytest.mark.driver_independent

# A bug for each check, each in a launch and on a line of its own.
EVERY_BUG = """uint none = data[0], unset; if (dispatch == 99) unset = 1;
if (dispatch == 0 && i == 1) debugPrintfEXT("assert: i=%u", i);
if (dispatch == 1 && i == 2) v[2] = sqrt(zero - 1);
if (dispatch == 2 && i == 3) v[3] = exp(zero + 200);
if (dispatch == 3 && i == 0) data[none + 1000000] = 1;
if (dispatch == 4) { cell = i; barrier(); data[8 + i] = cell; }
if (dispatch == 5 && i == 1) data[4] = unset + i;
if (dispatch == 6 && i < 2) barrier();
if (dispatch == 7 && i == 2) data[5] = 7 / none;
if (dispatch == 8 && i == 1) data[12] = subgroupBroadcast(i, 0);
if (dispatch == 9 && i == 3) for (uint n = none; n < 300; n++) data[6] += n;
if (dispatch == 10 && i == 0) { mediump float tiny = zero + 1e-9; v[13] = tiny; }
if (dispatch == 11 && i == 0) data[7] = 1;"""
ALL = ["assert", "nan", "inf", *CHECKS]


def with_every_bug(*flags):
    return program(
        EVERY_BUG,
        *flags,
        size=4,
        declarations=f"\n{BALLOTS}shared uint cell;",
        dispatches=12,
        twice=1,
    )


def test_it_finds_every_kind_of_bug_and_each_surface_has_the_same_findings():
    result = check(with_every_bug(), "--loop-limit", "100", "-o", "trace")
    assert result.stdout == ""
    findings = gpusonde.open("trace").findings
    launches = [*range(1, len(ALL)), len(ALL) + 1]
    assert [(e.check, e.line, e.launch) for e in findings] == [
        (name, index + 2, launches[index]) for index, name in enumerate(ALL)
    ]
    text = "".join(f"{each}\n" for each in findings)
    # The command gives only the first ten in full.
    brief = [*findings[:10], *(each.headline for each in findings[10:])]
    assert "".join(f"{each}\n" for each in brief) in result.stderr
    assert cli("findings", "trace").stdout.startswith(text)
    assert result.notices[-1].startswith(f"found {len(ALL)} bugs [{', '.join(ALL)}]; checked ")
    run = cli("run", "--fail-on", "all", "--loop-limit", "100", "--", *with_every_bug())
    assert run.status == 1
    assert [place for place, _ in headlines(run.stderr)] == [each.location for each in findings]
    trace = gpusonde.run(with_every_bug(), check="all", loop_limit=100)
    assert [each.check for each in trace.findings] == list(trace.verdicts("all")) == ALL


@pytest.mark.parametrize("flags", [("-g",), ("-g0",)])
def test_each_next_command_runs_and_shows_more_of_its_finding(flags):
    check(with_every_bug(*flags), "--loop-limit", "100", "-o", "trace")
    findings = gpusonde.open("trace").findings
    assert len(findings) == len(ALL)
    for finding in (each for each in findings if not each.hazard):
        name, *arguments = shlex.split(finding.next_command)
        result = cli(*arguments)
        assert (name, result.status) == ("gpusonde", 0), result.stderr
        assert f"launch {finding.launch}" in result.stdout, f"{finding}\n{result.stderr}"


def test_an_entry_has_the_values_the_code_the_place_and_the_count():
    app = program("\nif (i > 1) v[i] = log(zero - i);", size=8, name="norm")
    lines = check(app, "--only", "2").stderr.splitlines()
    assert lines[:5] == [
        "test.comp:2: error: log(-2) = nan [nan]",
        "    2 | if (i > 1) v[i] = log(zero - i);",
        "    in the compute stage of norm, launch 1, invocation [2,0,0]; 1 invocation in all",
        f"    next: gpusonde run --watch test.comp:2 --launch 1 --only 2,0,0 -- {shlex.join(app)}",
        f"    as a test: gpusonde cut --launch 1 -o case-1 -- {shlex.join(app)}",
    ]


def test_the_cut_command_of_a_finding_saves_a_case_that_has_the_finding():
    check(program("\nif (i > 1) v[i] = log(zero - i);", size=8, name="norm"), "-o", "trace")
    [finding] = gpusonde.open("trace").findings
    assert cli(*shlex.split(finding.cut_command)[1:]).status == 0
    check([GPUSONDE, "replay", "case-1"], "-o", "replayed")
    [again] = gpusonde.open("replayed").findings
    assert (again.location, again.kernel, again.count) == (finding.location, "norm", 6)


def test_a_clean_run_ends_in_three_lines_and_stdout_is_the_programs():
    app = program('debugPrintfEXT("hello"); v[1] = zero + 1;', say=1, leak=4096)
    result = check(app, status=0)
    assert result.stdout == execute(*app).stdout != ""
    verdict, scope, asides = result.stderr.splitlines()
    assert re.fullmatch(
        rf"gpusonde: clean: no finding; checked {', '.join(ALL)}, with \d+ tests in 1 shader",
        verdict,
    )
    assert "not looked at" in scope
    assert "device 0 ended with 4 KiB live" in asides
    assert "1 printf message" in asides
    assert "found 1 bug [leak]" in check(app, "--fail-on", "leak").stderr


def test_the_answer_gives_the_share_of_workgroups_that_were_followed():
    code = compute("s = 1; barrier(); data[i] = s;", declarations="shared uint s;")
    result = check(command("compute", shader=code, x=9), status=0)
    assert re.search(
        r"for shared memory and barriers, .* followed 9 of 9 workgroups", result.stderr
    )


def test_checks_chooses_fewer():
    result = check(with_every_bug(), "--checks", "nan,bounds")
    assert [place for place, _ in headlines(result.stderr)] == ["test.comp:3", "test.comp:5"]
    assert "checked nan, bounds, with" in result.stderr
    assert "1 failed assertion, which --checks leaves out" in result.stderr
    assert cli("check", "--checks", "nans", "true").is_refusal("'nans'", "nan, inf")


def test_a_run_that_checked_nothing_is_incomplete_and_a_failing_program_keeps_its_status():
    assert "incomplete: no finding, but 1 gap" in check(["true"], status=125).stderr
    check(["true"], "--allow-incomplete", status=0)
    script = f"{shlex.join(program('v[1] = sqrt(zero - 1);'))}; exit 7"
    assert headlines(check(["sh", "-c", script], status=7).stderr)


def test_a_secret_in_the_command_is_not_repeated():
    result = check([*program("v[1] = sqrt(zero - 1);"), "token=hunter2"])
    assert "hunter2" not in result.stderr
    assert "--only 0,0,0 -- <your command>\n" in result.stderr


def test_a_runaway_loop_is_told_before_the_program_ends():
    app = shlex.join(program("for (uint n = data[0]; n < 300; n++) data[6] += n;"))
    with started("check", "--loop-limit", "100", "--", "sh", "-c", f"{app}; exec cat") as process:
        assert "this loop has gone past 100 turns" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert headlines(process.stderr.read())


def test_a_finding_begins_a_line_where_the_program_left_one_open():
    script = f"{shlex.join(program('v[1] = sqrt(zero - 1);'))}; printf 'The capital is'"
    both = subprocess.run(
        [GPUSONDE, "check", "--", "sh", "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert both.stdout.startswith("The capital is\ntest.comp:1: error: ")


def test_a_terminal_is_shown_progress():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    app = shlex.join(command("compute", shader=compute(""), dispatches=3))
    arguments = [GPUSONDE, "check", "--", "sh", "-c", f"{app}; exec cat"]
    said = b""
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        while b"checking: 1 shader, 3 launches so far" not in said:
            said += os.read(ours, 4096)
        process.stdin.close()
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                said += chunk
    os.close(ours)
    assert b" " * 80 + b"\rgpusonde: clean" in said
