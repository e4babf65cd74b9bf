"""A connection to the collector from Python: for adapters, which are probes, and inner runs."""

import ctypes
import os
import socket
import struct
from collections.abc import Mapping
from typing import NamedTuple

from gpusonde.wire.control import (
    PROTOCOL_VERSION,
    SOCKET_SEPARATOR,
    SOCKET_VARIABLE,
    Header,
    Hello,
    Message,
    RuntimeId,
)

_CREDENTIALS = struct.Struct("iI4x")
_NO_SOCKET = "gpusonde-none"


class Peer(NamedTuple):
    process: int
    user: int


def peer_of(connected: socket.socket) -> Peer:
    credentials = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return Peer(*_CREDENTIALS.unpack(credentials))


def socket_names(environment: Mapping[str, str]) -> list[str]:
    """Those of the runs that a process with this environment is in, the innermost first."""
    return [name for name in environment.get(SOCKET_VARIABLE, "").split(SOCKET_SEPARATOR) if name]


class Client:
    """Any failure ends it for good, and the program runs on. Its threads must take turns."""

    def __init__(self, name: str, timeout: float | None = None) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._socket.settimeout(timeout)
        try:
            self._socket.connect(f"\0{name}")
            # Once the collector is gone, any user could take its name.
            if peer_of(self._socket).user != os.geteuid():
                self.close()
        except OSError:
            self.close()

    @property
    def is_open(self) -> bool:
        return self._socket.fileno() >= 0

    def send(self, kind: Message, body: bytes) -> None:
        try:
            self._socket.sendall(bytes(Header(kind, len(body))) + body, socket.MSG_NOSIGNAL)
        except OSError:
            self.close()

    def ask(self, kind: Message, body: bytes) -> bytes:
        """Returns the answer once the collector has dealt with it, or nothing on a failure."""
        self.send(kind, body)
        try:
            header = self._socket.recv(ctypes.sizeof(Header), socket.MSG_WAITALL)
            if size := Header.from_buffer_copy(header).size:
                return self._socket.recv(size, socket.MSG_WAITALL)
        except (OSError, ValueError):
            self.close()
        return b""

    def close(self) -> None:
        self._socket.close()


class AdapterConnection(Client):
    """To the innermost collector that takes this process. It is closed if none does."""

    def __init__(self, runtime: RuntimeId) -> None:
        for name in socket_names(os.environ) or [_NO_SOCKET]:
            super().__init__(name)
            if self.ask(Message.HELLO, bytes(Hello(PROTOCOL_VERSION, runtime))):
                break
