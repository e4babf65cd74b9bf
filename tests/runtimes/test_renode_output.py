"""What needs no Renode: the reading of its output, and its absence. tests/renode has the rest."""

import random
from pathlib import Path

import pytest
from boards import firmware, uart_output, with_main
from firmware_signals import LINES, ROWS, Collected, all_signals
from running import cli

from gpusonde.events.log_filter import EVERYTHING
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware.decoder import FirmwareDecoder
from gpusonde.runtimes.firmware.image import Image
from gpusonde.runtimes.firmware.renode_decoder import RenodeDecoder
from gpusonde.runtimes.firmware.renode_output import CORES_QUESTION

ENTRY = b"01:02:03.0400 [WARNING] sysbus: two\n    lines\n"


def simprints(capture):
    pieces = [capture[start : start + 10] for start in range(0, len(capture), 10)]
    return [
        b'01:02:03.0400 [INFO] cpu2: simprint: "gpusonde:%b", %d (0x%X)\n'
        % (piece.hex().encode(), number, number)
        for number, piece in enumerate(pieces)
    ]


def decoded(chunks, is_renode):
    sink = Collected()
    inner = FirmwareDecoder(Image(all_signals()), EventSelection(EVERYTHING), sink)
    decoder = RenodeDecoder(inner, sink, is_renode)
    for chunk in chunks:
        decoder.feed(chunk)
    decoder.finish()
    return sink


@pytest.mark.parametrize("seed", range(6))
def test_lines_may_begin_anywhere_in_the_monitors_text(seed):
    capture, chance = uart_output(all_signals()), random.Random(seed)
    lines = simprints(capture) if seed % 2 else [b"gpusonde:%02x\n" % byte for byte in capture]
    monitor = f"Starting emulation...\r\n\r\x1b[33;1m(virt) \x1b[0m{CORES_QUESTION}\n\r".encode()
    output = bytearray(monitor)
    places = sorted(chance.choices(range(len(monitor)), k=len(lines)))
    for place, line in reversed([*zip(places, lines, strict=True)]):
        output[place:place] = line
    size = chance.randrange(1, 200)
    sink = decoded([bytes(output[at : at + size]) for at in range(0, len(output), size)], True)
    assert sink.lines == [b"x=-3 y=0.500000 go", b"done"]
    assert sink.text.replace(b"Starting emulation...\n", b"", 1) == "boot\ncafé\n".encode()
    assert (b"Starting" in sink.text, sink.said) == (True, [])


def test_a_log_is_known_wherever_a_read_cuts_its_first_line():
    lines = simprints(uart_output(all_signals()))
    log = b"".join(lines)
    for cut in range(len(lines[0])):
        sink = decoded([log[:cut], log[cut:]], False)
        assert (len(sink.lines), sink.said) == (2, [])
        assert b"boot\n" in sink.text


def test_a_saved_log_is_imported_and_a_missing_line_is_a_loss():
    elf, lines = all_signals(), simprints(uart_output(all_signals()))
    result = cli("import", "-", "--elf", elf, input=ENTRY + b"".join(lines))
    assert (result.lines, result.rows) == (ENTRY.decode().splitlines() + LINES, ROWS)
    del lines[8]
    result = cli("import", "-", "--elf", elf, "--fail-on", "drop", input=b"".join(lines))
    assert (result.status, " lost" in result.notices[0]) == (1, True)
    assert cli("import", "-", input=b"".join(lines)).is_refusal("--elf")


def test_a_missing_renode_and_options_for_shaders_are_refused():
    for options in ((), ("--elf", firmware(with_main("")))):
        result = cli("run", *options, "--", "renode", "a.resc", env={"PATH": "/nowhere"})
        assert result.is_refusal("cannot run renode: not found", status=127)
    assert cli("run", "--trap-nan", "--", "renode").is_refusal("--trap-nan", "Renode")


@pytest.mark.parametrize(
    ("given", "passed"),
    [("a.resc", "--console a.resc"), ("--console", "--console"), ("--port 1", "--port 1")],
)
def test_the_console_is_added_unless_the_monitor_has_a_place(given, passed):
    # A stand-in, since the real one would listen on the port.
    Path("renode").write_text('#!/bin/sh\necho "$@"; cat saved.log\n')
    Path("renode").chmod(0o755)
    Path("saved.log").write_bytes(b"".join(simprints(uart_output(all_signals()))))
    result = cli("run", "--elf", all_signals(), "--", "./renode", *given.split())
    assert (result.status, result.lines) == (0, [passed, *LINES])
