"""The collector of `gpusonde.capture`, which writes one trace after another.

It runs in a process of its own: a driver call that holds the GIL would deadlock a thread.
"""

import os
import threading

from gpusonde.collector.closing import closing_notices
from gpusonde.collector.control import Server
from gpusonde.collector.loop import Collector
from gpusonde.collector.observing import Observation, TraceRequest
from gpusonde.collector.remote.window import Window
from gpusonde.events import codes
from gpusonde.events.accounting import Ledger
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.request.options import Options

_SETTLE_POLL_SECONDS = 0.001


class Resident:
    """The client calls its public methods through `RemoteCollector`."""

    def __init__(self, options: Options) -> None:
        self._window = Window()
        # The ledger is outside the window: a failure is explained by all that the process holds.
        sink = Broadcast(self._window, Ledger(self._window))
        self._server = Server()
        self.collector = Collector(options, sink, os.environ)
        self.collector.program = os.getppid()
        self.collector.is_recording = False
        self.client_gone = threading.Event()
        self._observation: Observation | None = None
        self._is_serving = False

    def socket_name(self) -> str:
        return self._server.name

    def has_probes(self) -> bool:
        return bool(self.collector.tally.probes)

    def claim(self, own: bool, others: bool) -> None:
        """Says which new processes to keep from an outer run while no capture is open."""
        program = self.collector.program
        self.collector.is_needed_later = lambda process: own if process == program else others

    def begin(
        self, trace: TraceRequest, environment: dict[str, str], late_starts: list[str]
    ) -> None:
        """`late_starts` says of which runtimes this process's use cannot be seen, and why."""
        collector = self.collector
        plan = collector.options.plan(collector.environment, is_capture=True)
        observation = Observation(plan, trace, Sink(), collector.options.inspection.suppressions)
        self._catch_up()
        collector.environment = environment
        collector.start_again()
        self._observation, collector.is_recording = observation, True
        observation.start()
        self._window.open(observation, collector.context.next_serial)
        for notice in self._window.lasting_notices():
            collector.sink.notice(notice)
        for reason in late_starts:
            collector.sink.notice(codes.STARTED_BEFORE_CAPTURE(reason=reason))
        # Until now a probe that connects is kept waiting, so none of its events is missed.
        if not self._is_serving:
            self._is_serving = True
            collector.start(self._server)

    def update(self) -> list[Notice]:
        """Brings the open trace up to now, for a reader that cannot wait for its end.

        Returns the findings and notes so far. The trace gets them only at its end.
        """
        if not self._observation:
            return []
        self._catch_up()
        self.collector.count_workgroups()
        notices = list(closing_notices(self.collector))
        self._observation.flush()
        return [e for e in notices if e.weight is Weight.FINDING or e.code in codes.NOTES]

    def end(self) -> str:
        """Returns why the trace lacks something, or nothing if it was all written."""
        observation, self._observation = self._observation, None
        if observation is None:
            return ""
        collector = self.collector
        collector.is_recording = False
        self._catch_up()
        if collector.outer_runs.has_device_of(collector.program):
            collector.sink.notice(codes.PROCESS_OF_OUTER_RUN(process=collector.program))
        collector.account(self.client_gone.is_set)
        self._window.shut()
        return observation.finish(None).trace_failure

    def quit(self) -> None:
        """The end of the connection would not say so while a forked child still has it."""
        self.client_gone.set()

    def interrupt(self) -> None:
        if self._observation:
            self._observation.notice(codes.TRACE_ABANDONED())
            self.end()

    def _catch_up(self) -> None:
        collector = self.collector
        collector.run_until(
            lambda: all(each.connection.is_settled for each in collector.sessions),
            _SETTLE_POLL_SECONDS,
        )
        collector.settle_departures()
        collector.rings.flush()
