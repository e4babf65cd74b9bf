"""The source text that a module embeds."""

import re
from collections.abc import Iterator

from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import DebugInfo, Op
from gpusonde.spirv.source.lines import DEBUG_INFO_SET

_LINE_DIRECTIVE = re.compile(r"\s*#\s*line\s+([0-9]{1,9})\s*$")


def is_written_in(module: Module, source_language: int) -> bool:
    sources = (each.operands for each in module.all(Op.Source))
    return any(language == source_language for language, *_ in sources)


def embedded_sources(module: Module) -> dict[str, str]:
    """Each file's text, which is empty where the module has only its name."""
    texts: dict[str, bytes] = {}
    file = ""
    for name, part in _parts(module):
        if name is None:
            texts[file] = texts.get(file, b"") + part
        else:
            file = name
            texts[file] = part or texts.get(file, b"")
    return {file: text.decode("utf-8-sig", errors="replace") for file, text in texts.items()}


def _parts(module: Module) -> Iterator[tuple[str | None, bytes]]:
    """Yields each piece of source with its file's name, or None if it continues the last."""
    for each in module.all(Op.Source, Op.SourceContinued):
        if each.opcode == Op.SourceContinued:
            yield None, each.string_bytes(0)
        elif len(each.operands) > 2:
            _language, _version, file, *_ = each.operands
            yield module.string(file) or "", each.string_bytes(3)
    for each in module.extended(DEBUG_INFO_SET):
        if each.extended_opcode == DebugInfo.SourceContinued:
            yield None, module.declarations[each.arguments[0]].string_bytes(1)
        elif each.extended_opcode == DebugInfo.Source:
            file, *texts = each.arguments
            text = module.declarations[texts[0]].string_bytes(1) if texts else b""
            yield module.string(file) or "", text


def numbered_lines(text: str) -> dict[int, str]:
    """Returns lines by the compiler's numbers: glslang puts a preamble and `#line 1` first."""
    lines: dict[int, str] = {}
    number = 1
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else ():
        if directive := _LINE_DIRECTIVE.match(line):
            number = int(directive[1])
            lines = {each: kept for each, kept in lines.items() if each < number}
        else:
            lines[number] = line
            number += 1
    return lines
