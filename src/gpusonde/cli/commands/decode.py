import re
from contextlib import nullcontext
from pathlib import Path

import click

from gpusonde.cli.files import read_bytes, read_shader
from gpusonde.cli.showing import MessageView, Source, message_options
from gpusonde.passes.shader import Shader
from gpusonde.report.console import say
from gpusonde.runtimes.bound_buffer import MAX_BUFFER_BYTES, Dump
from gpusonde.trace.inputs import protect_inputs
from gpusonde.wire.bound_buffer import DEFAULT_SHADER_ID, LAYOUTS, WRITTEN_LAYOUT


@click.command()
@click.argument("buffer", type=click.Path(path_type=Path))
@click.option(
    "--shader",
    "shader_names",
    multiple=True,
    required=True,
    metavar="[ID=]IN.spv",
    help=f"A module as it was before instrumenting. May be repeated. "
    f"[default ID: {DEFAULT_SHADER_ID}]",
)
@click.option(
    "--layout",
    type=click.Choice(list(LAYOUTS)),
    default=WRITTEN_LAYOUT,
    show_default=True,
    help="The buffer's layout, by the first SPIRV-Tools release that wrote it.",
)
@message_options
def decode(buffer: Path, shader_names: tuple[str, ...], layout: str, view: MessageView) -> None:
    """Show the messages in a buffer that an instrumented shader wrote.

    \b
    Example:
      gpusonde decode dump.bin --shader 1=blur.spv --shader 2=tone.spv
    """
    if view.only and not LAYOUTS[layout].has_stage:
        raise click.UsageError(f"--only needs invocation ids, which layout {layout} lacks")
    shaders: dict[int, Shader] = {}
    for name in shader_names:
        numbered = re.fullmatch(r"([0-9]{1,10})=(.+)", name)
        shader_id = int(numbered[1]) if numbered else DEFAULT_SHADER_ID
        if shader_id in shaders:
            raise click.UsageError(f"two shaders have id {shader_id}; write each as ID=IN.spv")
        path = Path(numbered[2] if numbered else name)
        protect_inputs(view.destination.output, [buffer, path])
        shaders[shader_id] = read_shader(path)
    dump = Dump(read_bytes(buffer, MAX_BUFFER_BYTES), shaders, layout)
    view.show([Source(dump.sites, dump.messages())], lambda _: nullcontext())
    for notice in dump.notices():
        say(notice.text)
