"""Closed streams, few descriptors, and outputs that would replace inputs.

stress/adversity.py tries every command under these, and on full and read-only disks.
"""

import shlex
import shutil
from pathlib import Path

import pytest
from building import TESTS, compute
from running import GPUSONDE, cli, command, execute

import gpusonde

STORED = TESTS / "traces"


@pytest.fixture
def trace():
    return Path(shutil.copytree(STORED / "version-1" / "trace", "trace"))


def shell(script):
    return execute("sh", "-c", script.format(shlex.quote(GPUSONDE)), env={"PYTHONUNBUFFERED": ""})


def contents(folder):
    return {each: each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}


@pytest.mark.parametrize("words", ["messages trace", "--help", "doctor"])
def test_a_stdout_that_takes_nothing_is_one_line(trace, words):
    assert shell(f"{{}} {words} >&-").is_refusal("stdout is closed")
    assert shell(f"{{}} {words} >/dev/full").is_refusal("No space left on device")


def test_closed_streams_stay_closed_for_the_program_and_no_text_reaches_the_trace():
    printing = shlex.join(command("compute", shader=compute('debugPrintfEXT("x");')))
    program = shlex.quote(f"{printing}; test -e /proc/$$/fd/2 || touch closed")
    assert shell(f"{{}} run -o trace -- sh -c {program} <&- >&- 2>&-").status == 125
    assert Path("closed").exists()
    assert gpusonde.open("trace").messages["text"].to_pylist() == ["x"]


def test_without_stderr_a_file_is_still_written(trace):
    assert shell("{} messages trace -o out.txt 2>&-").status == 0
    assert Path("out.txt").read_text() == cli("messages", trace).stdout


@pytest.mark.parametrize("words", ["run -o new -- touch ran", "log" + " trace" * 4, "doctor"])
def test_too_few_descriptors_are_named_before_the_program_starts(trace, words):
    assert shell(f"ulimit -n 14; {{}} {words}").is_refusal("raise ulimit -n")
    assert not Path("ran").exists() and not Path("new").exists()


def test_gpusonde_raises_a_soft_limit_for_itself_alone(trace):
    result = shell("ulimit -S -n 14; {} run -q -o new -- sh -c 'ulimit -S -n'")
    assert (result.status, result.stdout) == (0, "14\n")
    assert shell("ulimit -S -n 14; {} report trace trace trace trace -o page.html").status == 0


def test_no_output_replaces_a_part_of_a_trace(trace):
    Path("link").symlink_to("trace/journal.jsonl")
    before = contents(trace)
    for name, output in (
        ("messages", "trace/messages.arrows"),
        ("log", "link"),
        ("report", "trace/../trace/manifest.json"),
        ("memory", "trace/launches.arrows"),
    ):
        assert cli(name, trace, "-o", output, "--force").is_refusal("is a part of the trace")
    assert contents(trace) == before
    assert cli("report", trace, "-o", "trace/page.html").status == 0


def test_no_output_replaces_another_input():
    shader = shutil.copy(compute("data[0] = 1;"), "shader.spv")
    program = command("compute", shader=shader)
    cli("run", "-o", "trace", "--", *program)
    (saved,) = Path("trace/shaders").iterdir()
    Path("buffer").write_bytes(bytes(8))
    Path("app").write_text("#!/bin/sh\n")
    before = contents(".")
    for name, output, *rest in (
        ("decode", "buffer", "buffer", "--shader", shader),
        ("decode", shader, "buffer", "--shader", f"1={shader}"),
        ("diff", "app", "--repeat", "2", "--", "./app"),
        ("import", "trace", "trace/journal.jsonl"),
        ("run", "trace", "--replace", f"test.comp={saved}", "--", *program),
    ):
        assert cli(name, "-o", output, "--force", *rest).is_refusal("which is an input")
    with pytest.raises(gpusonde.Error, match="which is an input"):
        gpusonde.run(program, "trace", force=True, replace={"test.comp": saved})
    with pytest.raises(gpusonde.Error, match="which is an input"):
        gpusonde.run(["cat", saved.name], "trace", force=True, cwd=saved.parent)
    assert contents(".") == before
