"""GLSL as a module with lines, by glslang."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpusonde.spirv.analysis.modes import modes_of
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import EntryPoint, Module
from gpusonde.spirv.ir.spec import Capability, ExecutionMode, ExecutionModel, Op
from gpusonde.spirv.tools.programs import Tool, ToolError, run_tool

# glslang's name for each stage, which is also the usual suffix of a file. The commonest are first.
SUFFIXES = {
    ExecutionModel.GLCompute: "comp",
    ExecutionModel.Fragment: "frag",
    ExecutionModel.Vertex: "vert",
    ExecutionModel.Geometry: "geom",
    ExecutionModel.TessellationControl: "tesc",
    ExecutionModel.TessellationEvaluation: "tese",
    ExecutionModel.TaskEXT: "task",
    ExecutionModel.MeshEXT: "mesh",
    ExecutionModel.TaskNV: "task",
    ExecutionModel.MeshNV: "mesh",
    ExecutionModel.RayGenerationKHR: "rgen",
    ExecutionModel.IntersectionKHR: "rint",
    ExecutionModel.AnyHitKHR: "rahit",
    ExecutionModel.ClosestHitKHR: "rchit",
    ExecutionModel.MissKHR: "rmiss",
    ExecutionModel.CallableKHR: "rcall",
}
_OWN_INCLUDES = Path(__file__).parent.parent / "include"
_NUMBER = r"[ \t]*(?:/\*[ \d]*\*/[ \t]*)?"
_VERSION = re.compile(rf"^{_NUMBER}(#[ \t]*version\b.*)", re.MULTILINE)
# What `decompile` puts before each shader of a module that has several.
_HEADING = re.compile(rf"^{_NUMBER}// entry point '(.*)'[ \t]*$", re.MULTILINE)
_FLOAT_CONTROLS = {
    ExecutionMode.DenormPreserve: Capability.DenormPreserve,
    ExecutionMode.DenormFlushToZero: Capability.DenormFlushToZero,
    ExecutionMode.SignedZeroInfNanPreserve: Capability.SignedZeroInfNanPreserve,
    ExecutionMode.RoundingModeRTE: Capability.RoundingModeRTE,
    ExecutionMode.RoundingModeRTZ: Capability.RoundingModeRTZ,
}


def find_glslang() -> Tool:
    """It has had two names. With its whole path, since a run may be given another PATH."""
    found = shutil.which("glslangValidator") or shutil.which("glslang")
    program = str(Path(found).absolute()) if found else "glslangValidator"
    return Tool(program, "glslang", "glslang-tools")


def vulkan_version(version: tuple[int, int]) -> str:
    """The first that has this version of SPIR-V, as Khronos' programs name it."""
    for newest, vulkan in (((1, 0), "1.0"), ((1, 3), "1.1"), ((1, 5), "1.2")):
        if version <= newest:
            return f"vulkan{vulkan}"
    return "vulkan1.3"


