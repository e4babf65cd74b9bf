from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpusonde.cli import parameters
from gpusonde.cli.cutting import choosing_options, finish_run, make_job
from gpusonde.errors import Error
from gpusonde.report.console import NoticePrinter, begin_line, say
from gpusonde.shell import command_line
from gpusonde.text import readable_size

if TYPE_CHECKING:
    from gpusonde.collector.cutting.cut import Saved


@click.command(context_settings={"allow_interspersed_args": False})
@choosing_options(
    "The launch's number, as a finding or diff gives it. Of a range, the first dispatch.",
    "Take the first launch of a kernel whose name fits. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="case",
    show_default=True,
    metavar="CASE",
    help="The folder to write.",
)
@click.option("--force", is_flag=True, help="Let -o replace an earlier case.")
@parameters.command_argument
def cut(command: tuple[str, ...], output: Path, force: bool, **choices: Any) -> int:
    """Save one dispatch of a program as a case, which replay runs without the program.

    The case holds the program's data: its shader, and all that the dispatch binds, before and
    after it. The exit status is 0 if it was saved, and 125 if not.

    \b
    Examples:
      gpusonde cut --launch 462 -o case -- ./app
      gpusonde cut --kernel 'softmax*' -o case -- ./app
    """
    job = make_job(command, output, force, **choices)
    if not job.wanted:
        raise click.UsageError("choose the launch with --launch or --kernel")
    from gpusonde.collector.cutting import cut as cutting
    from gpusonde.collector.run import Wish

    outcome = cutting.cut(job, NoticePrinter(quiet=True), lambda: Wish.GO_ON, _tell, _tell_of_miss)
    if outcome.failure:
        begin_line()
    finish_run(job, outcome.ended)
    status = outcome.ended.status
    if outcome.failure:
        raise Error(outcome.failure + (f" (it exited with {status})" if status else ""))
    return 0


def _tell_of_miss(text: str) -> None:
    begin_line()
    say(text)


def _tell(saved: Saved) -> None:
    begin_line()
    where = f"{saved.folder} ({readable_size(saved.size)})"
    if saved.is_running:
        say(f"{saved.launch} has not ended; its inputs are in {where}, so you may stop the program")
    elif saved.has_outputs:
        say(f"saved {saved.launch} in {where}")
    else:
        say(f"{saved.launch} never ended; its inputs are in {where}")
    if saved.lacks_source:
        say(f"the case has no GLSL to edit: {saved.lacks_source}")
    say("a case holds the program's shader and data, so share it only as you would those")
    say(f"next: {command_line(['replay', str(saved.folder)])}")
