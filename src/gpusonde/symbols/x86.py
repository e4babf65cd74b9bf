"""Just enough of x86-64 code to tell what a call calls, and which address it passes."""

import re
from collections.abc import Callable
from functools import cached_property

RDI, R8 = 7, 8

_REX_R, _REX_B = 4, 1
_SHORTEST_LOAD = 5
# A lea or a load relative to rip; moves of a constant; a move between registers.
_RELATIVE = re.compile(
    rb"(?=([\x48\x4c])[\x8d\x8b]([\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(....))", re.S
)
_CONSTANT = re.compile(rb"(?=([\x48\x49])\xc7([\xc0-\xc7])(....))", re.S)
_SHORT_CONSTANT = re.compile(rb"(?=(.)([\xb8-\xbf])(....))", re.S)
_MOVE = re.compile(rb"(?=([\x48\x49\x4c\x4d])\x89([\xc0-\xff]))")
_CONDITIONAL_MOVE = re.compile(rb"(?=([\x48\x49\x4c\x4d])\x0f[\x40-\x4f]([\xc0-\xff]))")
_JUMP = re.compile(rb"(?=[\xeb\x72-\x7f](.)|(?:\xe9|\x0f[\x82-\x8f])(....))", re.S)
_NEAR_CALL = re.compile(rb"\xe8...[\xff\x00]", re.S)
_JUMP_THROUGH_SLOT = re.compile(rb"\xff\x25(....)", re.S)


class Call:
    """One call in a function's code, which ends `end` bytes into it."""

    def __init__(self, function: bytes, start: int, end: int) -> None:
        self._function = function
        self._code = function[:end]
        self._start = start

    def slot(self, read: Callable[[int, int], bytes]) -> int | None:
        """Where the dynamic linker puts the callee's address."""
        target = self._start + len(self._code) + _signed(self._code[-4:])
        if self._code[-6:-4] == b"\xff\x15":
            return target
        jump = _JUMP_THROUGH_SLOT.search(read(target, 16))
        return target + jump.end() + _signed(jump[1]) if jump else None

    def argument(self, register: int, is_wanted: Callable[[int], object]) -> int | None:
        """The wanted address that was last put in the register, directly or through another."""
        everywhere = [each for each in self._loads if is_wanted(each[2])]
        loads = [each for each in everywhere if each[0] < len(self._code)]
        sources = [(place + 1, register) for place, into, _ in loads if into == register]
        sources += [
            (move.start(), _middle_register(move))
            for move in _MOVE.finditer(self._code)
            if _last_register(move) == register
        ]
        place, source = max(sources, default=(-1, register))
        found = [(at, value) for at, into, value in loads if into == source and at < place]
        if not found or place < self._after_previous_call():
            return None
        # The compiler may have merged the calls of two branches into this one.
        loaded, value = found[-1]
        rivals = (at for at, into, each in everywhere if into == source and each != value)
        if any(self._leads_past(rival, loaded) for rival in rivals) or any(
            _middle_register(each) == source and _last_register(each) in (i for _, i, _ in loads)
            for each in _CONDITIONAL_MOVE.finditer(self._code, loaded)
        ):
            return None
        return value

    def _leads_past(self, origin: int, load: int) -> bool:
        """Whether a jump after `origin`, before any other call, lands between `load` and ours."""
        call = _NEAR_CALL.search(self._function, origin + _SHORTEST_LOAD)
        end = call.start() if call else len(self._function)
        return any(
            load < each.end(each.lastindex or 0) + _signed(each[1] or each[2]) < len(self._code)
            for each in _JUMP.finditer(self._function, origin + _SHORTEST_LOAD, end)
        )

    @cached_property
    def _loads(self) -> list[tuple[int, int, int]]:
        """Place, register and value. Bytes inside other instructions match too, with odd values."""
        loads = [
            (each.start(), _middle_register(each), self._start + each.end(3) + _signed(each[3]))
            for each in _RELATIVE.finditer(self._function)
        ]
        loads += [
            (each.start(), _last_register(each), _signed(each[3]))
            for each in _CONSTANT.finditer(self._function)
        ]
        loads += [
            (each.start(2), each[2][0] & 7 | 8 * (each[1] == b"\x41"), _signed(each[3]))
            for each in _SHORT_CONSTANT.finditer(self._function)
        ]
        return sorted(loads)

    def _after_previous_call(self) -> int:
        # A call uses the argument registers up.
        return max((each.end() for each in _NEAR_CALL.finditer(self._code[:-5])), default=0)


def _middle_register(instruction: re.Match[bytes]) -> int:
    return instruction[2][0] >> 3 & 7 | 8 * bool(instruction[1][0] & _REX_R)


def _last_register(instruction: re.Match[bytes]) -> int:
    return instruction[2][0] & 7 | 8 * bool(instruction[1][0] & _REX_B)


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
