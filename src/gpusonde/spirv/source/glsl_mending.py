"""Mends the statements of SPIRV-Cross that are wrong or do not compile. Each keeps its line."""

import re
from collections.abc import Sequence

from gpusonde.spirv.analysis.interface import Extent

_DECLARATION = re.compile(r"\b(?!return\b)\w+ (\w+)((?:\[\w+\])*)(?= = |[;,)])")
_PLACE = r"\w+(?:\[\w+\]|\.\w+)*"
_COPY = re.compile(rf"(\s*)((?:\w+ )*)({_PLACE}) = ({_PLACE});")
# It casts a shift's count to the width of a small scalar, which makes a vector of the count.
_VECTOR_SHIFT = re.compile(r"(\s*u?int(?:8|16)_t \w+ = .* (?:<<|>>) )unpack\w+\((\w+)\)(\)*;)")
_COMBINED_SAMPLER = re.compile(r"\s*([iu]?sampler\w+) (\w+) = (\1\(.*\));")


class GlslMender:
    """Give it a shader's lines in order, since it learns the sizes from their declarations."""

    def __init__(self, workgroup: Sequence[Extent]) -> None:
        self._workgroup = workgroup
        self._sizes: dict[str, list[str]] = {}
        self._samplers: dict[str, str] = {}

    def mended(self, line: str) -> str:
        if self._samplers:
            line = re.sub(r"\w+", lambda word: self._samplers.get(word[0], word[0]), line)
        # GLSL lets a texture and a sampler be combined only where they are used.
        if combined := _COMBINED_SAMPLER.fullmatch(line):
            self._samplers[combined[2]] = combined[3]
            return ""
        if shift := _VECTOR_SHIFT.fullmatch(line):
            line = "".join(shift.groups())
        if line.startswith("layout(local_size"):
            return self._with_default_sizes(line)
        return self._with_copy_as_loops(line)

    def _with_default_sizes(self, line: str) -> str:
        """A size that a pipeline may set would otherwise be 1 wherever it does not."""
        for axis, extent in zip("xyz", self._workgroup, strict=False):
            name = f"local_size_{axis}"
            if extent.size != 1 and f"{name} =" not in line:
                line = line.replace(f"{name}_id", f"{name} = {extent.size}, {name}_id")
        return line

    def _with_copy_as_loops(self, line: str) -> str:
        """GLSL cannot assign an array whose size is a specialisation constant."""
        for name, brackets in _DECLARATION.findall(line):
            self._sizes[name] = re.findall(r"\w+", brackets)
        copy = _COPY.fullmatch(line)
        if not copy:
            return line
        start, type_name, target, source = copy.groups()
        if type_name:
            start += f"{type_name}{target}; "
            target = target.partition("[")[0]
        sizes = self._sizes.get(target) or self._sizes.get(source, [])
        if all(size[0].isdigit() for size in sizes):
            return line
        loops = element = ""
        for depth, size in enumerate(sizes):
            index = f"_i{depth}"
            loops += f"for (int {index} = 0; {index} < int({size}); {index}++) "
            element += f"[{index}]"
        return f"{start}{loops}{target}{element} = {source}{element};"
