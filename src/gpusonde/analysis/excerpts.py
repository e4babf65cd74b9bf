"""The code around a site whose shader has no source, from the shader's decompiled text."""

from collections.abc import Callable
from typing import NamedTuple

from gpusonde.errors import Error
from gpusonde.spirv.ir.module import Module, malformed_as_error
from gpusonde.spirv.source.decompiling import Decompiled, decompile


class Excerpt(NamedTuple):
    shader: str
    line: int
    lines: dict[int, str]  # it and its neighbours

    @property
    def file(self) -> str:
        return f"shader-{self.shader}.glsl"

    @property
    def place(self) -> str:
        """As `--watch` takes it."""
        return f"{self.file}:{self.line}"


class Excerpts:
    """Decompiles a shader when a site of it is first asked for."""

    def __init__(self, module_of: Callable[[str], bytes]) -> None:
        """`module_of` takes a shader's id, and raises Error if it has no such module."""
        # Why some site got no excerpt. Each reason is here once.
        self.obstacles: dict[str, None] = {}
        self._module_of = module_of
        self._texts: dict[str, Decompiled | None] = {}

    def around(self, shader: str, instruction: int, neighbours: int = 0) -> Excerpt | None:
        if shader not in self._texts:
            self._texts[shader] = self._decompiled(shader)
        text = self._texts[shader]
        line = text.line_of(instruction) if text else 0
        if not text or not line:
            return None
        near = range(line - neighbours, line + neighbours + 1)
        return Excerpt(shader, line, {n: text.lines[n] for n in near if n in text.lines})

    def _decompiled(self, shader: str) -> Decompiled | None:
        try:
            with malformed_as_error():
                return decompile(Module(self._module_of(shader)))
        except Error as error:
            self.obstacles[f"no code is shown: {error}"] = None
            return None
