"""Firmware live under the real Renode. `make test-renode` runs these."""

import os
import pty
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from boards import EXAMPLE, LIBRARY, firmware, with_main
from building import CLANG
from doc_blocks import blocks, succeeds
from running import GPUSONDE, cli, execute, started, wait_for

import gpusonde

RENODE = ("renode", "--disable-gui", "--console")
PLATFORMS = ["virt", "springbok"]
SIGNALS = """GPUSONDE_PRINTF("x=%d y=%f %s", -3, 0.5f, "go");
GPUSONDE_ALLOCATED(GPUSONDE_DEVICE_LOCAL, 0x1000, 300);
GPUSONDE_LOG(GPUSONDE_KERNEL, 1, "conv %u", 7u);
GPUSONDE_PRINTF("done");"""
MESSAGES = ["app.c:1 x=-3 y=0.500000 go", "app.c:4 done"]
ROWS = [("HOST_LOCAL", 0, 0, 0, 0), ("DEVICE_LOCAL", 300, 300, 0, 300)]
HANG = 'for (;;) __asm__ volatile("wfi");'
FINISH = '__asm__ volatile(".word 0x307b");'
# With whichever registers the compiler picks, as Springbok's start-up has others than its library.
SIMPRINT = """static void simprint(int level, const char *text, int number) {
    __asm__ volatile(".insn r 0x7b, 0, 0, %0, %1, %2"
                     : : "r"(level), "r"(text), "r"(number) : "memory");
}"""
TABLE = """simprint(2, "[[ iree_hal_allocator_t memory statistics ]]", 0);
simprint(2, "  HOST_LOCAL: 0B peak / 0B allocated / 0B freed / 0B live", 0);
simprint(2, "DEVICE_LOCAL: 300B peak / 300B allocated / 0B freed / 300B live", 0);"""


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    """Renode keeps its settings and history under HOME, and clears others' folders in TMPDIR."""
    for name in ("HOME", "XDG_CONFIG_HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))


def built(platform, body, declarations="", **options):
    text = with_main(body, declarations)
    if platform == "virt":
        return firmware(text, **options)
    return firmware(
        text,
        port=EXAMPLE / "springbok.c",
        others=(LIBRARY / "gpusonde_simprint.c",),
        script=(EXAMPLE / "springbok.ld").read_text(),
        **options,
    )


def without_gpusonde(body):
    start = '__asm__(".globl _start; _start: lla sp, stack_top; j main");'
    Path("own.c").write_text(f"{start}\n{SIMPRINT}\nint main(void) {{ {body} }}")
    flags = ("-march=rv32imf", "-mabi=ilp32", "-O1", "-nostdlib", f"-T{EXAMPLE}/springbok.ld")
    result = execute("riscv64-unknown-elf-gcc", *flags, "own.c", "-o", "own.elf")
    assert result.status == 0, result.stderr
    return Path("own.elf")


def renode(platform, elf):
    return [*RENODE, "-e", f"$elf=@{elf}; include @{EXAMPLE}/{platform}.resc"]


def edited_script(platform, elf, ending):
    """A command for the example's script, with `ending` in place of its `start`."""
    text = (EXAMPLE / f"{platform}.resc").read_text().removesuffix("start\n")
    text = text.replace("$ORIGIN/", f"@{EXAMPLE}/").replace("$elf", f"@{elf}")
    Path("own.resc").write_text(f"{text}{ending}\n")
    return [*RENODE, "own.resc"]


def run(platform, elf, *options):
    return cli("run", "--elf", elf, *options, "--", *renode(platform, elf))


def messages(lines, file="app.c"):
    return [line for line in lines if line.startswith(f"{file}:")]


def read_until(process, phrase):
    lines = []
    while not lines or phrase not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], lines
    return [line.rstrip() for line in lines]


