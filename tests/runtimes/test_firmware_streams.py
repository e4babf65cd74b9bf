"""A firmware's frames on their way to the host: live, saved, and damaged."""

import os
import pty
import random
import re
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from boards import EXAMPLE, firmware, qemu, uart_output, with_main
from firmware_signals import ALL_SIGNALS, LINES, ROWS, Collected, all_signals
from running import GPUSONDE, cli, execute, started, wait_for

import gpusonde
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware.decoder import FirmwareDecoder
from gpusonde.runtimes.firmware.image import Image

COUNT = 3000
HELLO_BYTES, FRAME_BYTES, EXIT_BYTES = 22, 14, 22


def counting(text="%d %x"):
    # The second value is full of bytes that look like the start of a frame.
    body = f'for (int i = 0; i < {COUNT}; i++) GPUSONDE_PRINTF("{text}", i, 0x09f609f6u + i % 2);'
    return firmware(with_main(body))


def run(elf, *options, described_by=None):
    options = ("--elf", described_by or elf, *options)
    return cli("run", *options, "--", *qemu(elf), stdin=subprocess.DEVNULL)


def imported(elf, capture, *options):
    return cli("import", "-", "--elf", elf, *options, input=capture)


def decoded(image, capture, cuts=()):
    sink = Collected()
    decoder = FirmwareDecoder(image, EventSelection(), sink)
    for start, end in zip([0, *cuts], [*cuts, len(capture)], strict=True):
        decoder.feed(capture[start:end])
    decoder.finish()
    return sink


def test_the_three_signals_live_and_in_the_trace():
    result = run(all_signals(), "--log", "Kernel", "-o", "trace")
    assert (result.status, result.lines, result.rows) == (0, LINES, ROWS)
    assert result.log == ["[Kernel] conv 7"]
    assert cli("messages", "trace").lines == LINES[1::2]
    assert re.search(r"main \(\S*app.c:3\)", cli("memory", "trace").stdout.split("Leaked")[1])
    x, y, word = gpusonde.open("trace").arguments("app.c:2")
    assert (x.tolist(), y.dtype, y.tolist(), word.tolist()) == ([-3], "f4", [0.5], ["go"])


def test_a_trace_keeps_every_level_with_the_clock_of_the_port():
    run(all_signals(), "-o", "trace")
    log = gpusonde.open("trace").log.to_pydict()
    assert log["event"] == ["start", "allocate", "allocate", "log", "log", "free", "exit"]
    assert (log["level"][3:5], log["label"][3:5]) == ([1, 4], ["app.c:5", "app.c:6"])
    assert log["time_ns"] == sorted(log["time_ns"])
    assert 0 < log["time_ns"][-1] < 10**12


def test_a_port_needs_only_to_write():
    text = (EXAMPLE / "virt.c").read_text()
    Path("port.c").write_text(text[: text.index("uint64_t gpusonde_port_nanoseconds")])
    result = run(
        firmware(with_main(ALL_SIGNALS), port=Path("port.c").absolute()), "--log", "Kernel"
    )
    assert (result.lines, result.rows, result.log) == (LINES, ROWS, ["[Kernel] conv 7"])


@pytest.mark.parametrize(
    ("more", "options", "status"),
    [
        ("return 3;", (), 3),
        ("return 256;", (), 1),
        ("", ("--fail-on", "leak"), 1),
        ("", ("--max-memory", "299"), 1),
        ("", ("--max-memory", "1K"), 0),
    ],
)
def test_the_status_is_that_of_main_or_of_a_check(more, options, status):
    assert run(all_signals(more), *options).status == status


def test_a_double_free_is_pointed_out():
    result = run(all_signals("GPUSONDE_FREED(GPUSONDE_HOST_LOCAL, 0x1000);"))
    assert result.rows == ROWS
    assert "1 free of no live allocation" in result.notices[0]


