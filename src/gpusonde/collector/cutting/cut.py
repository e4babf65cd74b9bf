"""Runs a program, and saves one of its dispatches as a case."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpusonde.cases.folder import require_usable
from gpusonde.collector.cutting.runs import Ended, Job, run_job, why_no_dispatch
from gpusonde.collector.run import Wish
from gpusonde.errors import Error
from gpusonde.events.cuts import CutLaunch, CutRequest, PassedOver, Picking
from gpusonde.events.sink import Broadcast, Sink

# A program that ends sooner gets its one line at the end.
_PATIENCE_SECONDS = 2


@dataclass(frozen=True)
class Saved:
    launch: str  # its number and its kernel
    folder: Path
    size: int  # of its data
    has_outputs: bool
    is_running: bool
    lacks_source: str  # why


@dataclass(frozen=True)
class CutOutcome:
    ended: Ended
    saved: Saved | None
    failure: str  # if nothing was saved


class _Saver(Sink):
    def __init__(
        self, folder: Path, on_saved: Callable[[Saved], None], on_missed: Callable[[str], None]
    ) -> None:
        self.saved: Saved | None = None
        self.failure = ""
        self._folder = folder
        self._on_saved = on_saved
        self._on_missed = on_missed
        self._untold: tuple[float, str] | None = None  # since when, and what

    def _miss(self, reason: str, advice: str = "you may stop the program") -> None:
        self._untold = time.monotonic(), f"{reason}; {advice}"

    def passed_over(self, launches: PassedOver) -> None:
        if launches.others and not (self.saved or self.failure):
            self._miss(why_no_dispatch(launches))

    def tick(self, launches: int) -> None:
        if self._untold and time.monotonic() - self._untold[0] > _PATIENCE_SECONDS:
            self._on_missed(self._untold[1])
            self._untold = None

    def cut(self, launch: CutLaunch) -> None:
        # Slow to import.
        from gpusonde.cases.writing import write_case

        contents = launch.contents
        if contents is None:
            self.failure = f"cannot cut {launch}: {launch.obstacle}"
            if launch.unforeseen:
                self._miss(self.failure, "if the program ends by itself, it is run again")
            else:
                self._miss(self.failure)
            return
        self._untold = None
        has_outputs = contents.manifest.has_outputs
        try:
            obstacle = write_case(contents, self._folder)
        except Error as error:
            self.saved, self.failure = None, str(error)
            self._miss(self.failure)
            return
        self.saved = Saved(
            str(launch), self._folder, contents.size, has_outputs, launch.is_running, obstacle
        )
        self._on_saved(self.saved)


def cut(
    job: Job,
    views: Sink,
    wish: Callable[[], Wish],
    on_saved: Callable[[Saved], None] = lambda _: None,
    on_missed: Callable[[str], None] = lambda _: None,
) -> CutOutcome:
    """Both are called while the program runs, since a game or a server may never end."""
    assert job.folder
    require_usable(job.folder, job.force)
    saver = _Saver(job.folder, on_saved, on_missed)
    ended = run_job(job, CutRequest(Picking.FIRST, job.wanted), wish, Broadcast(views, saver))
    return CutOutcome(
        ended, saver.saved, "" if saver.saved else saver.failure or ended.why_none(job)
    )
