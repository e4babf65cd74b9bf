"""A saved shader as text: its facts and kernels, its source, its instructions, or GLSL."""

from collections.abc import Iterator
from contextlib import suppress

from gpusonde.analysis.replacements import replaced
from gpusonde.analysis.shaders import SavedShader
from gpusonde.errors import Error
from gpusonde.events.origins import Kernel
from gpusonde.spirv.ir.module import malformed_as_error
from gpusonde.spirv.source.constants import constants_text
from gpusonde.spirv.source.decompiling import decompile
from gpusonde.spirv.source.sources import numbered_lines
from gpusonde.spirv.tools.disassembly import disassemble
from gpusonde.text import counted, one_line, printable, readable_size


def description(shader: SavedShader) -> Iterator[str]:
    """Its id and facts, then a line for each kernel that uses it."""
    info = shader.info
    facts = [f'"{info.name}"'] if info.name else []
    facts += [*info.stages, readable_size(info.size), *info.sources]
    if not info.has_lines:
        facts.append("no line information")
    yield one_line(f"{info.id}  {', '.join(filter(None, facts))}")
    for notice in replaced(shader.reader.journal.notices):
        if info.id in (notice.fields.get("shader"), notice.fields.get("replacement")):
            yield one_line(f"  {notice.text}")
    by_name = {kernel.name: kernel for kernel in shader.kernels}
    for name in sorted(by_name):
        line = f"  used by {name}: {counted(shader.launches[name], 'launch')}"
        if constants := _constants(shader, by_name[name]):
            line += f"; constants {constants}"
        yield one_line(line)


def _constants(shader: SavedShader, kernel: Kernel) -> str:
    own = {number: text for key, number, text in kernel.constants if key == shader.info.id}
    if not own:
        return ""
    with suppress(Error), malformed_as_error():
        values = {number: bytes.fromhex(text) for number, text in own.items()}
        return constants_text(shader.module, values)
    # Only the module has their types.
    return ", ".join(f"{number} = bytes {text}" for number, text in sorted(own.items()))


def source(shader: SavedShader) -> Iterator[str]:
    texts = {file: text for file, text in shader.info.sources.items() if text}
    for file, text in texts.items():
        if len(texts) > 1:
            yield one_line(f"  {file}:")
        for number, line in numbered_lines(text).items():
            yield printable(f"{number:6}  {line}").rstrip()


def disassembly(shader: SavedShader) -> list[str]:
    with malformed_as_error():
        return [printable(f"{f'#{n}':>7} {text}") for n, text in disassemble(shader.module)]


def glsl(shader: SavedShader) -> list[str]:
    """The numbers are comments, so the text compiles as it is."""
    with malformed_as_error():
        lines = decompile(shader.module).lines
    width = len(str(len(lines)))
    return [printable(f"/* {n:{width}} */ {text}").rstrip() for n, text in lines.items()]
