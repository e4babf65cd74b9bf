"""One --replace NAME=FILE: its file, read before the program starts, and the module made of it."""

import codecs
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpusonde.errors import Error
from gpusonde.passes.instrument import strip
from gpusonde.passes.shader import Shader
from gpusonde.request.replacement_fit import differences, invalidity, passed_limits, unmet_needs
from gpusonde.request.replacement_images import image_differences
from gpusonde.spirv.analysis.demands import Demands
from gpusonde.spirv.ir.module import MAX_MODULE_BYTES, EntryPoint, Module, malformed_as_error
from gpusonde.spirv.ir.spec import MAGIC
from gpusonde.spirv.tools.compiling import SUFFIXES, GlslFile, find_glslang

_OTHER_LANGUAGES = (".hlsl", ".slang", ".wgsl", ".spvasm", ".metal", ".cl")
_MOST_DIFFERENCES = 5


class Substitute(NamedTuple):
    code: bytes
    plain: bytes  # without its prints, for a driver that is to get no instrumented version


@dataclass(frozen=True)
class Replacement:
    name: str
    file: str  # as the user wrote it
    contents: bytes | GlslFile

    def __str__(self) -> str:
        return f"--replace {self.name}={self.file}"

    def models(self) -> set[int]:
        """The stages that it is for. Empty for GLSL whose name does not say."""
        if isinstance(self.contents, GlslFile):
            return {model for model, suffix in SUFFIXES.items() if suffix == self.contents.stage}
        return {each.model for each in Module(self.contents).entry_points}

    def entry_names(self) -> list[str]:
        """Empty for GLSL with a single shader, which takes the name of any original."""
        if isinstance(self.contents, GlslFile):
            return self.contents.entry_names
        return [each.name for each in Module(self.contents).entry_points]

    def compiled(self, original: Module, entry: EntryPoint) -> bytes:
        if isinstance(self.contents, GlslFile):
            return self.contents.compile_like(original, entry)
        return self.contents

    def fitted(
        self,
        original: Module,
        entry: EntryPoint,
        enabled: Iterable[str],
        limits: Mapping[str, int] | None = None,
        constants: Mapping[int, int] | None = None,
    ) -> Substitute:
        """Raises Error with the differences.

        `enabled` is what the device lets a shader use, and `constants` are the pipeline's.
        """
        with malformed_as_error():
            shader = Shader(self.compiled(original, entry))
            plain = strip(shader)
            found = _differences(original, entry, shader.module, limits or {}, constants or {})
            if needs := unmet_needs(original, Module(plain), enabled):
                found.append(f"it needs {', '.join(needs)}, which the program has not enabled")
        if len(found) > _MOST_DIFFERENCES:
            found[_MOST_DIFFERENCES:] = [f"and {len(found) - _MOST_DIFFERENCES} more"]
        if problem := "; ".join(found) or invalidity(original, Module(plain)):
            raise Error(problem)
        return Substitute(shader.module.words.tobytes(), plain)


def _differences(
    original: Module,
    entry: EntryPoint,
    new: Module,
    limits: Mapping[str, int],
    constants: Mapping[int, int],
) -> list[str]:
    for own in new.entry_points:
        if (own.model, own.name) == (entry.model, entry.name):
            pair = Demands(original, entry, constants), Demands(new, own, constants)
            return [*differences(*pair), *image_differences(*pair), *passed_limits(*pair, limits)]
    names = ", ".join(repr(each.name) for each in new.entry_points if each.model == entry.model)
    return [f"its entry point is {names}, and the program asks for {entry.name!r}"]


def load_replacement(name: str, file: str) -> Replacement:
    """Raises Error if the file could replace no shader at all."""
    try:
        return Replacement(name, file, read_shader_file(file))
    except Error as error:
        raise Error(f"--replace {name}={file}: {error}") from error


def read_shader_file(file: str) -> bytes | GlslFile:
    try:
        # A shell leaves a ~ after an = as it is.
        path = Path(file).expanduser().absolute()
        with path.open("rb") as stream:
            data = stream.read(MAX_MODULE_BYTES + 1)
    except (OSError, RuntimeError) as error:
        raise Error(f"cannot read it: {getattr(error, 'strerror', error)}") from error
    is_module = data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))
    if is_module or path.suffix.lower() == ".spv" or not 0 < len(data) <= MAX_MODULE_BYTES:
        with malformed_as_error():
            strip(Shader(data))
        return data
    if path.suffix.lower() in _OTHER_LANGUAGES:
        raise Error("gpusonde compiles only GLSL; compile this to a .spv file, and give that")
    text = io.TextIOWrapper(io.BytesIO(data), _encoding(data), "replace").read()
    return _compilable(GlslFile(path, text, find_glslang()))


def _encoding(source: bytes) -> str:
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # GLSL begins with an ASCII character, so in UTF-16 one of its first two bytes is zero.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(source.find(0, 0, 2), "utf-8-sig")


# Each capture of a test session reads the file again.
@cache
def _compilable(source: GlslFile) -> GlslFile:
    source.require_compiles()
    return source
