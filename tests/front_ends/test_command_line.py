"""Help, completion and colour, and the commands on a system that is not Linux."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest
from building import TESTS, compute
from running import GPUSONDE, cli, execute

from gpusonde.cli.main import gpusonde as commands

STORED = TESTS / "traces"
# Takes away what Windows lacks.
ELSEWHERE = """
import os, platform, select, signal, socket, sys
import click, ctypes, pathlib, pyarrow, rich.progress, shutil, subprocess, tempfile
platform.system = lambda: "Windows"
sys.modules.update(dict.fromkeys(["fcntl", "termios", "tty", "resource"]))
del signal.SIGPIPE, signal.SIGQUIT, signal.SIGUSR1, signal.pthread_sigmask
del socket.AF_UNIX, os.geteuid
import gpusonde
gpusonde.open
"""


def test_the_version():
    assert cli("--version").lines == [f"gpusonde, version {version('gpusonde')}"]


@pytest.mark.parametrize("name", commands.list_commands(None))
def test_help_has_examples_that_the_command_accepts(name):
    command = commands.get_command(None, name)
    examples = re.findall(rf"(?m)^ +gpusonde {name}\b(.*)", cli(name, "--help").stdout)
    assert examples
    for example in examples:
        command.make_context(name, example.split(), commands.make_context("gpusonde", [name]))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("gpusonde rep", ["replay", "report"]),
        ("gpusonde run --trap-n", ["--trap-nan"]),
        ("gpusonde log --format j", ["jsonl"]),
    ],
)
def test_completion_in_bash(words, expected):
    script = f"""eval "$(_GPUSONDE_COMPLETE=bash_source {GPUSONDE})"
        COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}
        _gpusonde_completion {GPUSONDE}; printf '%s\\n' "${{COMPREPLY[@]}}" """
    assert execute("bash", "-c", script).lines == expected


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(no_color):
    ours, theirs = pty.openpty()
    command = [GPUSONDE, "report", STORED / "version-1/trace", "-o", "page.html"]
    env = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": no_color}
    with subprocess.Popen(command, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert b"reading" in shown
    assert bool(re.search(rb"\x1b\[3[0-8][;\d]*m", shown)) == (not no_color)


def test_off_linux_reading_works_and_running_says_what_is_missing():
    def elsewhere(*arguments):
        return execute(
            sys.executable, "-c", ELSEWHERE + "import gpusonde.__main__ as m; m.main()", *arguments
        )

    for arguments in (
        ["--help"],
        ["instrument", compute('debugPrintfEXT("x");'), "-o", "out.spv"],
        ["report", STORED / "version-1/trace", "-o", "page.html"],
        ["import", STORED / "firmware-1/capture.bin", "--elf", STORED / "firmware-1/app.elf"],
    ):
        result = elsewhere(*arguments)
        assert result.status == 0, result.stderr
    for arguments in (
        ["run", "-o", "trace", "true"],
        ["run", "--elf", "a", "b"],
        ["doctor"],
        ["verify", "true"],
        ["cut", "--launch=1", "true"],
    ):
        assert elsewhere(*arguments).is_refusal("needs Linux, and this is Windows")
    assert not Path("trace").exists()
