"""The rules of the ring, which docs/architecture.md lists."""

import mmap
import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from building import compute
from running import Result, command, run_compute, started

from gpusonde.collector.rings import reader as ring_reader
from gpusonde.collector.rings.reader import RingReader, tags
from gpusonde.request.parsers import parse_ring_size
from gpusonde.wire import ring

CAPACITY = 32
WRAP = 1 << 32
# Where the layer maps a device's first ring.
USUAL_ADDRESS = 0x3A5DE0000000


class Writer:
    """Does by hand what a shader does, so that a test can stop anywhere."""

    def __init__(self):
        descriptor = os.memfd_create("ring")
        os.ftruncate(descriptor, ring.SLOTS_OFFSET + CAPACITY * ring.SLOT_BYTES)
        self.memory = mmap.mmap(descriptor, 0)
        self.counters = ring.Counters.from_buffer(self.memory)
        self.counters.head = self.counters.tail = ring.FIRST_POSITION
        self.slots = np.frombuffer(self.memory, np.uint32, offset=ring.SLOTS_OFFSET)
        self.slots = self.slots.reshape(CAPACITY, ring.SLOT_WORDS)
        self.reader = RingReader(descriptor, CAPACITY)

    def take(self, count=1):
        first = self.counters.head
        self.counters.head += count
        return first

    def write(self, first, value, part=0, of=1):
        position = (first + part) % WRAP
        header = (of - 1 - part) << ring.REMAINING_SHIFT | ring.FIRST_SLOT * (part == 0)
        slot = np.array([[0, header, *[value] * ring.PAYLOAD_WORDS]], np.uint32)
        slot[:, 0] = tags(slot, position)
        self.slots[position % CAPACITY] = slot

    def send(self, value, of=1):
        first = self.take(of)
        for part in range(of):
            self.write(first, value, part, of)

    def read(self, **options):
        records = self.reader.read(**options)
        return records.words[records.starts].tolist() if records else []


@pytest.fixture
def writer():
    return Writer()


def test_the_slot_count_is_a_power_of_two():
    assert [parse_ring_size(each) for each in ("1K", "1025", "3M")] == [32, 64, 1 << 17]


def test_counters_wrap(writer):
    for value in range(1000):
        writer.send(value, of=3)
        assert writer.read() == [value]
    assert writer.counters.tail == writer.counters.head == (ring.FIRST_POSITION + 3000) - WRAP


def test_the_last_lap_is_not_read_again(writer):
    for value in range(CAPACITY):
        writer.send(value)
    assert writer.read() == list(range(CAPACITY))
    writer.take()
    assert writer.read() == []


def test_a_mixture_of_sites_and_sizes_arrives_whole_through_chunks_that_grow():
    body = "".join(
        f'if (i % 6 == {n}) debugPrintfEXT("%u {" %u" * n}", i{", i" * n});\n' for n in range(6)
    )
    result = run_compute(compute(body, size=64), "--no-prefix", x=2400, validate=False)
    rows = sorted([*map(int, line.split())] for line in result.lines)
    assert rows == [[i] * (1 + i % 6) for i in range(2400 * 64)]


def test_a_tag_is_never_zero():
    assert tags(np.zeros((1, ring.SLOT_WORDS), np.uint32), 0)[0] != 0


def test_a_tag_that_shows_before_its_words_is_not_believed(writer):
    first = writer.take()
    writer.write(first, 7)
    for word in range(1, ring.SLOT_WORDS):
        for bit in range(32):
            writer.slots[first % CAPACITY, word] ^= 1 << bit
            assert writer.read() == []
            writer.slots[first % CAPACITY, word] ^= 1 << bit
    assert writer.read() == [7]


def test_the_tail_moves_only_past_what_was_copied(writer):
    writer.send(1)
    slow = writer.take()
    writer.send(3)
    records = writer.reader.read()
    assert writer.counters.tail == slow
    writer.slots[(slow - 1) % CAPACITY] = 0
    assert records.words[records.starts].tolist() == [1]
    writer.write(slow, 2)
    assert writer.read() == [2, 3]


def test_half_a_record_is_carried_over(writer):
    writer.send(1)
    first = writer.take(2)
    writer.write(first, 2, part=0, of=2)
    assert writer.read() == [1]
    writer.write(first, 2, part=1, of=2)
    assert (writer.read(), writer.reader.lost_slots) == ([2], 0)


@pytest.mark.parametrize("is_gone", [True, False])
def test_holes_are_skipped_and_counted_once_the_writer_is_gone_or_others_are_refused(
    writer, is_gone, monkeypatch
):
    writer.take()
    writer.write(writer.take(2), 1, part=0, of=2)
    writer.send(2)
    assert writer.read() == []
    monkeypatch.setattr(ring_reader, "HOLE_SECONDS", 0)
    assert writer.read() == []
    writer.counters.refused += not is_gone
    assert (writer.read(writer_gone=is_gone), writer.reader.lost_slots) == ([2], 3)


