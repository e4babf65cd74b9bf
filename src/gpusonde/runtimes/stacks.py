"""Numbers one process's call stacks."""

from array import array
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np

from gpusonde.events.origins import Address, Place, Stack
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.records import Group

# The files of frames that CPython adds: where C enters it, and under a constructor.
_SHIM_FILES = ("<shim>", "__init__")


def _split(raw: bytes) -> tuple[list[int], tuple[Place, ...]]:
    """The return addresses, and the Python frames that follow a zero."""
    returns = list(takewhile(bool, array("Q", raw[: len(raw) // 8 * 8])))
    texts = raw[8 * (len(returns) + 1) :].decode(errors="replace").split("\0")
    frames = zip(texts[0::3], texts[1::3], texts[2::3], strict=False)
    return returns, tuple(
        (function, file, int(line) if line.isdecimal() else 0)
        for line, function, file in frames
        if file not in _SHIM_FILES
    )


class Stacks:
    def __init__(self, context: RunContext, plumbing: tuple[str, ...]) -> None:
        """A stack begins after the frames in libraries whose names start with any `plumbing`."""
        self._numbers = context.stack_numbers
        self._plumbing = plumbing
        self.addresses: dict[int, tuple[Address, ...]] = {}
        self._code: dict[range, tuple[str, int]] = {}
        self._seen: dict[bytes, int] = {b"": 0}

    def add_libraries(self, group: Group) -> None:
        paths, choice = group.trailing()
        columns = (group["start"].tolist(), group["end"].tolist(), group["bias"].tolist(), choice)
        for start, end, bias, path in zip(*columns, strict=True):
            # Moved to the end, where it wins over a library that was unloaded from there.
            self._code.pop(range(start, end), None)
            self._code[range(start, end)] = (paths[path].decode(errors="surrogateescape"), bias)
        self._seen = {b"": 0}

    def numbers(self, group: Group, sink: Sink) -> Array:
        """Each event's stack number, for events that carry a whole call stack."""
        distinct, choice = group.trailing()
        return np.array([self.number(each, sink) for each in distinct], np.uint32)[choice]

    def callers(self, group: Group, sink: Sink) -> Array:
        """Each event's stack number, for events that carry one return address. 0 if unknown."""
        distinct, choice = np.unique(group["caller"], return_inverse=True)
        numbers = [self.number(each.tobytes(), sink) if each else 0 for each in distinct]
        return np.array(numbers, np.uint32)[choice]

    def number(self, raw: bytes, sink: Sink) -> int:
        if raw not in self._seen:
            returns, python = _split(raw)
            # A return address lies just past its call, perhaps on the next line.
            found = (self._locate(address - 1) for address in returns)
            addresses = tuple(dropwhile(self._is_plumbing, found))
            key = addresses, python
            if addresses and key not in self._numbers:
                self._numbers[key] = len(self._numbers) + 1
                sink.stack(Stack(self._numbers[key], addresses, python))
            self._seen[raw] = self._numbers.get(key, 0)
            self.addresses[self._seen[raw]] = addresses
        return self._seen[raw]

    def _is_plumbing(self, address: Address) -> bool:
        return Path(address.library).name.startswith(self._plumbing)

    def _locate(self, address: int) -> Address:
        for span, (path, bias) in reversed(self._code.items()):
            if address in span:
                return Address(path, address - bias)
        return Address("", address)
