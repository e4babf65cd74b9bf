"""Each parser as a function of bytes. It may refuse them; any other exception is a bug."""

import json
import os
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.excerpts import Excerpts
from gpusonde.api.cases import Case
from gpusonde.cases import folder as case_files
from gpusonde.cases import manifest as case_manifest
from gpusonde.cases.consistency import faults
from gpusonde.cases.contents import Contents, piece_sizes, written_pieces
from gpusonde.cases.formats import FORMATS
from gpusonde.cases.reading import read_case
from gpusonde.cases.variables import variables_of
from gpusonde.collector.rings.attribution import Attribution
from gpusonde.collector.rings.message_ring import MessageRing
from gpusonde.collector.rings.reader import tags
from gpusonde.errors import Error
from gpusonde.events import site_kinds
from gpusonde.events.accounting import Ledger
from gpusonde.events.checks import parse_findings
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log import log_lines
from gpusonde.events.log_filter import EVERYTHING, parse_log_filter
from gpusonde.events.messages import Messages
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.events.sites import Site, SiteTable
from gpusonde.events.suppressions import fits, literal
from gpusonde.passes.device.buffer_emitter import BufferTarget
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection, Watch
from gpusonde.passes.instrument import instrument_for_buffer, instrument_for_ring, strip
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition import parse_condition
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.replay.comparing import differences
from gpusonde.replay.shaders import require_fit
from gpusonde.replay.tolerances import FittingTolerance, given
from gpusonde.report.html.budget import DEFAULT_SIZE, parse_page_size
from gpusonde.report.html.page import page
from gpusonde.report.suppression_file import with_entries
from gpusonde.request.options import Options
from gpusonde.request.parsers import (
    parse_box,
    parse_check_kinds,
    parse_replacement,
    parse_ring_size,
    parse_span,
    parse_watch,
)
from gpusonde.request.replacement import Replacement
from gpusonde.request.suppressions import parse_suppressions
from gpusonde.runtimes.bound_buffer import Dump
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware.decoder import FirmwareDecoder
from gpusonde.runtimes.firmware.image import Image
from gpusonde.runtimes.firmware.text_log import TextLogDecoder
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.runtimes.launches.history import LaunchHistory
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.spirv.ir.module import Module, malformed_as_error
from gpusonde.spirv.tools.compiling import GlslFile
from gpusonde.spirv.tools.disassembly import disassemble
from gpusonde.spirv.tools.programs import Tool
from gpusonde.text import printable
from gpusonde.trace.folder import JOURNAL, MODULES, Manifest
from gpusonde.trace.reader import TraceReader
from gpusonde.trace.tables import store_memory, store_messages
from gpusonde.wire import firmware as wire
from gpusonde.wire import ring
from gpusonde.wire.bound_buffer import LAYOUTS

FIRMWARE = Path(__file__).parents[1] / "tests" / "traces" / "firmware-1"
TRACE = FIRMWARE.parent / "version-1" / "trace"
FULL_TRACE = FIRMWARE.parent / "version-1-all-tables" / "trace"
SUPPRESSIONS = FIRMWARE.parent / "suppressions-1" / "known.toml"
CASE = FIRMWARE.parent / "case-version-1"
CASE_FILES = (case_files.MANIFEST, case_files.MODULE, "buffer-1.before.npy")
_MOST_CASE_BYTES = 1 << 20
_SCALARS = [each for each in Scalar if each is not Scalar.STRING]
_RING_SLOTS = 32


class _Views(Sink):
    """Does with events what the console and a trace do."""

    def messages(self, batch: Messages) -> None:
        for text in batch.lines(prefix=True):
            assert printable(text.decode()) == text.decode()
        store_messages(batch)

    def memory(self, rows) -> None:
        store_memory(rows).validate(full=True)

    def log(self, batch) -> None:
        log_lines(batch).validate(full=True)


def _batch(site: Site, words: np.ndarray, rows: int) -> Messages:
    zeros = np.zeros(rows, np.uint32)
    return Messages([site], *[zeros] * 7, np.arange(rows) * site.words, words)


