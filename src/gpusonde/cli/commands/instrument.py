from pathlib import Path

import click

from gpusonde.cli.files import naming_module_errors, new_file, read_bytes
from gpusonde.errors import Error
from gpusonde.passes.device.buffer_emitter import BufferTarget
from gpusonde.passes.instrument import instrument_for_buffer, strip
from gpusonde.passes.printf import find_prints
from gpusonde.passes.shader import Shader
from gpusonde.report.console import say
from gpusonde.spirv.ir.module import MAX_MODULE_BYTES, DataGraphError, malformed_as_error

_WORD = click.IntRange(0, (1 << 32) - 1)


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(path_type=Path), metavar="IN.spv")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, metavar="OUT.spv")
@click.option(
    "--set",
    "set_",
    type=_WORD,
    metavar="N",
    default=BufferTarget.set,
    help="The buffer's descriptor set.",
)
@click.option(
    "--binding", type=_WORD, metavar="N", default=BufferTarget.binding, help="The buffer's binding."
)
@click.option(
    "--shader-id",
    type=_WORD,
    metavar="N",
    default=BufferTarget.shader_id,
    help="Tells this shader's records from others' in the same buffer.",
)
@click.option("--strip", "strips", is_flag=True, help="Remove the prints, and add nothing.")
def instrument(
    source: Path, output: Path, set_: int, binding: int, shader_id: int, strips: bool
) -> None:
    """Make a shader write its prints to a buffer that you bind.

    The layout is that of SPIRV-Tools 2023.1. Like a compiler, this replaces OUT.spv.

    \b
    Example:
      gpusonde instrument blur.spv -o blur.printing.spv --set 1 --binding 0
    """
    original = read_bytes(source, MAX_MODULE_BYTES)
    with naming_module_errors(source):
        try:
            shader = Shader(original, source.name)
        except DataGraphError:
            with new_file(output, force=True) as stream:
                stream.write(original)
            say(f"{source} is an ARM data graph with nothing to instrument, so {output} is a copy")
            return
    if not strips and output.exists() and output.samefile(source):
        raise Error(f"decode will need {source} as it is; give -o another name")
    with naming_module_errors(source), malformed_as_error():
        prints = find_prints(shader)
        target = BufferTarget(set_, binding, shader_id)
        code = strip(shader) if strips else instrument_for_buffer(shader, target)
    with new_file(output, force=True) as stream:
        stream.write(code)
    if not strips:
        for each in prints:
            if each.site.warning:
                say(each.site.warning)
    if not prints:
        say(f"{source} has no printf, so {output} is a copy of it")
