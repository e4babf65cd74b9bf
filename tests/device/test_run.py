"""`gpusonde run` as a command: statuses, signals, streams and bad input."""

import os
import pty
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from building import compute
from running import GPUSONDE, cli, command, execute, started

pytestmark = pytest.mark.driver_independent


def flood(groups=100, **settings):
    return command(
        "compute", shader=compute('debugPrintfEXT("%u", i);', size=64), x=groups, **settings
    )


def test_the_program_keeps_its_streams_arguments_and_status():
    script = 'cat; printf "%s|" "$@"; echo complaint >&2; exit 7'
    result = cli("run", "-q", "sh", "-c", script, "sh", "--only", "a b", "", input=b"in\n")
    assert (result.status, result.stdout, result.stderr) == (7, "in\n--only|a b||", "complaint\n")


def test_the_environment_is_added_to_and_not_replaced():
    mine = {"XDG_DATA_DIRS": "/mine", "VK_LAYER_PATH": "/layers", "LC_ALL": "", "LANG": "C"}
    alone = set(execute("env", "-0", env=mine).stdout.split("\0"))
    observed = set(cli("run", "--", "env", "-0", env=mine).stdout.split("\0"))
    assert alone - observed == {"XDG_DATA_DIRS=/mine"}
    added = dict(each.split("=", 1) for each in observed - alone)
    if "libgpusonde_level_zero" in added.get("LD_PRELOAD", ""):
        # Level Zero is installed.
        for name in ("LD_PRELOAD", "ASAN_OPTIONS", "ZE_ENABLE_TRACING_LAYER"):
            added.pop(name, None)
    assert added.keys() == {
        "XDG_DATA_DIRS",
        "OMP_TOOL_LIBRARIES",
        "GPUSONDE_SOCKET",
        "GPUSONDE_VULKAN",
    }
    assert added["XDG_DATA_DIRS"].startswith("/mine:")


def test_the_program_inherits_no_signal_state_and_no_descriptor():
    # The last seven digits: glibc keeps signals 32 and 33 for itself.
    script = r"sed -nE 's/^(SigBlk|SigIgn).*(.{7})$/\1 \2/p' /proc/self/status; ls /proc/self/fd"
    assert cli("run", "--", "sh", "-c", script).stdout == execute("sh", "-c", script).stdout


def test_a_signal_becomes_128_plus_its_number():
    result = cli("run", "--", "sh", "-c", "kill -SEGV $$")
    assert result.status == 128 + signal.SIGSEGV
    assert "killed by signal 11" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_sent_to_gpusonde_reaches_the_program(number):
    script = (
        f"import signal as s\ns.signal({number}, lambda *_: exit(9))\nprint()\nwhile 1: s.pause()"
    )
    with started("run", "--", sys.executable, "-uc", script) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait() == 9


def on_terminal(*arguments, type_after=None):
    """What a terminal shows, and the status. Ctrl-C is typed once `type_after` has appeared."""
    process, terminal = pty.fork()
    if not process:
        os.execv(GPUSONDE, [GPUSONDE, *map(str, arguments)])
    shown = b""
    with suppress(OSError):
        while part := os.read(terminal, 1 << 16):
            shown += part
            if type_after and type_after in shown:
                type_after = os.write(terminal, b"\x03") and None
    os.close(terminal)
    return shown.decode(), os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_ctrl_c_ends_the_program_and_the_table_still_appears():
    shown, status = on_terminal("run", "--", *flood(pause=1), type_after=b"paused")
    assert status == 130
    assert "1048588B live" in shown
    assert "Traceback" not in shown


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_terminal_gets_a_thousand_lines_of_a_site_and_a_pipe_gets_all():
    shown, status = on_terminal("run", "-o", "trace", "--", *flood())
    assert (status, shown.count("test.comp:1 [")) == (0, 1000)
    assert "test.comp:1: 5,400 more messages not shown" in shown
    assert len(cli("run", "--", *flood()).lines) == 6400
    assert "reading" in on_terminal("messages", "trace", "--summary")[0]