def test_messages_show_while_the_firmware_hangs_and_the_table_after_an_interrupt():
    elf = all_signals('for (;;) __asm__ volatile("wfi");')
    with started("run", "--elf", elf, "--", *qemu(elf)) as process:
        assert [process.stdout.readline().rstrip() for _ in LINES] == LINES
        process.send_signal(signal.SIGTERM)
        errors = process.communicate()[1]
    assert "300B live" in errors
    assert "no exit record" in errors


def test_a_file_and_a_pipe_give_what_the_run_gave():
    elf = all_signals()
    Path("capture.bin").write_bytes(uart_output(elf))
    for result in (cli("import", "capture.bin", "--elf", elf), imported(elf, uart_output(elf))):
        assert (result.status, result.lines, result.rows) == (0, LINES, ROWS)


def test_a_serial_device_is_read_raw_until_the_exit_record():
    elf = counting()
    board, device = pty.openpty()
    before = termios.tcgetattr(device)
    arguments = ("import", os.ttyname(device), "--baud", "115200", "--elf", elf, "--no-prefix")
    with Path("out").open("w") as out, started(*arguments, stdout=out) as process:
        wait_for(lambda: termios.tcgetattr(device)[4] == termios.B115200)
        os.write(board, uart_output(elf))
        assert (process.wait(), "lost" in process.stderr.read()) == (0, False)
    assert len(Path("out").read_text().splitlines()) == COUNT
    assert termios.tcgetattr(device) == before


def test_each_start_of_the_firmware_is_a_device():
    result = imported(all_signals(), uart_output(all_signals()) * 2)
    assert (result.lines, result.rows) == (LINES * 2, ROWS * 2)
    assert "started again" in result.notices[0]


def test_a_start_whose_hello_was_lost_is_still_a_start():
    capture = uart_output(all_signals())
    result = imported(all_signals(), capture + capture[:5] + capture[5 + HELLO_BYTES :])
    assert (result.lines, result.rows) == (LINES * 2, ROWS * 2)
    assert result.notices[1].startswith("1 frame lost")


@pytest.mark.parametrize("missing", [3, EXIT_BYTES])
def test_a_capture_with_no_end_passes_no_check(missing):
    capture = uart_output(all_signals())[:-missing]
    assert imported(all_signals(), capture, "--max-memory", "1K").status == 125
    assert imported(all_signals(), capture, "--fail-on", "drop").status == 1


def test_a_serial_device_on_stdin_waits_for_a_run_that_it_sees_start():
    elf, (board, device) = all_signals(), pty.openpty()
    with started("import", "-", "--elf", elf, stdin=device) as process:
        wait_for(lambda: not termios.tcgetattr(device)[3] & termios.ICANON)
        os.write(board, uart_output(elf)[5 + HELLO_BYTES :])
        assert [process.stdout.readline().rstrip() for _ in LINES[1:]] == LINES[1:]
        os.write(board, uart_output(elf))
        assert process.stdout.read().splitlines() == LINES


@pytest.mark.parametrize("seed", range(4))
def test_where_the_stream_is_cut_into_reads_makes_no_difference(seed):
    image, capture = Image(all_signals()), uart_output(all_signals())
    cuts = sorted(random.Random(seed).sample(range(len(capture)), len(capture) >> seed))
    whole = decoded(image, capture)
    assert vars(decoded(image, capture, cuts)) == vars(whole)
    assert (len(whole.lines), whole.text) == (2, "boot\ncafé\n".encode())


@pytest.mark.parametrize("fault", ["flip", "drop", "insert"])
@pytest.mark.parametrize("seed", range(3))
def test_damage_costs_only_the_frames_that_it_touches(fault, seed):
    image, capture, chance = (
        Image(counting()),
        bytearray(uart_output(counting())),
        random.Random(seed),
    )
    expected = decoded(image, bytes(capture)).lines
    assert len(expected) == COUNT
    for frame in sorted(chance.sample(range(COUNT), 60), reverse=True):
        at = HELLO_BYTES + frame * FRAME_BYTES + chance.randrange(1, FRAME_BYTES - 2)
        changed = bytes([capture[at] ^ chance.randrange(1, 256)])
        capture[at : at + 1] = {"flip": changed, "drop": b"", "insert": changed * 3}[fault]
        del expected[frame]
    result = decoded(image, bytes(capture), sorted(chance.sample(range(len(capture)), 20)))
    assert result.lines == expected
    assert result.said[0].startswith("60 frames lost")


