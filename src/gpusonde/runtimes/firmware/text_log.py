"""Text logs: Renode's `simprint` lines, and IREE's statistics table wherever it stands."""

import codecs
import re
from ctypes import c_int32
from dataclasses import dataclass, field

from gpusonde.errors import Error
from gpusonde.events.coverage import Use
from gpusonde.events.log import log_batch
from gpusonde.events.memory import totals_rows
from gpusonde.events.origins import LOCALITIES, Detail, Device
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.firmware import codes
from gpusonde.runtimes.firmware.renode_output import COLOUR, FRAME_LINE
from gpusonde.text import one_line
from gpusonde.wire import iree
from gpusonde.wire.events import LogType
from gpusonde.wire.firmware import COMPONENT

_LONGEST_LINE = 1 << 20
_DAY_NS = 86_400 * 10**9
_LEVELS = ("ERROR", "WARNING", "INFO", "DEBUG", "NOISY")
_LINE_END = re.compile(r"\r*\n|\r(?=[^\r])")
_ENTRY = re.compile(rf"(?:(\d\d):(\d\d):(\d\d)\.(\d{{1,9}}) )?\[({'|'.join(_LEVELS)})\] ")
_SIMPRINT = re.compile(r'(\S+): simprint: "')
_END = re.compile(r'", (-?\d{1,20}) \(0x[0-9a-fA-F]+\)(?: \((\d+)\))?\s*$')
_CUT_END = re.compile(r'", (?:(0) ?|(-?\d{1,20}) )(?:\(\w*)?$')
_RETURN = re.compile(r"main returned: *")
_HEADING = re.compile(r"\[\[ .*memory statistics")
_ROW = re.compile(
    rf"({'|'.join(LOCALITIES)}): *(\d{{1,18}})B peak / *(\d{{1,18}})B allocated / *(\d{{1,18}})B"
)
# A hello: the marker, site 0, sequence 0, and the low bytes of a version.
_FRAMES = re.compile(rb"[\xf6\xf7]\0\0\0.\0\0\0", re.S)


@dataclass
class _Simprint:
    time_ns: int
    level: int
    core: str
    lines: list[str] = field(default_factory=list)


