"""The collecting loop. It alone reads rings and calls the sink; other threads post work to it."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from queue import Empty

from gpusonde.collector.closing import closing_notices
from gpusonde.collector.control import Connection, Request, Server
from gpusonde.collector.departures import has_ended
from gpusonde.collector.followed import followed_workgroups
from gpusonde.collector.nesting import FROM_INNER_RUNS
from gpusonde.collector.session import Session
from gpusonde.collector.state import CollectorState
from gpusonde.events import codes
from gpusonde.events.sink import Sink
from gpusonde.request.options import Options
from gpusonde.wire.control import Message, OuterRunState, ProcessKey

# Longer than the loop ever sleeps, and well inside the time after which a probe gives up.
_PULSE_SECONDS = 0.7
_DEPARTURE_SECONDS = 0.5


class Collector(CollectorState):
    def __init__(self, options: Options, sink: Sink, environment: Mapping[str, str]) -> None:
        super().__init__(options, sink, environment)
        # Between captures nothing is recorded, and only some processes are worth taking.
        self.is_recording = True
        self.is_needed_later: Callable[[int], bool] = lambda _process: False
        self.sessions: set[Session] = set()
        # Their connections have ended. A program that closes our socket still writes to rings.
        self._departing: list[Session] = []
        self._turn = 0
        self._looked_at = time.monotonic()

    def start(self, server: Server) -> None:
        server.start(self._serve, self._refused)
        threading.Thread(target=self._pulse, daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        with closing(connection):
            if connection.first_kind() in FROM_INNER_RUNS:
                for request in connection.requests():
                    connection.reply(self._answer_inner_run(request))
            elif self._takes(connection.process):
                session = Session(self, connection)
                self.post(partial(self.sessions.add, session))
                try:
                    session.serve()
                finally:
                    self.post(partial(self._close_session, session))

    def _takes(self, process: int) -> bool:
        is_needed = self.is_recording or self.is_needed_later(process)
        return is_needed or not self.outer_runs.is_any_recording()

    def _answer_inner_run(self, request: Request) -> bytes:
        process = request.read(ProcessKey)[0].process
        if request.kind is Message.PROCESS_TAKEN:
            self.notify(codes.PROCESS_OF_INNER_RUN(process=process))
            return b""
        has_device = any(e.process == process and e.has_device for e in list(self.sessions))
        return bytes(OuterRunState(self.is_recording, has_device))

    def _pulse(self) -> None:
        """Tells probes to go on waiting while the loop is held up, as by a pager on stdout."""
        turn = -1
        while True:
            time.sleep(_PULSE_SECONDS)
            if turn == self._turn:
                self.rings.pulse()
            turn = self._turn

    def _refused(self, connection: Connection) -> None:
        self.notify(codes.PROCESS_OF_OTHER_USER(user=connection.user))

    def run_until(self, finished: Callable[[], bool], longest_wait: float = 1.0) -> None:
        wait = 0.0
        while True:
            with suppress(Empty):
                self._tasks.get(timeout=min(wait, longest_wait))()
            self._run_tasks()
            if finished() and self._tasks.empty():
                return
            wait = self.rings.read_due()
            if time.monotonic() - self._looked_at > _DEPARTURE_SECONDS:
                self._looked_at = time.monotonic()
                self.settle_departures()
                for session in list(self.sessions):
                    session.tick()
                self.sink.tick(self.tally.last_launch)
            self._turn += 1

    def _run_tasks(self) -> None:
        while not self._tasks.empty():
            self._tasks.get()()

    def _close_session(self, session: Session) -> None:
        self.sessions.discard(session)
        self._departing.append(session)

    def settle_departures(self) -> None:
        """Takes the last of each process that has ended."""
        ended = [each for each in self._departing if has_ended(each.process)]
        if ended:
            # Devices are numbered as they are read, so read the older rings first.
            self.rings.flush()
        for session in ended:
            self._departing.remove(session)
            session.end(is_running=False)

    def finish(self) -> None:
        """Takes the last of every process, whether or not it has ended."""
        self._run_tasks()
        self.rings.flush()
        for session in [*self._departing, *self.sessions]:
            session.end(is_running=not has_ended(session.process))
        self._departing, self.sessions = [], set()

    def start_again(self) -> None:
        """What came before belongs to another capture, or to none."""
        self.tally.start_again()
        self.sink.start_again()
        self.rings.renew_traps()
        for session in [*self._departing, *self.sessions]:
            session.start_again()

    def count_workgroups(self) -> None:
        """Tells how many the checks have followed, since `start_again`."""
        for entry in followed_workgroups(self.tally, self.context.sites.sites):
            self.sink.coverage(entry)

    def account(self, is_stopped: Callable[[], bool] = lambda: False) -> None:
        """Tells of all that did not arrive or did not finish, since `start_again`.

        It may have a driver proved, which takes a moment, unless `is_stopped` says to give up.
        """
        for session in [*self._departing, *self.sessions]:
            session.report_gaps()
            if session.process != self.program:
                session.report_if_midway()
        self.count_workgroups()
        for notice in closing_notices(self):
            self.sink.notice(notice)
        if self.options.proves_drivers:
            self.proofs.account(self.sink.launching_processes, self.sink, is_stopped)