def spirv(data: bytes) -> None:
    watches = tuple(
        Watch("test.comp", line, names) for line, names in ((1, ()), (2, ()), (3, ("x", "p.v[1]")))
    )
    table, target = SiteTable(), RingTarget(0, 0, 32)
    inspections = (
        Inspection(),
        Inspection(watches),
        Inspection((), (site_kinds.NAN, site_kinds.INF)),
        Inspection((), (site_kinds.NAN,), True),
        Inspection((), tuple(site_kinds.CHECK_KINDS.values())),
        Inspection(digests=True, dumps=True, dumps_loads=True),
    )
    for inspection in inspections:
        with suppress(Error):
            instrument_for_ring(Shader(data), target, Filters(), table, inspection)
    with suppress(Error):
        instrument_for_buffer(Shader(data), BufferTarget())
    with suppress(Error):
        strip(Shader(data))
    for site in table.sites[:8]:
        _Views().messages(_batch(site, np.ones(site.words + 2, np.uint32), 1))


def formats(data: bytes) -> None:
    """Four bytes of types, 64 of values, then the format. Columns must equal single rows."""
    kinds, values, text = data[:4], data[4:68].ljust(64, b"\1"), data[68:].decode(errors="replace")
    types = tuple(
        ValueType(_SCALARS[each % len(_SCALARS)], each // 64 + 1) for each in kinds if each
    )
    for kind in (site_kinds.PRINTF, site_kinds.FIRMWARE, site_kinds.WATCH):
        site = Site(kind, "", 0, text.replace("\0", ""), types)
        words = np.resize(np.frombuffer(values, np.uint32), 9 * site.words + 2)
        batch = _batch(site, words, 9)
        _Views().messages(batch)
        singly = [
            line for row in range(9) for line in batch.select(slice(row, row + 1)).lines(False)
        ]
        assert b"".join(batch.lines(prefix=False)) == b"".join(singly)


def rings(data: bytes) -> None:
    """Steps of a writer gone wrong. Most slots get a true tag, which no fuzzer would find."""
    descriptor = os.memfd_create("ring")
    os.ftruncate(descriptor, ring.SLOTS_OFFSET + _RING_SLOTS * ring.SLOT_BYTES)
    sites = [
        Site(site_kinds.PRINTF, "", 0, "%u", (ValueType(Scalar.UINT32, n),)) for n in (1, 4, 16)
    ]
    link = ProcessLink(0, KernelBook(KernelNames(), 0), history=LaunchHistory({}, LaunchFilter()))
    attribution = Attribution(link, {}, Options(dispatch_ids=True), lambda: None)
    messages = MessageRing(descriptor, RingTarget(0, 0, _RING_SLOTS), 0, sites, attribution)
    reader = messages.reader
    reader.counters.head = ring.FIRST_POSITION
    for action, place, word in struct.iter_unpack("<BBI", data[: len(data) // 6 * 6]):
        position = (ring.FIRST_POSITION + reader.consumed + place) % (1 << 32)
        if action % 4 == 0:
            slot = np.array([[0, word, *[place] * ring.PAYLOAD_WORDS]], np.uint32)
            slot[:, 0] = tags(slot, position) + (action == 4)
            reader._slots[position % _RING_SLOTS] = slot
        elif action % 4 == 1:
            reader.counters.head = word if action == 1 else position
        else:
            before = reader.consumed
            messages.read(_Views(), writer_gone=action == 3)
            assert 0 <= reader.consumed - before <= _RING_SLOTS
    # Once the writer is gone, reading comes to an end.
    assert not all(messages.read(_Views(), writer_gone=True) for _ in range(2 * _RING_SLOTS + 1))


def filters(data: bytes) -> None:
    for parse in (
        *(parse_box, parse_log_filter, parse_watch, parse_ring_size, parse_findings),
        *(parse_span, parse_check_kinds, parse_replacement, parse_page_size),
    ):
        try:
            parse(data.decode(errors="surrogateescape"))
        except ValueError as error:
            # Python's own messages name no remedy.
            assert (
                "literal" not in str(error)
                and "Exceeds" not in str(error)
                and " in list" not in str(error)
            )


def suppressions(data: bytes) -> None:
    """A mistake gets its line. Whatever is accepted can be matched, and added to."""
    text = data.decode(errors="replace")
    try:
        entries = parse_suppressions(text, "f")
    except Error as error:
        line = int(str(error).split(":")[1])
        assert 1 <= line <= text.count("\n") + 1
        return
    for entry in entries:
        for globs in (entry.kernel, entry.file, entry.code, entry.gap, entry.consequences or ()):
            fits(globs, ["a[i] * b"])
            assert all(fits([literal(each)], [each]) for each in globs)
    added = {"check": "nan", "kernel": "a", "reason": "b"}
    # An array that is written inline cannot be added to.
    with suppress(Error):
        assert len(parse_suppressions(with_entries(text, [added]), "f")) == len(entries) + 1


@cache
def varied_shader() -> bytes:
    from building import compute

    body = """float x = data[i]; ivec2 v = ivec2(i); double d = x; bool b = x > 1; uint a[2];
data[0] = uint(x + v.y + d) + a[1] + uint(b);"""
    return compute(body).read_bytes()


def conditions(data: bytes) -> None:
    """Whatever is accepted as --when goes into a shader."""
    try:
        when = parse_condition(data.decode(errors="surrogateescape"))
    except ValueError:
        return
    inspection = Inspection((Watch("test.comp", 2),), when=when)
    shader = Shader(varied_shader())
    instrument_for_ring(shader, RingTarget(0, 0, 32), Filters(), SiteTable(), inspection)


def replacements(data: bytes) -> None:
    """A file for --replace, as a module and as GLSL, in place of a sound shader.

    glslang is slow to start and is not what is tested, so the compiler here only fails.
    """
    original = Module(varied_shader())
    glsl = GlslFile(Path("/a.comp"), data.decode(errors="replace"), Tool("false", "", ""))
    for contents in (data, glsl):
        with suppress(Error):
            Replacement("a", "a", contents).fitted(original, original.entry_points[0], [])


def modules(data: bytes) -> None:
    """As a trace's saved module, whose id anyone can make fit."""
    Excerpts(lambda _: data).around("", 60, 2)
    with suppress(Error), malformed_as_error():
        list(disassemble(Module(data)))


def _feed(decoder_of: Callable[[Sink], FirmwareDecoder | TextLogDecoder], data: bytes) -> None:
    decoder = decoder_of(Broadcast(_Views(), Ledger(Sink())))
    with suppress(Error):
        decoder.feed(data[: len(data) // 3])
        decoder.feed(data[len(data) // 3 :])
        decoder.finish()


@cache
def _image() -> Image:
    return Image(FIRMWARE / "app.elf")


def frames(data: bytes) -> None:
    """As it is, and then with each part between 0xF5 bytes sealed as a frame."""
    image, sealed = _image(), [(FIRMWARE / "capture.bin").read_bytes()[:64]]
    for part in data.split(b"\xf5"):
        body = part[: len(part) // 4 * 4]
        state = image.seed if body[1:2] != b"\0" else 0
        for (word,) in struct.iter_unpack("<I", body):
            state = wire.mix(state, word)
        sealed.append(body + struct.pack("<H", state & 0xFFFF))
    for stream in (data, b"".join(sealed)):
        _feed(lambda sink: FirmwareDecoder(image, EventSelection(EVERYTHING), sink), stream)


def elf(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file, suppress(Error):
        Path(file.name).write_bytes(data)
        image, capture = Image(Path(file.name)), (FIRMWARE / "capture.bin").read_bytes()
        _feed(lambda sink: FirmwareDecoder(image, EventSelection(EVERYTHING), sink), capture)


def logs(data: bytes) -> None:
    _feed(lambda sink: TextLogDecoder("log", EventSelection(EVERYTHING), sink), data)


@cache
def printing_shader() -> bytes:
    from building import compute

    return compute('debugPrintfEXT("%u %v2f", i, vec2(i)); debugPrintfEXT("x");').read_bytes()


def buffers(data: bytes) -> None:
    for layout in LAYOUTS:
        with suppress(Error):
            dump = Dump(data, {BufferTarget.shader_id: Shader(printing_shader())}, layout)
            for batch in dump.messages():
                _Views().messages(batch)
            list(dump.notices())


def journals(data: bytes) -> None:
    """In an unfinished trace, which has no checksums."""
    with tempfile.TemporaryDirectory() as name, suppress(Error):
        folder = Path(name)
        for each in (*FULL_TRACE.glob("*.arrows"), FULL_TRACE / MODULES):
            (folder / each.name).symlink_to(each)
        (folder / JOURNAL).write_bytes(data)
        Manifest([]).replace_in(folder)
        page([TraceReader(folder)], DEFAULT_SIZE)


def _use_case(contents: Contents) -> None:
    """Does all that `open_case` and `replay` do with a case, but for running it."""
    case = Case(contents, None)
    assert len(case.inputs) == len(variables_of(contents))
    with suppress(Error):
        assert case.outputs.keys() <= case.inputs.keys()
    with suppress(Error), malformed_as_error():
        require_fit(contents)
    spoilt = {piece: ~data for piece, data in contents.after.items()}
    for admits in (None, given(Tolerance(1e-3))):
        differences(contents, spoilt, admits)
    with malformed_as_error():
        differences(contents, spoilt, FittingTolerance(contents))


@cache
def _case_files() -> dict[str, bytes]:
    """With no checksums, which no fuzzer would get past."""
    files = {each.name: each.read_bytes() for each in CASE.iterdir()}
    manifest = msgspec.structs.replace(read_case(CASE).manifest, checksums={})
    return files | {case_files.MANIFEST: msgspec.json.encode(manifest)}


def case_seeds() -> list[bytes]:
    return [bytes([at]) + _case_files()[name] for at, name in enumerate(CASE_FILES)]


def cases(data: bytes) -> None:
    """The first byte chooses the file of a sound case that the rest replaces."""
    replaced = CASE_FILES[sum(data[:1]) % len(CASE_FILES)]
    with tempfile.TemporaryDirectory() as name, suppress(Error):
        for file, contents in (_case_files() | {replaced: data[1:]}).items():
            Path(name, file).write_bytes(contents)
        _use_case(read_case(Path(name)))


def _places_in(tree: dict | list) -> list[tuple[dict | list, str | int]]:
    found = []
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        found += _places_in(tree[key]) if isinstance(tree[key], dict | list) else [(tree, key)]
    return found


@cache
def _manifest_words() -> list[str]:
    kinds = case_manifest.DescriptorType, case_manifest.ViewType
    return ["", "depth", "stencil", *(e for kind in kinds for e in get_args(kind)), *FORMATS]


def manifests(data: bytes) -> None:
    """Changes to a sound manifest's values. Its arrays are made to fit, which no fuzzer would."""
    whole = json.loads(_case_files()[case_files.MANIFEST])
    for image in whole["images"]:
        image["aspect"] = "color"
    places = _places_in(whole)
    for place, value in struct.iter_unpack("<BH", data[: len(data) // 3 * 3]):
        owner, key = places[place % len(places)]
        old = owner[key]
        new = _manifest_words()[value % len(_manifest_words())] if isinstance(old, str) else value
        # A format changes in an image and its views at once.
        for other, other_key in places if key == "format" else [(owner, key)]:
            if (other_key, other[other_key]) == (key, old):
                other[other_key] = bool(value % 2) if isinstance(old, bool) else new
    try:
        manifest = msgspec.json.decode(json.dumps(whole), type=case_manifest.Manifest)
    except msgspec.ValidationError:
        return
    if next(faults(manifest), "") or sum(piece_sizes(manifest).values()) > _MOST_CASE_BYTES:
        return
    before = {piece: np.arange(n).astype(np.uint8) for piece, n in piece_sizes(manifest).items()}
    after = {piece: before[piece] for piece in written_pieces(manifest) if manifest.has_outputs}
    with suppress(Error):
        _use_case(Contents(manifest, _case_files()[case_files.MODULE], before, after))


ALL = {
    each.__name__: each
    for each in (
        *(spirv, formats, rings, filters, conditions, replacements, modules),
        *(frames, elf, logs, buffers, journals, suppressions, cases, manifests),
    )
}
