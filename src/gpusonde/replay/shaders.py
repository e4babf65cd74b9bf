"""Whether a shader fits a case's bindings, and the case with another shader."""

from typing import get_args

from gpusonde.cases.contents import Contents
from gpusonde.cases.manifest import Binding, DescriptorType
from gpusonde.errors import Error
from gpusonde.runtimes.vulkan.bindings.uses import uses_of
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import Instruction, Module, malformed_as_error
from gpusonde.spirv.ir.spec import Dim, ExecutionModel, Op

_VIEW_TYPES = {0: "1d", 1: "2d", 2: "3d", Dim.Cube: "cube"}


def require_fit(contents: Contents) -> None:
    """A driver checks none of this, and would crash."""
    shader, manifest = contents.interface, contents.manifest
    bindings = {(each.set, each.binding): each for each in manifest.bindings}
    uses = uses_of(shader.module, shader.entry)
    for use in uses.bindings:
        place, own = f"set {use.set}, binding {use.binding}", bindings.get((use.set, use.binding))
        if own is None:
            raise Error(f"the shader uses {place}, which the case lacks")
        if get_args(DescriptorType).index(own.type) not in uses.suitable[use.set, use.binding]:
            raise Error(f"the shader has a {use.kind} at {place}, and the case a {own.type}")
        if use.writes and not own.writes:
            raise Error(f"the shader writes to {place}, which the case has only as an input")
    for variable in shader.used_variables:
        if where := Decorations.of(shader.module).binding(variable.result):
            _require_shape(shader, shader.type_in(variable), bindings[where])
    needed, pushed = shader.push_constants().stop, len(manifest.push_constants) // 2
    if needed > pushed:
        raise Error(f"the shader has {needed} bytes of push constants, and the case {pushed}")


def _require_shape(shader: Interface, declared: Instruction, binding: Binding) -> None:
    if declared.opcode == Op.TypeArray and shader.length(declared) > binding.count:
        counts = f"{shader.length(declared)} descriptors at {binding}, and the case {binding.count}"
        raise Error(f"the shader has {counts}")
    while declared.opcode in (*ARRAYS, Op.TypeSampledImage):
        declared = shader.module.types[declared.part_type]
    if declared.opcode != Op.TypeImage or declared.dimension not in _VIEW_TYPES:
        return
    # One of an array may be of another type, if no invocation uses it.
    needed = _VIEW_TYPES[declared.dimension]
    view = binding.descriptors[0].view if binding.count == 1 and binding.descriptors else None
    if view and (view.type == "3d") != (needed == "3d"):
        raise Error(f"the shader has a {needed} image at {binding}, and the case a {view.type} one")


def with_shader(contents: Contents, file: str) -> Contents:
    """`file` has GLSL or SPIR-V."""
    # Slow to import.
    from msgspec.structs import replace

    from gpusonde.request.replacement import Replacement, read_shader_file
    from gpusonde.request.replacement_fit import invalidity

    original = contents.interface
    try:
        with malformed_as_error():
            code = Replacement("", file, read_shader_file(file)).compiled(
                original.module, original.entry
            )
            module = Module(code)
            names = [e.name for e in module.entry_points if e.model == ExecutionModel.GLCompute]
            entry = names[0] if len(names) == 1 else contents.manifest.entry
            changed = Contents(
                replace(contents.manifest, entry=entry), code, contents.before, contents.after
            )
            require_fit(changed)
            if problem := invalidity(original.module, module):
                raise Error(problem)
    except Error as error:
        raise Error(f"{file}: {error}") from error
    return changed
