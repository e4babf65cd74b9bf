"""A connection to the collector for adapters, which are probes written in Python."""

import ctypes
import os
import socket
import struct
from typing import NamedTuple

from gpusonde.wire.control import (
    PROTOCOL_VERSION,
    SOCKET_VARIABLE,
    Header,
    Hello,
    Message,
    RuntimeId,
)

_CREDENTIALS = struct.Struct("iII")


class Peer(NamedTuple):
    process: int
    user: int
    group: int


def peer_of(connected: socket.socket) -> Peer:
    credentials = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return Peer(*_CREDENTIALS.unpack(credentials))


class AdapterConnection:
    """Any failure ends it for good, and the program runs on. Its threads must take turns."""

    def __init__(self, runtime: RuntimeId) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self._socket.connect("\0" + os.environ[SOCKET_VARIABLE])
            # Once the collector is gone, any user could take its name.
            if peer_of(self._socket).user != os.geteuid():
                self.close()
        except (KeyError, OSError):
            self.close()
        self.ask(Message.HELLO, bytes(Hello(PROTOCOL_VERSION, runtime)))

    @property
    def is_open(self) -> bool:
        return self._socket.fileno() >= 0

    def send(self, kind: Message, body: bytes) -> None:
        try:
            self._socket.sendall(bytes(Header(kind, len(body))) + body, socket.MSG_NOSIGNAL)
        except OSError:
            self.close()

    def ask(self, kind: Message, body: bytes) -> None:
        """Returns once the collector has dealt with it."""
        self.send(kind, body)
        try:
            header = self._socket.recv(ctypes.sizeof(Header), socket.MSG_WAITALL)
            if size := Header.from_buffer_copy(header).size:
                self._socket.recv(size, socket.MSG_WAITALL)
        except (OSError, ValueError):
            self.close()

    def close(self) -> None:
        self._socket.close()