def processes_here():
    """Those that were started in this test's folder, but for the test's own."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (folder / "cwd").readlink() == Path.cwd() and int(folder.name) != os.getpid():
                found.append(folder)
    return found


def listening_sockets(processes):
    inodes = set()
    for table in ("tcp", "tcp6", "udp", "udp6"):
        with suppress(FileNotFoundError):
            rows = Path("/proc/net", table).read_text().splitlines()[1:]
            inodes |= {row.split()[9] for row in rows}
    for row in Path("/proc/net/unix").read_text().splitlines()[1:]:
        if row.split()[3] == "00010000":
            inodes.add(row.split()[6])
    held = set()
    for descriptor in (each for folder in processes for each in (folder / "fd").iterdir()):
        with suppress(FileNotFoundError):
            held.add(str(descriptor.readlink()))
    return held & {f"socket:[{inode}]" for inode in inodes}


def test_the_model_gives_the_same_under_qemu_renode_and_springbok():
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    outcomes = []
    for target in ("run", "renode", "springbok"):
        result = execute("make", "-sf", EXAMPLE / "Makefile", target, env=path, input=b"")
        assert (result.status, result.notices) == (0, []), result
        outcomes.append((messages(result.lines, "classify.c"), result.log, result.rows))
    assert outcomes[1:] == [outcomes[0]] * 2
    assert [len(each) for each in outcomes[0]] == [3, 6, 2]
    assert outcomes[0][2][1] == ("DEVICE_LOCAL", 184, 280, 280, 0)


def test_the_commands_in_the_docs():
    """Those for Renode are marked `shell`, so that tests/device/test_docs.py leaves them out."""
    Path("examples").symlink_to(EXAMPLE.parent)
    shown = blocks("firmware.md")
    Path("app.c").write_text(dict(shown)["c"])
    succeeds("bash", "-c", dict(shown)["console"].split("$ ")[1])
    commands = [text for language, text in shown if language == "shell"]
    assert len(commands) == 2
    for text in commands:
        assert "app.c:8 score 7 of 9.500000" in succeeds("bash", "-ec", text)
    (hook,) = (text for _, text in shown if "CharReceived" in text)
    assert hook in (EXAMPLE / "virt.resc").read_text()


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_three_signals_the_status_and_the_trace(platform):
    result = run(platform, built(platform, SIGNALS + "return 3;"), "--log", "Kernel", "-o", "trace")
    assert (result.status, messages(result.lines), result.rows) == (3, MESSAGES, ROWS)
    assert result.log == ["[Kernel] conv 7"]
    assert "Renode, version" in result.stdout
    assert not any(word in result.stdout for word in ("gpusonde:", "gpusonde-cores", "\x1b"))
    assert cli("messages", "trace").lines == MESSAGES
    with pytest.warns(RuntimeWarning, match="main returned 3"):
        assert gpusonde.open("trace").status == 3
    assert "app.c:2" in cli("memory", "trace").stdout.split("Leaked")[1].split("Live at the")[0]
    assert processes_here() == []


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_flood_of_long_and_equal_messages_loses_none(platform):
    word = "w" * 100
    body = f'for (int i = 0; i < 1500; i++) GPUSONDE_PRINTF("%d %s", i / 2, "{word}");'
    result = run(platform, built(platform, body, compiler=CLANG), "--fail-on", "drop,leak")
    assert (result.status, result.notices) == (0, [])
    assert messages(result.lines) == [f"app.c:1 {i // 2} {word}" for i in range(1500)]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_ctrl_c_on_a_terminal_gives_the_table_and_leaves_nothing(platform):
    elf, (_, terminal) = built(platform, SIGNALS + HANG), pty.openpty()
    with started("run", "--elf", elf, "--", *renode(platform, elf), stdin=terminal) as process:
        assert messages(read_until(process, MESSAGES[-1])) == MESSAGES
        assert len(processes_here()) > 1
        assert listening_sockets(processes_here()) == set()
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate()[1]
        assert processes_here() == []
    assert process.returncode == 128 + signal.SIGINT
    assert "300B live" in errors
    assert "no exit record" in errors


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_renode_ends_with_gpusonde(number):
    elf = built("virt", SIGNALS + HANG)
    with started("run", "--elf", elf, "--", *renode("virt", elf)) as process:
        read_until(process, MESSAGES[-1])
        process.send_signal(number)
        wait_for(lambda: processes_here() == [])


def test_the_exit_record_ends_a_platform_that_cannot_power_off():
    elf = built("virt", f"{SIGNALS} gpusonde_exit(0); for (;;) {{}}")
    result = run("virt", elf, "--fail-on", "leak")
    assert (result.status, result.rows) == (1, ROWS)
    assert processes_here() == []


def test_a_script_may_run_the_machine_for_a_time():
    elf = built("virt", SIGNALS + HANG)
    command = edited_script("virt", elf, 'emulation RunFor "0.01"')
    result = cli("run", "--elf", elf, "--max-memory", "1K", "--", *command)
    assert (result.status, messages(result.lines)) == (125, MESSAGES)
    assert "no exit record" in result.stderr


def test_a_firmwares_own_simprints_pass_through_and_give_the_status():
    body = f'simprint(1, "own: ", 7); {SIGNALS} simprint(2, "main returned: ", -2); {HANG}'
    result = run("springbok", built("springbok", body, SIMPRINT))
    assert (result.status, messages(result.lines)) == (254, MESSAGES)
    assert '[WARNING] cpu2: simprint: "own: ", 7 (0x7)' in result.stdout


def test_a_saved_log_and_a_wrapper_script_give_the_frames_too():
    elf = built("springbok", SIGNALS)
    Path("simulate").write_text('"$@" | tee renode.log')
    command = ("sh", "simulate", *renode("springbok", elf))
    # Renode ends when its stdin does.
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w"):
        live = cli("run", "--elf", elf, "--", *command, stdin=stdin)
    for result in (live, cli("import", "renode.log", "--elf", elf)):
        assert (result.status, messages(result.lines), result.rows) == (0, MESSAGES, ROWS)
    assert cli("import", "renode.log").is_refusal("--elf")


@pytest.mark.parametrize("ending", [FINISH, HANG])
def test_firmware_that_knows_nothing_of_gpusonde_is_followed_from_the_log(ending):
    body = """unsigned count;
        __asm__ volatile("csrs mstatus, %0" : : "r"(0x2200));
        __asm__ volatile(".word 0x0c3072d7" : : : "t0"); /* vsetvli t0, zero, e8, m8 */
        __asm__ volatile("csrr %0, 0x7c0" : "=r"(count));
        simprint(0, "{retries}: ", 2 + (count > 1000));"""
    elf = without_gpusonde(f'{body} {TABLE} simprint(2, "main returned: ", 5); {ending}')
    result = cli("run", "--log", "Error", "-o", "trace", "--", *renode("springbok", elf))
    assert (result.status, result.rows[:2], result.log) == (5, ROWS, ["[Error] {retries}: 2"])
    assert cli("memory", "trace", "--max-memory", "299").status == 1
    assert processes_here() == []


def test_that_log_is_followed_live_and_a_cut_one_passes_no_check():
    command = renode("springbok", without_gpusonde(TABLE + HANG))
    with started("run", "-o", "trace", "--", *command) as process:
        read_until(process, "DEVICE_LOCAL")
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert "300B live" in errors
    assert "no status from main" in errors
    assert cli("memory", "trace", "--max-memory", "1K").status == 125


@pytest.mark.parametrize("ending", ["", "no_such_command\nstart", "cpu IsHalted true\nstart"])
def test_a_script_that_never_starts_the_machine_is_refused(ending):
    elf = built("virt", SIGNALS)
    result = cli("run", "--elf", elf, "-o", "trace", "--", *edited_script("virt", elf, ending))
    assert result.is_refusal("did not start the machine")
    assert ("no_such_command" in result.stdout) == ("no_such_command" in ending)
    assert (processes_here(), Path("trace").exists()) == ([], False)


def test_a_missing_script_is_refused_and_the_monitor_needs_no_option():
    result = cli("run", "--", "renode", "--disable-gui", "none.resc")
    assert result.is_refusal("did not start the machine")
    assert "none.resc" in result.stdout


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_elf_of_another_build_is_refused(platform):
    endless = built(platform, 'for (;;) GPUSONDE_PRINTF("again");')
    result = cli("run", "--elf", built(platform, SIGNALS), "--", *renode(platform, endless))
    assert result.is_refusal("does not match")
    assert processes_here() == []


def test_an_elf_for_another_platform_is_refused():
    assert run("virt", built("springbok", SIGNALS)).is_refusal("CPU abort", "linked for")


def test_frames_without_an_elf_are_refused():
    command = renode("springbok", built("springbok", SIGNALS + HANG))
    assert cli("run", "--", *command).is_refusal("--elf")


def test_a_core_that_aborts_ends_the_run_as_a_failure():
    result = run("virt", built("virt", SIGNALS + "((void (*)(void))0x4000)();"))
    assert (result.status, messages(result.lines), result.rows) == (1, MESSAGES, ROWS)
    assert "CPU abort [PC=0x4000]" in result.notices[-1]


def test_a_reader_that_has_had_enough_ends_renode():
    elf = built("springbok", 'for (;;) GPUSONDE_PRINTF("again");')
    command = (GPUSONDE, "run", "--elf", elf, "--", *renode("springbok", elf))
    result = execute("sh", "-c", '"$@" | grep -m1 again', "sh", *command)
    assert (result.lines, result.stderr, processes_here()) == (["app.c:1 again"], "", [])
