"""The control socket: who may connect, and how messages are framed."""

import ctypes
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from gpusonde.descriptors import OUT_OF_DESCRIPTORS
from gpusonde.errors import Error
from gpusonde.runtimes.connection import peer_of
from gpusonde.wire.control import Header, Message

_Structure = TypeVar("_Structure", bound=ctypes.Structure)


class Request(NamedTuple):
    kind: Message
    body: bytes
    descriptors: list[int]

    @property
    def descriptor(self) -> int:
        if not self.descriptors:
            raise Error(OUT_OF_DESCRIPTORS)
        return self.descriptors[0]

    def read(self, structure: type[_Structure]) -> tuple[_Structure, bytes]:
        """The structure that starts the body, and the bytes after it."""
        return structure.from_buffer_copy(self.body), self.body[ctypes.sizeof(structure) :]


class Connection:
    """One process's probe."""

    def __init__(self, peer: socket.socket) -> None:
        self._socket = peer
        self.process, self.user = peer_of(peer)
        self._is_busy = False

    @property
    def is_settled(self) -> bool:
        """Whether all that the process has sent so far has been dealt with."""
        with suppress(OSError, ValueError):
            # Unlike select, it takes a descriptor above 1023.
            waiting = select.poll()
            waiting.register(self._socket, select.POLLIN)
            return not waiting.poll(0) and not self._is_busy
        return False

    def first_kind(self) -> int | None:
        """That of the first request, which stays unread. None if the process sends none."""
        with suppress(OSError, ValueError):
            data = self._socket.recv(ctypes.sizeof(Header), socket.MSG_PEEK | socket.MSG_WAITALL)
            return int(Header.from_buffer_copy(data).kind)
        return None

    def requests(self) -> Iterator[Request]:
        """Ends when the process does, even in the middle of a message."""
        with suppress(ConnectionError, EOFError):
            while self._socket.recv(1, socket.MSG_PEEK):
                self._is_busy = True
                data, descriptors = self._receive(ctypes.sizeof(Header))
                header = Header.from_buffer_copy(data)
                yield Request(Message(header.kind), self._receive(header.size)[0], descriptors)
                self._is_busy = False

    def _receive(self, size: int) -> tuple[bytes, list[int]]:
        data, descriptors = bytearray(), []
        while len(data) < size:
            part, received, _, _ = socket.recv_fds(self._socket, min(size - len(data), 1 << 20), 1)
            if not part:
                raise EOFError
            data += part
            descriptors += received
        return bytes(data), descriptors

    def reply(self, body: bytes = b"") -> None:
        # A process that has gone needs no answer, and `requests` will end for it.
        with suppress(OSError):
            self._socket.sendall(bytes(Header(Message.REPLY, len(body))) + body)

    def close(self) -> None:
        self._socket.close()


_Handler = Callable[[Connection], None]


class Server:
    """Probes may connect as soon as it exists. They wait for an answer until it is started."""

    def __init__(self) -> None:
        self.name = f"gpusonde-{os.urandom(12).hex()}"
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._listener.bind(f"\0{self.name}")
        self._listener.listen(socket.SOMAXCONN)

    def start(self, serve: _Handler, refused: _Handler) -> None:
        """Calls `serve` on a thread of its own for each connection from this user."""
        threading.Thread(target=self._accept, args=[serve, refused], daemon=True).start()

    def _accept(self, serve: _Handler, refused: _Handler) -> None:
        with self._listener, suppress(OSError):
            while True:
                connection = Connection(self._listener.accept()[0])
                # An abstract socket has no file permissions, so this check is all that guards it.
                if connection.user == os.geteuid():
                    threading.Thread(target=serve, args=[connection], daemon=True).start()
                else:
                    refused(connection)
                    connection.close()
