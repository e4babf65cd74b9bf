"""Tells what sort of memory a float was loaded from."""

from gpusonde.passes.checks.floats.suspect import Suspect
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.spec import Decoration, StorageClass

_MEMORIES: dict[int, str] = {
    StorageClass.CallableDataKHR: "payload",
    StorageClass.HitAttributeKHR: "payload",
    StorageClass.Image: "image",
    StorageClass.IncomingCallableDataKHR: "payload",
    StorageClass.IncomingRayPayloadKHR: "payload",
    StorageClass.Input: "input",
    StorageClass.PushConstant: "uniform",
    StorageClass.RayPayloadKHR: "payload",
    StorageClass.TaskPayloadWorkgroupEXT: "payload",
    StorageClass.UniformConstant: "uniform",
    StorageClass.Workgroup: "shared",
}


def memory_of(shader: Shader, load: Suspect) -> str:
    """Returns a value for `Site.memory`."""
    if not load.pointer:
        return "image"
    pointer = load.first_pointer or load.pointer
    storage = shader.pointers.storage(pointer) or 0
    if storage != StorageClass.Uniform:
        return _MEMORIES.get(storage, "buffer")
    # Before SPIR-V 1.3, a storage buffer has this class too, and only its type tells.
    module = shader.module
    kind = module.types.get(module.pointee(module.type_of(shader.pointers.origin(pointer))))
    while kind and kind.opcode in ARRAYS:
        kind = module.types[kind.part_type]
    is_buffer = kind and Decoration.BufferBlock in Decorations.of(module).on(kind.result)
    return "buffer" if is_buffer else "uniform"
