"""Runs a program, and replays its launches on a reference device as they come."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gpusonde.cases.contents import Contents
from gpusonde.cases.folder import require_usable
from gpusonde.cases.manifest import Device
from gpusonde.cases.writing import write_case
from gpusonde.collector.cutting.reference_process import ReferenceProcess
from gpusonde.collector.cutting.runs import Ended, Job, run_job
from gpusonde.collector.run import Wish
from gpusonde.errors import Error
from gpusonde.events.cuts import CutLaunch, CutRequest, Picking
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.replay.comparing import Difference
from gpusonde.replay.reference import Judgement, Question

# Of the cases that wait for the reference. Beyond it the program waits too.
_MOST_WAITING_BYTES = 256 << 20


@dataclass
class Launches:
    """Some launches of one kernel."""

    kernel: str
    first: int
    count: int = 0
    differences: list[Difference] = field(default_factory=list)  # of the first
    reason: str = ""  # why they were not judged

    def __str__(self) -> str:
        others = f" and {self.count - 1:,} more" if self.count > 1 else ""
        return f"{self.kernel or 'a kernel'}, launch {self.first}{others}"


@dataclass
class Verified:
    ended: Ended = field(default_factory=Ended)
    identical: int = 0
    near: int = 0
    kernels: set[str] = field(default_factory=set)  # that were judged
    busy_kernels: set[str] = field(default_factory=set)  # with a launch that was not empty
    different: dict[str, Launches] = field(default_factory=dict)
    gaps: dict[tuple[str, str], Launches] = field(default_factory=dict)
    other_gaps: list[str] = field(default_factory=list)
    devices: dict[tuple[Device, Device], None] = field(
        default_factory=dict
    )  # each with its reference
    case: Contents | None = None  # of the first launch that differs
    folder: Path | None = None  # where that has been kept
    case_failure: str = ""

    @property
    def state(self) -> Literal["same", "different", "incomplete"]:
        if self.different:
            return "different"
        return "incomplete" if self.gaps or self.other_gaps else "same"

    @property
    def judged(self) -> int:
        return self.identical + self.near + sum(each.count for each in self.different.values())

    @property
    def different_in_order(self) -> list[Launches]:
        return sorted(self.different.values(), key=lambda each: each.first)

    @property
    def gap_texts(self) -> list[str]:
        own = sorted(self.gaps.values(), key=lambda each: each.first)
        return [*(f"{each}: {each.reason}" for each in own), *self.other_gaps]

    def keep_case(self, folder: Path) -> None:
        try:
            if self.case:
                write_case(self.case, folder)
                self.folder = folder
        except Error as error:
            self.case_failure = str(error)


class _Verifier(Sink):
    """A thread of its own waits for the reference, so that the program runs on meanwhile."""

    def __init__(self, reference: ReferenceProcess) -> None:
        self.verified = Verified()
        self._reference = reference
        self._waiting: deque[CutLaunch] = deque()
        self._waiting_bytes = 0
        self._may_keep_process = True
        self._changed = threading.Condition()

    def start(self) -> None:
        threading.Thread(target=self._judge_all, daemon=True).start()

    def cut(self, launch: CutLaunch) -> None:
        if launch.is_running:
            return
        with self._changed:
            self._changed.wait_for(lambda: self._waiting_bytes < _MOST_WAITING_BYTES)
            self._waiting.append(launch)
            self._waiting_bytes += _size_of(launch)
            self._changed.notify_all()

    def allow_helpers(self, is_allowed: bool) -> None:
        if not is_allowed:
            self.close()

    def close(self) -> None:
        with self._changed:
            self._may_keep_process = False
            self._changed.wait_for(lambda: not self._waiting)
            self._reference.stop()

    def _judge_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                launch = self._waiting[0]
            judgement = self._judge(launch)
            with self._changed:
                self._waiting_bytes -= _size_of(launch)
                self._note(self._waiting.popleft(), judgement)
                if not (self._waiting or self._may_keep_process):
                    self._reference.stop()
                self._changed.notify_all()

    def _judge(self, launch: CutLaunch) -> Judgement:
        if launch.contents is None:
            return Judgement(gap=launch.obstacle)
        if not launch.contents.manifest.has_outputs:
            return Judgement(gap="it never ended in the program")
        return self._reference.judge(launch.contents)

    def _note(self, launch: CutLaunch, judgement: Judgement) -> None:
        verified, contents = self.verified, launch.contents
        own = Launches(launch.kernel, launch.launch, 0, judgement.differences, judgement.gap)
        if contents and judgement.reference:
            recorded = contents.manifest.device
            size = contents.manifest.required_subgroup_size or recorded.subgroup_size
            verified.devices[Device(recorded.name, recorded.driver, size), judgement.reference] = (
                None
            )
        if not contents or all(contents.manifest.groups):
            verified.busy_kernels.add(launch.kernel)
        if judgement.gap:
            verified.gaps.setdefault((launch.kernel, judgement.gap), own).count += 1
            return
        verified.kernels.add(launch.kernel)
        verified.identical += judgement.is_identical
        verified.near += not (judgement.is_identical or judgement.differences)
        if judgement.differences:
            earlier = verified.different.get(launch.kernel)
            first = verified.different[launch.kernel] = (
                earlier if earlier and earlier.first < own.first else own
            )
            first.count = earlier.count + 1 if earlier else 1
            if not verified.case or launch.launch < verified.case.manifest.launch:
                verified.case = contents


def _size_of(launch: CutLaunch) -> int:
    return launch.contents.size if launch.contents else 0


def verify(question: Question, job: Job, views: Sink, wish: Callable[[], Wish]) -> Verified:
    if job.folder:
        require_usable(job.folder, job.force)
    reference = ReferenceProcess(question)
    # First, so that a wrong name costs no run.
    reference.start()
    verifier = _Verifier(reference)
    picking = Picking.EVERY if job.wanted else Picking.FIRST_OF_EACH_SIZE
    try:
        ended = run_job(job, CutRequest(picking, job.wanted), wish, Broadcast(views, verifier))
        verifier.close()
    finally:
        reference.stop()
    verified = verifier.verified
    verified.ended = ended
    verified.other_gaps = list(
        dict.fromkeys(each.text for each in ended.notices if each.code.misses)
    )
    verified.other_gaps += [
        f"{each}: the indirect launches that were taken are empty; take all with --kernel"
        for each in sorted(ended.passed.indirect_kernels - verified.busy_kernels)
    ]
    if not (verified.kernels or verified.gaps):
        verified.other_gaps.append(f"nothing was replayed: {ended.why_none(job)}")
    else:
        unmatched = job.wanted.unmatched(ended.passed.kernels)
        verified.other_gaps += [f"no kernel that was dispatched fits {each}" for each in unmatched]
    return verified
