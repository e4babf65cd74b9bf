"""Which checks a run has put on which devices, and whether they can be trusted there."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from gpusonde.collector.control import Request
from gpusonde.collector.proofs.memory import key_of, recall
from gpusonde.collector.proofs.target import (
    Surroundings,
    Target,
    reported_identity,
    surroundings_of,
)
from gpusonde.events import codes
from gpusonde.events.coverage import Proof, ProofOutcome
from gpusonde.events.sink import Sink
from gpusonde.wire import control

# For one target, among all of a process's captures. Each test of a suite must not wait anew.
_MOST_FAILURES = 2


class ProofBook:
    """Sessions' threads tell it what they learn, and the loop calls `account`."""

    def __init__(self, first_sharing: int) -> None:
        self._first_sharing = first_sharing
        # By process, and then by instance or device.
        self._surroundings: defaultdict[int, dict[int, Surroundings]] = defaultdict(dict)
        self._devices: defaultdict[int, dict[int, Target]] = defaultdict(dict)
        self._at_work: set[tuple[int, str, str]] = set()  # a process, a target's key and a check
        # These are by a target's key. Results are kept here too, since the home may be read-only.
        self._targets: dict[str, Target] = {}
        self._results: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        self._failures: Counter[str] = Counter()
        self._obstacles: dict[str, str] = {}

    def note_environment(self, process: int, request: Request) -> None:
        key, text = request.read(control.InstanceKey)
        entries = (each.partition("=") for each in os.fsdecode(text).split("\0"))
        environment = {name: value for name, _, value in entries if name}
        self._surroundings[process][key.instance] = surroundings_of(process, environment)

    def note_identity(self, process: int, request: Request) -> None:
        report, names = request.read(control.DeviceIdentity)
        around = self._surroundings[process].get(report.instance) or Surroundings(dict(os.environ))
        target = Target(reported_identity(report, names), around, self._first_sharing)
        self._devices[process][report.device] = target

    def note_checks(self, process: int, device: int, checks: Collection[str]) -> None:
        """They have something to test in a shader of that device."""
        if checks:
            target = self._devices[process][device]
            key = key_of(target)
            self._targets[key] = target
            self._at_work.update([(process, key, check) for check in checks])

    def note_departure(self, process: int) -> None:
        self._surroundings.pop(process, None)
        self._devices.pop(process, None)

    def account(
        self, launchers: Collection[int], sink: Sink, is_stopped: Callable[[], bool]
    ) -> None:
        """Proves what is not yet known, and tells the sink what came of each check.

        `launchers` are the processes that launched anything. A finding is no proof, since
        it may be suppressed, and a driver that shows a loaded NaN may still drop one that is made.
        """
        checks_by_key: defaultdict[str, set[str]] = defaultdict(set)
        for process, key, check in sorted(self._at_work.copy()):
            if process in launchers:
                checks_by_key[key].add(check)
        for key, checks in checks_by_key.items():
            self._learn(key, checks, is_stopped)
            self._tell(key, checks, sink)

    def _learn(self, key: str, checks: set[str], is_stopped: Callable[[], bool]) -> None:
        target, results = self._targets[key], self._results[key]
        if checks - results.keys():
            results |= recall(target)
        if (unknown := checks - results.keys()) and self._failures[key] < _MOST_FAILURES:
            # A later run has no need of it.
            from gpusonde.collector.proofs.proving import prove

            answer = prove(target, sorted(unknown), is_stopped)
            results |= answer.results
            if answer.obstacle:
                self._obstacles[key] = answer.obstacle
                self._failures[key] += 1

    def _tell(self, key: str, checks: set[str], sink: Sink) -> None:
        identity, results = self._targets[key].identity, self._results[key]
        device, driver = identity.name, identity.driver_text
        by_outcome: defaultdict[ProofOutcome, list[str]] = defaultdict(list)
        for check in sorted(checks):
            if check in results:
                outcome = ProofOutcome.FOUND if results[check] else ProofOutcome.MISSED
            else:
                outcome = ProofOutcome.NOT_RUN
            by_outcome[outcome].append(check)
            sink.coverage(Proof(check, device, driver, outcome))
        if missed := by_outcome[ProofOutcome.MISSED]:
            sink.notice(codes.PLANTED_BUG_MISSED(checks=missed, device=device, driver=driver))
        if unproved := by_outcome[ProofOutcome.NOT_RUN]:
            obstacle = self._obstacles[key]
            sink.notice(codes.DRIVER_UNPROVED(checks=unproved, device=device, obstacle=obstacle))
