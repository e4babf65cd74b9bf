from pathlib import Path

import click

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.cases.reading import read_case
from gpusonde.cli.comparing import STATUSES, on_option, tolerance_options
from gpusonde.cli.destination import Destination
from gpusonde.replay.replaying import compared, run_on
from gpusonde.replay.shaders import with_shader
from gpusonde.report.cases import replay_text, run_text
from gpusonde.text import utf8


@click.command()
@click.argument("case", type=click.Path(path_type=Path, readable=False))
@tolerance_options
@on_option("[default: the one that made the case, or else a GPU]")
@click.option(
    "--shader",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Run this GLSL or SPIR-V in place of the case's shader.",
)
@click.option("--subgroup-size", type=int, metavar="N", help="Run with subgroups of this size.")
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    metavar="N",
    help="Then run it N more times, from the same inputs, and give the device's time.",
)
@click.option(
    "--no-compare", is_flag=True, help="Only run it, as for checking a shader that was fixed."
)
def replay(
    case: Path,
    rtol: float | None,
    atol: float | None,
    on: str | None,
    shader: str | None,
    subgroup_size: int | None,
    repeat: int | None,
    no_compare: bool,
) -> int:
    """Run a case without its program, and compare the outputs with those recorded.

    The exit status is 0 if they are the same, 1 if they differ, and 125 if the case cannot run.

    \b
    Examples:
      gpusonde replay case
      gpusonde replay case --shader case/shader.comp --repeat 20
      gpusonde replay case --on lavapipe --rtol 1e-4
      gpusonde check -- gpusonde replay case
      gpusonde check -- gpusonde replay case --shader fixed.comp --no-compare
    """
    tolerance, contents = Tolerance(rtol or 0, atol or 0), read_case(case)
    if shader is not None:
        contents = with_shader(contents, shader)
    ran = run_on(contents, on, subgroup_size, repeat or 0)
    replayed = None if no_compare else compared(contents, ran, tolerance)
    with Destination().open() as stream:
        stream.write(utf8(replay_text(replayed) if replayed else run_text(contents.manifest, ran)))
    return STATUSES[replayed.state] if replayed else 0
