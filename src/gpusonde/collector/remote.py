"""The Python API's end of a resident collector."""

import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

from gpusonde.collector.options import Options
from gpusonde.errors import Error
from gpusonde.tuning import ONE_BLAS_THREAD


class RemoteCollector:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._connection, other_end = Pipe()
        with other_end:
            # In a session of its own, Ctrl-C does not reach it. It ends when this process does.
            self._process = subprocess.Popen(
                [sys.executable, "-m", "gpusonde.collector.resident", str(other_end.fileno())],
                pass_fds=[other_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=os.environ | ONE_BLAS_THREAD,
                start_new_session=True,
            )
        self._unanswered = 0
        self.socket_name: str = self._exchange(options)

    def call(self, method: str, *arguments: object) -> Any:
        return self._exchange((method, arguments))

    def _exchange(self, request: object) -> Any:
        try:
            self._connection.send(request)
            self._unanswered += 1
            # Ctrl-C may have left the answer to an earlier request unread.
            while self._unanswered:
                answer = self._connection.recv()
                self._unanswered -= 1
        except (EOFError, OSError) as error:
            raise Error("gpusonde's collector has died; restart this process") from error
        if isinstance(answer, Error):
            raise answer
        return answer

    def close(self) -> None:
        with suppress(Error):
            self.call("quit")
        self._connection.close()
        self._process.wait()
