"""What the collecting loop shares with its sessions, and with the notices at the end."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from queue import SimpleQueue

from gpusonde.collector.nesting import OuterRuns
from gpusonde.collector.proofs.book import ProofBook
from gpusonde.collector.rings.schedule import Rings
from gpusonde.collector.shaders.service import ShaderService
from gpusonde.collector.signals import STOPPING
from gpusonde.collector.tally import Tally
from gpusonde.events import codes
from gpusonde.events.coverage import CoverageEntry, Use
from gpusonde.events.launch_filter import glob_without_shader
from gpusonde.events.notices import Missed, Notice
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.request.options import Options
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.vulkan.cutting.choosing import Chooser


class _WithoutRepeats(Broadcast):
    def __init__(self, sink: Sink) -> None:
        super().__init__(sink)
        self.start_again()

    def start_again(self) -> None:
        self._seen: set[object] = set()
        self.missed_shader_work = False
        self.launching_processes: set[int] = set()

    def coverage(self, entry: CoverageEntry) -> None:
        if entry not in self._seen:
            self._seen.add(entry)
            if isinstance(entry, Use) and entry.has_launched:
                self.launching_processes.add(entry.process)
            super().coverage(entry)

    def notice(self, notice: Notice) -> None:
        if notice.key not in self._seen:
            self._seen.add(notice.key)
            if Missed.SHADER_WORK in notice.code.misses and not notice.checks:
                self.missed_shader_work = True
            super().notice(notice)


class CollectorState:
    def __init__(self, options: Options, sink: Sink, environment: Mapping[str, str]) -> None:
        """`environment` is the program's, which may explain why a runtime was not seen."""
        self.options = options
        self.sink = _WithoutRepeats(sink)
        self.environment = environment
        # The program, or the process that captures itself. Its end is the caller's to report.
        self.program = 0
        self.outer_runs = OuterRuns(environment, os.environ)
        self.tally = Tally()
        self.context = RunContext(options.full_selection, options.launch_filter, self.tally.losses)
        self.chooser = Chooser(options.cutting) if options.cutting else None
        self.rings = Rings(self.sink, self.tally)
        self.proofs = ProofBook(options.first_sharing)
        self.shaders = ShaderService(options, self.context.sites, self.sink, self.post, self.proofs)
        self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def post(self, task: Callable[[], object]) -> None:
        self._tasks.put(task)

    def wake(self) -> None:
        self.post(self.rings.hurry)

    def notify(self, notice: Notice) -> None:
        """Any thread may call this."""
        self.post(partial(self.sink.notice, notice))

    def report_death_in_compiler(self, process: int, code: int | None) -> None:
        """`code` is as `subprocess` gives it, or None if the process vanished."""
        kernels = self.tally.compiling.pop(process, [])
        if kernels and code != 0 and (code is None or -code not in STOPPING):
            shaders = dict.fromkeys(shader for each in kernels for shader in each.shaders)
            self.sink.notice(
                codes.DIED_IN_COMPILER(
                    process=process,
                    kernels=list(dict.fromkeys(each.name for each in kernels)),
                    option=" ".join(f"--kernel '{glob_without_shader(e)}'" for e in shaders),
                )
            )
