"""Runs a case's job on one device under gpusonde, as a user would, within a time limit."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpusonde import api
from gpusonde.client.instance import DeviceFacts
from gpusonde.doctor.conformance import program
from gpusonde.doctor.conformance.job import Job, JobResult
from gpusonde.events.notices import Code, Notice
from gpusonde.runtimes.vulkan.layer import layer_obstacle
from gpusonde.trace.reader import TraceReader

_SECONDS_FOR_A_RUN = 30
_SECONDS_TO_DIE = 1
_KILLED = 128 + signal.SIGKILL


class CaseFailed(Exception):
    """Its text says what went wrong."""


class NotOffered(Exception):
    """The device lacks what the case needs. Its text says what."""


class OutOfTime(Exception):
    """The device's share of the run's time is used up, which says nothing of the case."""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise CaseFailed(failure)


@dataclass(frozen=True)
class Observation:
    trace: api.Trace
    notices: Sequence[Notice]
    result: JobResult  # empty if the job is killed

    def count(self, code: Code) -> int:
        """The sum of the counts in the notices of this code."""
        return sum(each.fields["count"] for each in self.notices if each.code == code)

    def require_clean(self, checks: Sequence[str]) -> None:
        for check, verdict in self.trace.verdicts(checks).items():
            reasons = "; ".join(verdict.findings + verdict.gaps)
            require(verdict.state == "clean", f"the {check} verdict is {verdict.state}: {reasons}")

    def log(self, event: str) -> list[str]:
        return [row["text"] for row in self.trace.log.to_pylist() if row["event"] == event]


@dataclass(frozen=True)
class Bench:
    index: int
    device: DeviceFacts
    folder: Path  # private to this user, since pickles pass through it
    deadline: float  # by time.monotonic()

    def observe(
        self,
        job: Job,
        *options: str,
        environment: Mapping[str, str] | None = None,
        expected: Sequence[Code] = (),
    ) -> Observation:
        """Fails the case if the run ends wrongly, or has a problem or loss that is not expected."""
        folder, test_program = self.prepare(job)
        run = ["run", "--no-messages", "--no-memory", "--log", "Tool", "-o", "trace", *options]
        status = self.command([*run, "--", *test_program], folder, environment)
        if status != (_KILLED if job.is_killed else 0):
            raise CaseFailed(f"the run ended with status {status}: {cause_in(folder)}")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            trace = api.open(folder / "trace")
        notices = TraceReader(trace.path).notices
        for each in notices:
            require(not each.is_trouble or each.code in expected, each.text)
        if not len(trace.log):
            raise CaseFailed(layer_obstacle(os.environ) or "the layer was not loaded")
        if job.is_killed:
            return Observation(trace, notices, JobResult(b"", []))
        return Observation(trace, notices, pickle.loads((folder / "result").read_bytes()))

    def prepare(self, job: Job) -> tuple[Path, list[str]]:
        """Returns a new folder, and the command that runs the job there."""
        if self.device.compute_family is None:
            raise NotOffered("the device has no compute queue")
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "job").write_bytes(pickle.dumps(job))
        return folder, [sys.executable, "-m", program.__name__, str(self.index), "job", "result"]

    def command(
        self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
    ) -> int:
        """Runs gpusonde, and returns its status."""
        seconds = min(_SECONDS_FOR_A_RUN, self.deadline - time.monotonic())
        if seconds <= 0:
            raise OutOfTime
        with (folder / "output").open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "gpusonde", *arguments],
                cwd=folder,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            if seconds < _SECONDS_FOR_A_RUN:
                raise OutOfTime from None
            raise CaseFailed(f"it was stopped after {seconds:.0f} s") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                # A process that is stuck in a driver may outlast even this.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_DIE)


def cause_in(folder: Path) -> str:
    """gpusonde's own error, or the Vulkan call that failed, or else the first notice."""
    lines = (folder / "output").read_text(errors="replace").splitlines()
    errors = [line for line in lines if line.startswith(("gpusonde: error:", "vk"))]
    notices = [line for line in lines if line.startswith("gpusonde: ")]
    return (errors or notices or lines[-1:] or ["it printed nothing"])[0].removeprefix("gpusonde: ")