def test_a_gap_longer_than_the_sequence_numbers_is_counted_and_fails_a_check():
    capture, start = uart_output(counting()), HELLO_BYTES + 10 * FRAME_BYTES
    cut = capture[:start] + capture[start + (2048 + 5) * FRAME_BYTES :]
    result = imported(counting(), cut, "--fail-on", "drop")
    assert (result.status, len(result.lines)) == (1, COUNT - 2053)
    assert result.notices[0].startswith("2,053 frames lost")


def test_a_saved_capture_that_lost_its_end_or_some_frames_passes_no_memory_check():
    whole = uart_output(all_signals())
    imported(all_signals(), whole[:-EXIT_BYTES], "-o", "cut")
    assert cli("memory", "cut", "--max-memory", "1K").status == 125
    assert cli("memory", "cut", "--max-memory", "1K", "--allow-incomplete").status == 0
    assert cli("memory", "cut", "--fail-on", "leak").status == 125
    assert cli("memory", "cut", "--max-memory", "299").status == 1
    # A free that was lost could have raised the peak too.
    imported(all_signals(), whole.replace(b"go", b"no"), "-o", "holed")
    assert cli("memory", "holed", "--max-memory", "299").status == 125


def test_a_capture_that_begins_late_or_ends_early_says_so():
    capture = uart_output(counting())[HELLO_BYTES:][100 * FRAME_BYTES : 200 * FRAME_BYTES + 9]
    result = imported(counting(), capture, "--no-prefix")
    assert [line.split()[0] for line in result.lines[:100]] == [*map(str, range(100, 200))]
    assert "first frames are missing" in result.notices[0]
    assert "no exit record" in result.notices[-1]


@pytest.mark.parametrize("skipped", [0, 1000])
def test_another_build_is_refused_with_or_without_the_first_frame(skipped):
    other = counting("%d %X")
    result = imported(other, uart_output(counting())[skipped:])
    assert result.is_refusal(f"{other} does not match")
    assert result.stdout == ""


def test_a_simulator_that_runs_another_build_is_stopped():
    result = run(all_signals("for (;;) {}"), "-o", "trace", described_by=counting())
    assert (result.status, "does not match" in result.notices[-1]) == (125, True)
    assert not Path("trace").exists()


def test_what_cannot_be_read_is_refused():
    elf = all_signals()
    Path("capture.bin").write_bytes(uart_output(elf))
    Path("cut.elf").write_bytes(elf.read_bytes()[:3000])
    execute("riscv64-unknown-elf-objcopy", "-R", ".gpusonde.*", elf, "bare.elf")
    for arguments, phrase in [
        ("capture.bin", "--elf"),
        ("capture.bin --elf none.elf", "cannot read none.elf"),
        ("capture.bin --elf capture.bin", "not a whole ELF file"),
        ("capture.bin --elf cut.elf", "not a whole ELF file"),
        ("capture.bin --elf /bin/true", "not built with gpusonde.c"),
        ("capture.bin --elf bare.elf", "lost its .gpusonde sections"),
        (f"capture.bin --elf {elf.with_name('app.o')}", "not linked"),
        (f"capture.bin --elf {elf} --baud 9600", "for a serial device"),
        (f"/dev/null --elf {elf}", "no frame of"),
        (f"none.bin --elf {elf}", "cannot read none.bin"),
    ]:
        assert cli("import", *arguments.split()).is_refusal(phrase)
    assert execute("sh", "-c", f"{GPUSONDE} import - <&-").is_refusal("stdin is closed")
    assert run(elf, "--trap-nan").is_refusal("--trap-nan")


def test_a_stripped_file_still_decodes():
    execute("riscv64-unknown-elf-strip", all_signals(), "-o", "stripped.elf")
    assert imported("stripped.elf", uart_output(all_signals())).lines == LINES
