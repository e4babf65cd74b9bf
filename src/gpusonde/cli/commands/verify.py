import os
from itertools import count
from pathlib import Path
from typing import Any

import click

from gpusonde.cli import parameters
from gpusonde.cli.comparing import STATUSES, on_option, tolerance_options
from gpusonde.cli.cutting import choosing_options, finish_run, make_job
from gpusonde.cli.destination import Destination
from gpusonde.report.console import NoticePrinter, begin_line
from gpusonde.text import utf8


@click.command(context_settings={"allow_interspersed_args": False})
@on_option("[default: a CPU driver]")
@choosing_options(
    "Replay all of these launches. Also N, A.. or ..B.",
    "Replay all launches of the kernels whose names fit. May be repeated.",
)
@tolerance_options
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="CASE",
    help="Keep the case of the first launch that differs here. [default: case-LAUNCH]",
)
@click.option("--force", is_flag=True, help="Let -o replace an earlier case.")
@parameters.command_argument
def verify(
    command: tuple[str, ...],
    on: str | None,
    rtol: float | None,
    atol: float | None,
    output: Path | None,
    force: bool,
    **choices: Any,
) -> int:
    """Replay a program's launches on another device, and list the kernels whose outputs differ.

    By default it takes each kernel's first launch of each size, with a tolerance that suits the
    output's type. The exit status is 0 if all are the same, 1 if some differ, and 125 if some could
    not be judged.

    \b
    Examples:
      gpusonde verify -- ./app
      gpusonde verify --on lavapipe --kernel 'matmul*' --rtol 1e-3 -- ./app
    """
    job = make_job(command, output, force, **choices)
    from gpusonde.collector.program import hold_signals

    # Before NumPy can start a thread.
    hold_signals()
    from gpusonde.collector.cutting import verify as verifying
    from gpusonde.collector.run import Wish
    from gpusonde.replay.reference import Question
    from gpusonde.report.cases import verify_text

    question, views = Question.of(on, rtol, atol), NoticePrinter(quiet=True)
    verified = verifying.verify(question, job, views, lambda: Wish.GO_ON)
    begin_line()
    finish_run(job, verified.ended)
    if verified.case:
        verified.keep_case(output or _new_folder(f"case-{verified.case.manifest.launch}"))
    with Destination().open() as stream:
        stream.write(utf8(verify_text(verified, on)))
    return STATUSES[verified.state]


def _new_folder(name: str) -> Path:
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return Path(next(each for each in names if not os.path.lexists(each)))