def test_no_garbage_makes_the_reader_leave_the_ring():
    generator = np.random.default_rng(1)
    for _ in range(300):
        writer = Writer()
        writer.slots[:] = generator.integers(0, WRAP, writer.slots.shape)
        writer.slots[:, 1] &= generator.choice([0x07FFFFFF, 0xFFFFFFFF]).astype(np.uint32)
        believed = generator.random(CAPACITY) < 0.8
        writer.slots[believed, 0] = tags(writer.slots, ring.FIRST_POSITION)[believed]
        writer.take(int(generator.choice([CAPACITY, generator.integers(WRAP)])))
        delivered = 0
        while records := writer.reader.read(writer_gone=True):
            assert (records.starts + records.slots * ring.PAYLOAD_WORDS <= len(records.words)).all()
            delivered += records.slots.sum()
        assert delivered + writer.reader.lost_slots == writer.reader.consumed <= CAPACITY


def dropped(result):
    counts = re.findall(r"test.comp:(\d+): ([\d,]+) messages? dropped", result.stderr)
    return {int(line): int(count.replace(",", "")) for line, count in counts}


TWO_SITES = 'debugPrintfEXT("a %u", i);\ndebugPrintfEXT("b %u %v4u", i, uvec4(i));'


def test_a_refusal_leaves_no_hole_and_the_advised_size_holds_everything():
    code, total = compute(TWO_SITES, size=64), 64 * 1000
    result = run_compute(code, "--no-prefix", "--ring-size", "4K", x=1000)
    assert len(set(result.lines)) == len(result.lines) > 0
    for line, letter in ((1, "a"), (2, "b")):
        assert sum(each[0] == letter for each in result.lines) + dropped(result)[line] == total
    assert all(len(set(re.findall(r"\d+", each))) == 1 for each in result.lines)
    assert result.notices[2:] == ["the 4K ring was full; --ring-size 8M would have held them"]
    roomy = run_compute(code, "--ring-size", "8M", "--fail-on", "drop", x=1000)
    assert (len(roomy.lines), roomy.notices) == (2 * total, [])
    run_compute(code, "--ring-size", "4K", "--fail-on", "drop", x=1000, status=1)


@pytest.mark.parametrize("sharing", ["import", "copy"])
def test_a_submit_waits_for_the_reader_so_only_work_in_flight_can_drop(sharing):
    code, env = compute(TWO_SITES, size=64), {"GPUSONDE_SHARING": sharing}
    result = run_compute(code, "--ring-size", "32K", x=5, submits=60, env=env)
    assert (len(result.lines), result.notices) == (2 * 64 * 5 * 60, [])


@pytest.mark.needs("imports_the_ring")
def test_the_default_ring_holds_two_million_with_nobody_reading():
    code = compute('debugPrintfEXT("%u %f", i, 1.0);', size=64)
    with paused(code, "--summary", x=2_000_000 // 64) as (run, _):
        run.send_signal(signal.SIGSTOP)
        run.stdin.write("\n")
        run.stdin.flush()
        assert run.stderr.readline().startswith("loop seconds")
        run.send_signal(signal.SIGCONT)
        result = finish(run)
    assert (result.lines[1].split()[3], result.notices) == ("2000000", [])


@contextmanager
def paused(code, *options, **settings):
    """A real run, stopped before its first submit, and its program's process id."""
    program = command("compute", shader=code, pause=1, time=1, **settings)
    with started("run", "--no-memory", "--log", "0", *options, "--", *program) as run:
        word, process = run.stderr.readline().split()
        assert word == "paused"
        yield run, process


@contextmanager
def changed_ring(process):
    """A copy of the ring, which is written back. No descriptor of it stays open, to map it by."""
    maps = Path(f"/proc/{process}/maps").read_text()
    start, end = (int(each, 16) for each in re.search(rf"({USUAL_ADDRESS:x})-(\w+)", maps).groups())
    with Path(f"/proc/{process}/mem").open("r+b") as memory:
        copy = bytearray(os.pread(memory.fileno(), end - start, start))
        yield copy
        assert os.pwrite(memory.fileno(), copy, start) == end - start


def finish(run):
    stdout, stderr = run.communicate("\n")
    return Result(run.returncode, stdout, stderr)


@pytest.mark.needs("imports_the_ring")
def test_the_difference_is_signed_so_a_tail_ahead_of_the_credit_is_room():
    with paused(compute('debugPrintfEXT("here");'), "--no-prefix") as (run, process):
        with changed_ring(process) as memory:
            ring.Counters.from_buffer(memory).credit -= 5
        result = finish(run)
    assert (result.lines, result.notices) == (["here"], [])


@pytest.mark.needs("imports_the_ring")
def test_a_ring_full_of_garbage_gives_a_notice():
    with paused(compute(TWO_SITES, size=64), "--ring-size", "64K", submits=3) as (run, process):
        with changed_ring(process) as memory:
            memory[:] = np.random.default_rng(2).bytes(len(memory))
        result = finish(run)
    assert result.status == 0
    assert "something wrote over the ring" in result.notices[0]
    assert "Traceback" not in result.stderr