def test_head_ends_it_quietly_unless_a_trace_needs_the_rest():
    endless = shlex.join([GPUSONDE, "run", "--", *flood(submits=10**9)])
    result = execute("sh", "-c", f"{endless} | head -2")
    assert (result.status, len(result.lines), result.stderr) == (0, 2, "")
    saving = shlex.join([GPUSONDE, "run", "-q", "-o", "trace", "--", *flood(submits=20)])
    assert execute("bash", "-o", "pipefail", "-c", f"{saving} | head -2").status == 0
    assert len(cli("messages", "trace").lines) == 20 * 6400


def test_a_reader_that_pauses_loses_nothing():
    line = shlex.join([GPUSONDE, "run", "-q", "--ring-size", "256K", "--", *flood(submits=20)])
    result = execute("sh", "-c", f"{line} | (read first; sleep 5; wc -l)")
    assert (int(result.stdout), result.stderr) == (20 * 6400 - 1, "")


def test_a_signal_to_the_whole_group_arrives_once():
    script = (
        "import signal as s\nboth = {s.SIGINT, s.SIGTERM}\ns.pthread_sigmask(0, both)\nprint()\n"
    )
    script += "while print(s.sigwait(both).name) or True: pass"
    with started("run", "--", sys.executable, "-uc", script) as run:
        run.stdout.readline()
        for _ in range(2):
            os.killpg(run.pid, signal.SIGINT)
            assert run.stdout.readline() == "SIGINT\n"
            run.terminate()
            assert run.stdout.readline() == "SIGTERM\n"


def test_a_launcher_that_ignores_sigchld_or_leaves_the_program_in_the_background():
    ignoring = execute("bash", "-c", 'trap "" CHLD; exec "$@"', "bash", GPUSONDE, "run", "false")
    assert (ignoring.status, "Traceback" in ignoring.stderr) == (1, False)
    assert len(cli("run", "--", "sh", "-c", f"{shlex.join(flood(1))} &").lines) == 64


def test_a_program_with_closed_streams_does_not_get_our_socket_in_their_place():
    script = f"exec {shlex.join(flood(1, pause=1, say=1, submits=900))} <&- >&-"
    assert len(cli("run", "--", "sh", "-c", script).lines) == 900 * 64


def test_a_check_with_nothing_to_check_fails():
    result = cli(
        "run", "-q", "--fail-on", "leak", "--", "env", "-i", *command("memory", do="story")
    )
    assert result.is_refusal("no device was observed")


def test_output_that_cannot_be_written_is_an_error():
    result = execute("sh", "-c", shlex.join([GPUSONDE, "run", "-q", *flood()]) + " >/dev/full")
    assert result.is_refusal("No space left")


def test_a_program_that_cannot_start():
    Path("plain").write_text("text")
    Path("my-script").write_text("#!/no/such/shell\n")
    Path("my-script").chmod(0o755)
    assert cli("run", "--", "no-such-program").is_refusal("not found", "PATH", status=127)
    assert cli("run", "--", "my-script").is_refusal("write ./my-script", status=127)
    assert cli("run", "--", "./my-script").is_refusal("#! line", status=127)
    assert cli("run", "--", "./plain").is_refusal("chmod +x", status=126)
    assert cli("run", "--", "").is_refusal("empty", status=127)
    assert cli("run", "--", "/").is_refusal("folder", status=126)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--only 1,2,3,4", "only x, y and z"),
        ("--only 5..2", "2..5"),
        ("--group x", "a range such as"),
        ("--only 99999999999", "largest id"),
        ("--limit -1", "range"),
        ("--ring-size big", "256M"),
        ("--ring-size 9G", "1K to 1G"),
        ("--log Kernal", "did you mean Kernel?"),
        ("--fail-on leeks", "choose from leak"),
        ("--no-memory --max-memory 1M", "--no-memory"),
        ("--nonsense", "--help"),
    ],
)
def test_a_bad_option_is_refused_before_the_program_starts(options, phrase):
    assert cli("run", *options.split(), "--", "touch", "ran").is_refusal(phrase)
    assert not Path("ran").exists()


def test_no_device_is_a_reason_for_silence():
    assert "no Vulkan or OpenMP device was used" in cli("run", "--", "true").notices[0]
    nothing = {"VK_DRIVER_FILES": "/none.json", "VK_ICD_FILENAMES": "/none.json"}
    result = cli("run", "--", *flood(), env=nothing)
    assert result.status == 3
    assert ["VK_DRIVER_FILES names no file" in each for each in result.notices] == [True]
