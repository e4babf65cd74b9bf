from collections.abc import Sequence
from pathlib import Path

import click

from gpusonde.analysis.shaders import SavedShader, named_shaders, only_shader, saved_shaders
from gpusonde.cli.destination import Destination
from gpusonde.cli.parameters import kernel_option
from gpusonde.cli.reading import open_traces, traces_argument
from gpusonde.errors import Error
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.report import shaders as texts
from gpusonde.report.console import say
from gpusonde.text import some_of


@click.command()
@traces_argument
@click.option(
    "--shader", "name", metavar="NAME", help="Show only this id, debug name, file or kernel."
)
@kernel_option
@click.option("--no-source", is_flag=True, help="Leave out the source text.")
@click.option(
    "--spv",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Save the shader's module in this file.",
)
@click.option("--force", is_flag=True, help="Let --spv replace a file.")
@click.option(
    "--disassemble",
    is_flag=True,
    help="Show the shader's instructions, with the numbers that sites use. Needs SPIRV-Tools.",
)
@click.option(
    "--decompile",
    is_flag=True,
    help="Show the shader as GLSL, with line numbers in comments. Needs SPIRV-Cross.",
)
def shaders(
    traces: tuple[Path, ...],
    name: str | None,
    kernels: tuple[str, ...],
    no_source: bool,
    spv: Path | None,
    force: bool,
    disassemble: bool,
    decompile: bool,
) -> None:
    """List the shaders in saved traces, with their kernels and their source.

    An id or a debug name from this list can stand for FILE in run --watch FILE:LINE.

    \b
    Examples:
      gpusonde shaders run.trace
      gpusonde shaders run.trace --shader 5e1f09ab --decompile
    """
    if disassemble and decompile:
        raise click.UsageError("choose one of --disassemble and --decompile")
    known = chosen = saved_shaders(open_traces(traces))
    if known and name is not None:
        chosen = named_shaders(known, name)
    if known and kernels:
        chosen = _of_kernels(chosen, known, LaunchFilter(kernels))
    lines: list[str] = []
    if spv:
        code = only_shader(chosen).code
        with Destination(spv, force).open() as stream:
            stream.write(code)
    if disassemble:
        lines = texts.disassembly(only_shader(chosen))
    elif decompile:
        lines = texts.glsl(only_shader(chosen))
    elif not spv:
        if not known:
            say("the program made no shader from SPIR-V")
        for shader in chosen:
            lines += texts.description(shader)
            if not no_source:
                lines += texts.source(shader)
    with Destination().open() as stream:
        stream.write("".join(f"{line}\n" for line in lines).encode())


def _of_kernels(
    chosen: Sequence[SavedShader], known: Sequence[SavedShader], wanted: LaunchFilter
) -> list[SavedShader]:
    names = sorted({kernel.name for each in known for kernel in each.kernels})
    if not names:
        raise Error("the trace names no kernels; choose with --shader")
    if kept := [each for each in chosen if any(map(wanted.keeps_kernel, each.kernels))]:
        return kept
    raise Error(f"no shader passes the filters; the kernels are: {some_of(names)}")
