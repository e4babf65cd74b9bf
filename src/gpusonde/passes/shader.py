"""A module together with what names it to the user."""

from functools import cached_property, lru_cache

from gpusonde.passes.sites import Site, shader_id
from gpusonde.printf.types import ValueType
from gpusonde.spirv.lines import LineTable
from gpusonde.spirv.module import Instruction, Module

# A shader is looked at when the program supplies it, and instrumented soon after.
_parse = lru_cache(maxsize=2)(Module)


class Shader:
    def __init__(self, code: bytes, name: str = "") -> None:
        self.module = _parse(code)
        self.id = shader_id(code)
        self.name = name

    @cached_property
    def lines(self) -> LineTable:
        return LineTable(self.module)

    def site(
        self, kind: str, at: Instruction, format_text: str, arguments: tuple[ValueType, ...]
    ) -> Site:
        file, line = self.lines.line_of(at) or ("", 0)
        return Site(kind, self.id, at.index, format_text, arguments, file, line, self.name)
