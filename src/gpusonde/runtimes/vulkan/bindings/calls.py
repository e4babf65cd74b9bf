"""Passes each forwarded call to the method of its name."""

import ctypes
import struct
from collections.abc import Callable, Sequence

from gpusonde.wire.events import BYTES_FIELD
from gpusonde.wire.vulkan_calls import CALL_FIELDS, CALLS, CallsHead, ForwardedCall

_CALL = struct.Struct(f"=II{CALL_FIELDS}Q")
_FIRST_FIELD = 2


def device_of(message: bytes) -> int:
    return int(CallsHead.from_buffer_copy(message).device)


class CallReplayer:
    def __init__(self, parts: Sequence[object], otherwise: Callable[..., None]) -> None:
        """A call goes to the first of the parts that has its method."""
        # For each kind of call: its method, where its fields end, and whether it has data.
        self._methods = [
            (
                next((getattr(part, name) for part in parts if hasattr(part, name)), otherwise),
                _FIRST_FIELD + len(fields.removesuffix(BYTES_FIELD).split()),
                fields.endswith(BYTES_FIELD),
            )
            for name, fields in CALLS.items()
        ]

    def replay(self, message: bytes) -> None:
        first = ctypes.sizeof(CallsHead)
        start = first + CallsHead.from_buffer_copy(message).count * ctypes.sizeof(ForwardedCall)
        methods = self._methods
        for call in _CALL.iter_unpack(message[first:start]):
            method, end, has_data = methods[call[0]]
            if has_data:
                method(*call[_FIRST_FIELD:end], message[start : start + call[1]])
                start += call[1]
            else:
                method(*call[_FIRST_FIELD:end])
