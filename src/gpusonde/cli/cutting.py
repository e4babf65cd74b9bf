"""What `cut` and `verify` share on the command line."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpusonde.analysis.replacements import failed_replacements
from gpusonde.cli import parameters
from gpusonde.cli.bundles import Decorator, stacked
from gpusonde.errors import Error
from gpusonde.events.cuts import RecordedAt
from gpusonde.events.launch_filter import LaunchFilter, Span
from gpusonde.report.console import say
from gpusonde.request.reading import load_replacements
from gpusonde.request.table import OPTIONS
from gpusonde.runtimes.registry import require_probes
from gpusonde.tuning import own_python

if TYPE_CHECKING:
    from gpusonde.collector.cutting.runs import Ended, Job

_UNFORESEEN = "--unforeseen"


def choosing_options(launch_help: str, kernel_help: str) -> Decorator:
    def own(name: str, text: str) -> Decorator:
        return click.option(f"--{name}", cls=parameters.TableOption, row=OPTIONS[name], help=text)

    return stacked(
        own("launch", launch_help),
        own("kernel", kernel_help),
        parameters.table_option("replace"),
        parameters.table_option("subgroup_size"),
        click.option(_UNFORESEEN, hidden=True, default="[]"),
    )


def make_job(
    command: Sequence[str],
    folder: Path | None,
    force: bool,
    launch: Span | None,
    kernel: tuple[str, ...],
    replace: Sequence[tuple[str, str]],
    subgroup_size: int | None,
    unforeseen: str,
) -> Job:
    require_probes()
    # Only Linux can import these.
    from gpusonde.collector.cutting.runs import Job
    from gpusonde.collector.program import starting_environment

    places = frozenset(RecordedAt(*each) for each in json.loads(unforeseen))
    wanted, replacements = LaunchFilter(kernel, launch), load_replacements(replace)
    return Job(
        command,
        starting_environment(),
        wanted,
        folder,
        force,
        replacements,
        subgroup_size or 0,
        places,
    )


def finish_run(job: Job, ended: Ended) -> None:
    """If a second run is needed, it takes this process's place, since a run leaves threads."""
    from gpusonde.collector.program import hold_signals
    from gpusonde.descriptor_limit import users_limit

    if places := ended.second_try(job):
        say(
            "the launch was recorded before its number could be foreseen, so the program runs again"
        )
        arguments = [sys.argv[1], _UNFORESEEN, json.dumps(sorted(places)), *sys.argv[2:]]
        signal.pthread_sigmask(signal.SIG_SETMASK, hold_signals())
        with users_limit():
            os.execve(
                sys.executable,
                [*own_python("gpusonde.__main__"), *arguments],
                dict(job.environment),
            )
    if job.replacements and failed_replacements(ended.notices):
        raise Error("--replace did not take effect everywhere, for the reason given above")
