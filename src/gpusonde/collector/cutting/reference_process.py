"""The collector's end of replay/reference.py."""

import os
import subprocess
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from gpusonde.cases.contents import Contents
from gpusonde.errors import Error
from gpusonde.replay.reference import Judgement, Question
from gpusonde.tuning import ONE_BLAS_THREAD, own_python

_MOST_SECONDS = 120


class ReferenceProcess:
    """It is started again whenever it is needed after an end."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> Connection:
        """Raises Error if there is no such device."""
        if self._running:
            return self._running[1]
        connection, other_end = Pipe()
        with other_end:
            process = subprocess.Popen(
                [*own_python("gpusonde.replay.reference"), str(other_end.fileno())],
                stdin=subprocess.DEVNULL,
                # Stdout is the program's, and then the answer's.
                stdout=2,
                pass_fds=[other_end.fileno()],
                env=os.environ | ONE_BLAS_THREAD,
                # So that the Ctrl-C which ends the program leaves the last launches to be judged.
                start_new_session=True,
            )
        self._running = process, connection
        failure = Error("the reference's driver crashed or hung while it was loaded")
        with suppress(EOFError, OSError):
            connection.send(self._question)
            failure = connection.recv() if connection.poll(_MOST_SECONDS) else failure
        if failure:
            self.stop()
            raise failure
        return connection

    def judge(self, contents: Contents) -> Judgement:
        try:
            connection = self.start()
            connection.send(contents)
            if connection.poll(_MOST_SECONDS):
                judgement: Judgement = connection.recv()
                return judgement
            gap = f"the reference took over {_MOST_SECONDS} s"
        except (EOFError, OSError):
            gap = "the reference's driver crashed"
        except MemoryError:
            gap = "there is not enough memory to hand it to the reference"
        except Error as error:
            gap = str(error)
        self.stop()
        return Judgement(gap=gap)

    def stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            process.kill()
            process.wait()
