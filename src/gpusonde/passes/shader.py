"""A module together with what names it to the user, and the look-ups that passes share."""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

from gpusonde.events.kernel_suffix import split_code_part
from gpusonde.events.site_kinds import PRINTF, SiteKind
from gpusonde.events.sites import Site, path_ends_with, shader_id
from gpusonde.passes.device.words import value_type
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.printf.types import ValueType
from gpusonde.spirv.analysis.accesses import Accesses
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import ExecutionModel, Op
from gpusonde.spirv.source.lines import LineTable, SourceLine
from gpusonde.spirv.source.names import Names
from gpusonde.spirv.source.places import place_texts
from gpusonde.spirv.source.sources import embedded_sources, numbered_lines
from gpusonde.spirv.source.wgsl_lines import mended_lines

# A shader is looked at when the program supplies it, and instrumented soon after.
_parse = lru_cache(maxsize=2)(Module)
_LONGEST_SOURCE_LINE = 200
_ASSERT_INCLUDE = "gpusonde.hlsli"


class Shader:
    def __init__(
        self, code: bytes, name: str = "", kernels: Collection[str] = (), original: str = ""
    ) -> None:
        """`kernels` are the names of those that use it, as far as they are known.

        `original` is the id of the shader that --replace put this one in place of.
        """
        self.code = code
        self.module = _parse(code)
        self.id = shader_id(code)
        self.name = name
        self.kernels = kernels
        self._original = original if original != self.id else ""
        self._leaf_types: dict[int, ValueType | None] = {}
        self._numbered: dict[str, dict[int, str]] = {}

    @cached_property
    def lines(self) -> LineTable:
        return LineTable(self.module, mended_lines(self.module, self.source_line))

    @cached_property
    def names(self) -> Names:
        return Names.of(self.module)

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks.of(self.module)

    @cached_property
    def pointers(self) -> Pointers:
        return Pointers.of(self.module)

    @cached_property
    def accesses(self) -> Accesses:
        return Accesses.of(self.module)

    def place_format(self, path: Path, shown: Sequence[int] = ()) -> str:
        """Returns a format that names the path, with a value for each step that is in `shown`."""
        texts = place_texts(self.module, path, shown)
        return PLACEHOLDER.join(each.replace("%", "%%") for each in texts)

    @cached_property
    def sources(self) -> dict[str, str]:
        return embedded_sources(self.module)

    def is_called(self, name: str) -> bool:
        """It is instrumented once, for its first kernel, so only a suffix's first part counts."""
        own = (self.id, f"shader-{self.id}", self.name, *self.kernels)
        if name in own or self.replaces(name):
            return True
        base_name, code_part = split_code_part(name)
        if not code_part or base_name not in own:
            return False
        # Any other stage may be joined later with others, in a kernel that has this suffix.
        is_compute = all(e.model == ExecutionModel.GLCompute for e in self.module.entry_points)
        return not is_compute or (self._original or self.id).startswith(code_part)

    def replaces(self, name: str) -> bool:
        """Whether the name is the id of another shader, in whose place this one runs."""
        return bool(self._original) and name.removeprefix("shader-") == self._original

    def has_file(self, name: str) -> bool:
        return any(path_ends_with(file, name) for file in (*self.lines.files, *self.sources))

    def begins_in(self, name: str) -> bool:
        return any(path_ends_with(file, name) for file in self.entry_files())

    def source_line(self, file: str, line: int) -> str:
        if file not in self._numbered:
            self._numbered[file] = numbered_lines(self.sources.get(file, ""))
        return self._numbered[file].get(line, "")

    def entry_files(self) -> list[str]:
        """The file in which each entry point's code begins."""
        bodies = (Calls.of(self.module).body(each.function) for each in self.module.entry_points)
        starts = (self.lines.lines_between(body[0].index, body[-1].index)[:1] for body in bodies)
        return list({line.file for lines in starts for line in lines})

    def leaf_type(self, type_id: int) -> ValueType | None:
        """Returns the type of a scalar or a vector, and None for any other."""
        if type_id not in self._leaf_types:
            declaration = self.module.declarations.get(type_id)
            is_leaf = declaration and declaration.opcode != Op.TypeMatrix
            self._leaf_types[type_id] = value_type(self.module, type_id) if is_leaf else None
        return self._leaf_types[type_id]

    def whole_site(self, kind: SiteKind, text: str = "") -> Site:
        """Returns a site that stands for the shader, and for no instruction of it."""
        return self.site(kind, self.module.all(Op.Label)[0], text, ())

    def site(
        self,
        kind: SiteKind,
        at: Instruction,
        format_text: str,
        arguments: tuple[ValueType, ...],
        place: SourceLine | None = None,
    ) -> Site:
        file, line = place or self.lines.line_of(at) or ("", 0)
        if file.endswith(_ASSERT_INCLUDE):
            # Slang gives a macro's own line, not that of its use.
            file, line = self.lines.line_outside(at, file) or (file, line)
        source = ""
        if line and kind != PRINTF:
            source = self.source_line(file, line).strip()[:_LONGEST_SOURCE_LINE]
        return Site(kind, self.id, at.index, format_text, arguments, file, line, self.name, source)
