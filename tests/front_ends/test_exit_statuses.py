"""The exit status of each way that a command can end."""

import signal
from pathlib import Path

import pytest
from building import TESTS, compute
from running import cli, command

PRINTS = 'debugPrintfEXT("i=%u", i);'
# The zero comes from the buffer, so that no compiler can fold the division.
MAKES_NAN = "float zero = data[0]; data[1] = floatBitsToUint(zero / zero);"
MAKES_INF = "float zero = data[0]; data[1] = floatBitsToUint(1 / zero);"
FAILS_ASSERTION = 'debugPrintfEXT("assert: i=%u", i);'


def program_with(body, **settings):
    return command("compute", shader=compute(body, size=4), **settings)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", "--", "true"], 0),
        (["run", "--", "sh", "-c", "exit 42"], 42),
        (["run", "--", "sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
        (["run", "--", "sh", "-c", "kill -KILL $$"], 128 + signal.SIGKILL),
        (["run", "--", "./missing"], 127),
        (["run", "--", "./plain-file"], 126),
        (["run", "--no-such-option", "--", "true"], 125),
        (["run", "-o", "plain-file/trace", "--", "true"], 125),
        (["run", "--fail-on", "leak", "--", "true"], 125),
        (["messages", "missing"], 125),
        (["no-such-command"], 125),
    ],
)
def test_exit_statuses(arguments, status):
    Path("plain-file").write_text("text\n")
    assert cli(*arguments).status == status


@pytest.mark.parametrize(
    ("options", "body", "settings"),
    [
        ("--fail-on nan", MAKES_NAN, {}),
        ("--fail-on inf", MAKES_INF, {}),
        ("--fail-on assert", FAILS_ASSERTION, {}),
        ("--fail-on drop --ring-size 1K", PRINTS, {"x": 10000}),
        ("--max-memory 1K", PRINTS, {}),
    ],
    ids=["nan", "inf", "assert", "drop", "max-memory"],
)
def test_a_finding_exits_with_1(options, body, settings):
    assert cli("run", *options.split(), "--", *program_with(body, **settings)).status == 1


def test_a_leak_exits_with_1_from_the_run_and_from_its_trace():
    leaky = command("memory", do="story")
    assert cli("run", "--fail-on", "leak", "-o", "trace", "--", *leaky).status == 1
    assert cli("memory", "trace", "--fail-on", "leak").status == 1
    assert cli("memory", "trace", "--max-memory", "1K").status == 1
    assert cli("memory", "trace").status == 0


def test_checks_that_find_nothing_exit_with_0():
    checks = ["--fail-on", "leak,drop,assert,nan,inf", "--max-memory", "1G"]
    clean = program_with("float zero = data[0]; data[1] = floatBitsToUint(zero + 1);")
    assert cli("run", *checks, "--", *clean).status == 0


def test_the_programs_own_status_comes_before_a_finding():
    failing = ["sh", "-c", '"$@"; exit 42', "sh", *program_with(MAKES_NAN)]
    assert cli("run", "--fail-on", "nan", "--", *failing).status == 42


def test_the_statuses_of_import():
    folder = TESTS / "traces" / "firmware-1"
    importing = ["import", folder / "capture.bin", "--elf", folder / "app.elf"]
    assert cli(*importing).status == 0
    assert cli(*importing, "--max-memory", "1").status == 1
    assert cli("import", "missing").status == 125