@dataclass(frozen=True)
class GlslFile:
    path: Path  # absolute
    text: str
    compiler: Tool

    @property
    def entry_names(self) -> list[str]:
        """Of the shaders in it, if it is a decompiled module with several. Otherwise empty."""
        return _HEADING.findall(self.text)

    @property
    def stage(self) -> str:
        """What its name says, as `a.frag` and `a.frag.glsl` do. Empty if that says nothing."""
        suffix = Path(self.path.name.lower().removesuffix(".glsl")).suffix.removeprefix(".")
        return suffix if suffix in SUFFIXES.values() and not self.entry_names else ""

    def require_compiles(self) -> None:
        """As far as that can be known with no original. Raises ToolError."""
        stages = [self.stage] if self.stage else list(dict.fromkeys(SUFFIXES.values()))
        for text in self._shaders():
            errors = []
            for stage in stages:
                try:
                    self._compile(text, stage, "main", (1, 5))
                    break
                except ToolError as error:
                    errors.append(error)
            else:
                # The right stage is most likely the one that got furthest.
                raise max(errors, key=_first_line)

    def compile_like(self, original: Module, entry: EntryPoint) -> bytes:
        """For the same stage, name and version, and with the same rounding. Raises ToolError."""
        version = original.version
        if original.all(Op.ExecutionMode) and not original.all(Op.ExecutionModeId):
            # For 1.6 glslang states a workgroup's size in a way that needs a feature.
            version = min(version, (1, 5))
        text = self._shader_for(original, entry)
        code = self._compile(text, SUFFIXES[entry.model], entry.name, version)
        return _with_float_controls(Module(code), original, entry)

    def _shaders(self) -> list[str]:
        """Each after as many empty lines as keep its numbers."""
        headings = list(_HEADING.finditer(self.text))
        if not headings:
            return [self.text]
        ends = [each.start() for each in headings[1:]] + [len(self.text)]
        return [
            "\n" * self.text.count("\n", 0, heading.end()) + self.text[heading.end() : end]
            for heading, end in zip(headings, ends, strict=True)
        ]

    def _shader_for(self, original: Module, entry: EntryPoint) -> str:
        if not self.entry_names:
            return self.text
        # Entry points of different stages may share a name. They come in the module's order.
        named = zip(self.entry_names, self._shaders(), strict=True)
        texts = [text for name, text in named if name == entry.name]
        namesakes = [each for each in original.entry_points if each.name == entry.name]
        if len(texts) != len(namesakes):
            raise ToolError(f"it lacks a shader under the heading // entry point {entry.name!r}")
        return texts[namesakes.index(entry)]

    def _compile(self, text: str, stage: str, entry: str, version: tuple[int, int]) -> bytes:
        # glslang records the name that it is given, and sites should have no temporary folder.
        name = self.path.name.lstrip("-")
        arguments = ["-V", "-g", "--quiet", "-S", stage, "-o", f"{name}.spv"]
        arguments += ["--target-env", vulkan_version(version)]
        arguments += ["--target-env", f"spirv{version[0]}.{version[1]}"]
        arguments += [f"-I{self.path.parent}", f"-I{_OWN_INCLUDES}"]
        if entry != "main":
            arguments += ["-e", entry, "--source-entrypoint", "main"]
        try:
            with tempfile.TemporaryDirectory(prefix="gpusonde-") as folder:
                Path(folder, name).write_text(_with_extensions(text), "utf-8")
                run_tool(self.compiler, [*arguments, name], folder=folder)
                return Path(folder, f"{name}.spv").read_bytes()
        except OSError as error:
            raise ToolError(f"cannot compile in a temporary folder: {error.strerror}") from error


def _first_line(error: ToolError) -> int:
    place = re.search(r":(\d+): ", str(error))
    return int(place[1]) if place else 0


def _with_extensions(text: str) -> str:
    version = _VERSION.search(text)
    if not version:
        return text
    following = text.count("\n", 0, version.end()) + 2
    names = ["debug_printf"]
    if "subgroup" in text and "16_t" in text:
        # SPIRV-Cross uses these without asking for them.
        names += ["shader_subgroup_extended_types_float16", "shader_subgroup_extended_types_int16"]
    enabling = "".join(f"#extension GL_EXT_{name} : enable\n" for name in names)
    # GLSL ES lets nothing, not even a comment, come before its version.
    return (
        f"{version[1]}\n{enabling}#line 1\n"
        f"{text[: version.start()]}// {version[1]}\n#line {following}{text[version.end() :]}\n"
    )


def _with_float_controls(compiled: Module, original: Module, entry: EntryPoint) -> bytes:
    """Plain GLSL cannot state them, and without them the results could change."""
    # A mode may be declared once for each width of float.
    declared = (each.operands for each in original.all(Op.ExecutionMode))
    modes = [
        (mode, *width)
        for function, mode, *width in declared
        if function == entry.function and mode in _FLOAT_CONTROLS
    ]
    own = compiled.entry_points[0]
    has_own = any(mode in _FLOAT_CONTROLS for mode in modes_of(compiled, own))
    if has_own or not modes:
        return compiled.words.tobytes()
    editor = Editor(compiled)
    for capability in sorted({_FLOAT_CONTROLS[mode] for mode, _ in modes}):
        editor.require_capability(capability)
    if compiled.version < (1, 4):
        editor.require_extension("SPV_KHR_float_controls")
    for mode in modes:
        editor.insert_after(own.instruction, encode(Op.ExecutionMode, own.function, *mode))
    return editor.to_bytes()