class TextLogDecoder:
    """Each table is a device. The sink is started at the first line that it knows."""

    def __init__(self, name: str, selection: EventSelection, sink: Sink) -> None:
        self.status: int | None = None
        self.devices = 0
        self.has_ended = False
        self._name, self._selection, self._sink = name, selection, sink
        self._decode = codecs.getincrementaldecoder("utf-8-sig")("replace").decode
        self._rest = ""
        self.is_started = False
        self._time_ns = self._simprints = self._filtered = 0
        self._open: _Simprint | None = None
        self._table: dict[bool, list[int]] | None = None
        self._rows: list[dict[str, object]] = []

    @property
    def lacks_an_exit(self) -> bool:
        return not self.has_ended

    def feed(self, chunk: bytes, is_last: bool = False) -> None:
        if _FRAMES.search(chunk) or FRAME_LINE.search(chunk):
            raise Error(f"{self._name} has a firmware's frames; name its ELF file with --elf")
        text = self._rest + self._decode(chunk, is_last)
        if is_last:
            text += "\n"
        *lines, self._rest = _LINE_END.split(text)
        if len(self._rest) > _LONGEST_LINE:
            raise Error(f"{self._name} is not a text log: a line is over the limit of 1 MiB")
        for line in lines:
            # A log that was copied from a web page has no-break spaces.
            self._line(COLOUR.sub("", line).replace("\xa0", " "))
        if is_last:
            self._close_simprint(None)
            self._close_table()
        if self._rows:
            self._sink.log(log_batch(self._rows))
            self._rows = []

    def finish(self) -> None:
        self.feed(b"", is_last=True)
        if not self.is_started:
            raise Error(
                f"{self._name} has no simprint line of Renode's and no memory statistics of "
                "IREE's; a log must be UTF-8, and a capture of frames needs --elf"
            )
        if self._simprints and not self.has_ended:
            self._sink.notice(codes.LOG_CUT())
        if self._filtered:
            self._sink.notice(codes.LOG_FILTERED(count=self._filtered))

    def _start(self) -> None:
        if not self.is_started:
            self.is_started = True
            self._sink.start()

    def _line(self, line: str) -> None:
        entry = _ENTRY.search(line)
        # A string may run over several lines, and hold anything but another of Renode's entries.
        begins = entry and _SIMPRINT.search(line, entry.end())
        if entry and (begins or entry[1]):
            self._close_simprint(None)
            self._advance_clock(entry)
        if entry and begins:
            self._start()
            self._open = _Simprint(self._time_ns, _LEVELS.index(entry[5]) + 1, begins[1])
            line = line[begins.end() :]
        self._table_line(line)
        if self._open:
            self._open.lines.append(line)
            if end := _END.search(line):
                self._close_simprint(end)

    def _advance_clock(self, entry: re.Match[str]) -> None:
        if entry[1]:
            seconds = int(entry[1]) * 3600 + int(entry[2]) * 60 + int(entry[3])
            time_ns = seconds * 10**9 + int(entry[4].ljust(9, "0"))
            # The log has no dates, so a large step back is midnight.
            self._time_ns = time_ns + max(round((self._time_ns - time_ns) / _DAY_NS), 0) * _DAY_NS

    def _close_simprint(self, end: re.Match[str] | None) -> None:
        simprint, self._open = self._open, None
        if simprint is None:
            return
        *earlier, last = simprint.lines
        number = repeats = None
        if end:
            last, number, repeats = last[: end.start()], int(end[1]), end[2]
        elif cut := _CUT_END.search(last):
            last, number = last[: cut.start()], int(cut[1] or cut[2])
        # Renode indents the later lines of an entry.
        text = "\n".join([*earlier, last]).replace("\n    ", "\n").rstrip("\n")
        self.has_ended = False
        if number is not None and _RETURN.fullmatch(text):
            status = c_int32(number).value
            self.status, self.has_ended = self.status or status, True
            if status:
                self._sink.notice(codes.MAIN_FAILED(status=status))
        if number is not None and (number or text.rstrip(" ").endswith((":", "="))):
            if not text.endswith((" ", "=")):
                text += " "
            text += str(number)
        if repeats:
            text += f" ({repeats} times)"
        self._add_row(simprint, text)

    def _add_row(self, simprint: _Simprint, text: str) -> None:
        self._simprints += 1
        log_type = (LogType.ERROR if simprint.level <= 2 else LogType.DEVICE).value
        if simprint.level > self._selection.log.level(COMPONENT, log_type):
            self._filtered += 1
            return
        self._rows.append(
            {"time_ns": simprint.time_ns, "process": 0, "thread": 0, "component": COMPONENT}
            | {"type": log_type, "level": simprint.level, "event": "simprint"}
            | {"text": one_line(text), "label": one_line(simprint.core)}
        )

    def _table_line(self, line: str) -> None:
        if _HEADING.search(line):
            self._close_table()
            self._table = {}
        if row := _ROW.search(line):
            is_local = bool(LOCALITIES.index(row[1]))
            if is_local in (self._table or {}):
                self._close_table()
            self._table = (self._table or {}) | {is_local: [*map(int, row.groups()[1:])]}
            if is_local:
                self._close_table()

    def _close_table(self) -> None:
        table, self._table = self._table, None
        if table is None:
            return
        self._start()
        if len(table) < len(LOCALITIES):
            self._sink.notice(codes.TABLE_LACKS_ROW())
        if table and self._selection.memory:
            device = Device(self.devices, 0, iree.COMPONENT, self._name, detail=Detail.TOTALS)
            self.devices += 1
            self._sink.coverage(Use(iree.COMPONENT, 0))
            self._sink.device(device)
            self._sink.memory(totals_rows(self._time_ns, device, table))
