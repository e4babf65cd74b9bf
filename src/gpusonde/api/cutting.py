"""`cut` and `verify` in Python. Each run has a worker process, as that of `gpusonde.run` has."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from gpusonde.api.cases import Case, open_case
from gpusonde.api.observing import Invocation, invocation
from gpusonde.api.paths import PathName
from gpusonde.collector.remote.client import CallJob, run_remotely
from gpusonde.errors import Error
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.sink import Sink
from gpusonde.replay.comparing import Difference
from gpusonde.replay.reference import Question
from gpusonde.report.cases import verify_text
from gpusonde.request.reading import read_keywords

if TYPE_CHECKING:
    from gpusonde.collector.cutting.runs import Job


@dataclass(frozen=True)
class Verification:
    """What `gpusonde.verify` has found."""

    state: Literal["same", "different", "incomplete"]
    kernels: dict[str, list[Difference]]  # those that differ, each at its first such launch
    gaps: list[str]
    launches: int  # that were judged
    status: int | None  # the program's
    case: Case | None  # of the first launch that differs
    text: str = field(repr=False)  # as `gpusonde verify` prints it

    def __bool__(self) -> bool:
        """So that a bare `assert` cannot pass on outputs that differ."""
        return self.state == "same"


def _job(program: Invocation, path: PathName | None, force: bool, **choices: Any) -> Job:
    # Only Linux can import it.
    from gpusonde.collector.cutting.runs import Job

    try:
        values = read_keywords(choices)
    except ValueError as error:
        raise Error(str(error)) from error
    folder = None if path is None else Path(path).absolute()
    wanted = LaunchFilter(values["kernel"], values["launch"])
    return Job(program.command, program.environment, wanted, folder, force)


def _run(work: Callable[..., Any], job: Job, cwd: Path) -> Any:
    outcome = run_remotely(CallJob(partial(work, job, Sink()), dict(job.environment), cwd))
    if places := outcome.ended.second_try(job):
        return _run(work, replace(job, unforeseen=places), cwd)
    return outcome


def cut(
    command: Sequence[PathName],
    path: PathName,
    *,
    launch: str | int | None = None,
    kernel: str | Sequence[str] | None = None,
    force: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: PathName | None = None,
) -> Case:
    """Runs a program to its end, and saves one of its dispatches, as `gpusonde cut` does."""
    program = invocation(command, env, cwd)
    job = _job(program, path, force, launch=launch, kernel=kernel)
    if not job.wanted:
        raise Error("choose the launch with launch= or kernel=")
    from gpusonde.collector.cutting import cut as cutting

    outcome: cutting.CutOutcome = _run(cutting.cut, job, program.cwd)
    if outcome.saved is None:
        raise Error(outcome.failure)
    if not outcome.saved.has_outputs:
        warning = f"gpusonde: {outcome.saved.launch} never ended, so its case has only its inputs"
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return open_case(path)


def verify(
    command: Sequence[PathName],
    path: PathName | None = None,
    *,
    on: PathName | None = None,
    launch: str | int | None = None,
    kernel: str | Sequence[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    force: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: PathName | None = None,
) -> Verification:
    """Does what `gpusonde verify` does. The first case that differs is saved only to a `path`."""
    program = invocation(command, env, cwd)
    job = _job(program, path, force, launch=launch, kernel=kernel)
    name = None if on is None else fspath(on)
    # The worker runs in the program's folder.
    name = str(Path(name).absolute()) if name and Path(name).is_file() else name
    from gpusonde.collector.cutting import verify as verifying

    work = partial(verifying.verify, Question.of(name, rtol, atol))
    verified: verifying.Verified = _run(work, job, program.cwd)
    if job.folder:
        verified.keep_case(job.folder)
    return Verification(
        state=verified.state,
        kernels={each.kernel: each.differences for each in verified.different_in_order},
        gaps=verified.gap_texts,
        launches=verified.judged,
        status=verified.ended.status,
        case=Case(verified.case, verified.folder) if verified.case else None,
        text=verify_text(verified, name),
    )
