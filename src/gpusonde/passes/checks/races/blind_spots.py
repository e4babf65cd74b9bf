"""What the check of races does not look at."""

from gpusonde.passes.checks.check import BlindSpots
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import BUFFERS, Mode
from gpusonde.spirv.ir.spec import ExecutionModel, Op, Scope, StorageClass

NO_LONG_ATOMICS = "races on buffers and images, since the device has no 64-bit atomics"
# The stages whose invocations write to outputs that they have in common.
_SHARING_OUTPUTS = (
    *(ExecutionModel.TessellationControl, ExecutionModel.TaskNV),
    *(ExecutionModel.MeshEXT, ExecutionModel.MeshNV),
)


def _writes_shared_outputs(shader: Shader) -> bool:
    storages = [StorageClass.TaskPayloadWorkgroupEXT]
    if any(each.model in _SHARING_OUTPUTS for each in shader.module.entry_points):
        storages.append(StorageClass.Output)
    return shader.accesses.may_touch(storages, Mode.WRITE, Mode.ATOMIC)


def _has_narrow_atomics(shader: Shader) -> bool:
    return any(
        shader.module.known_constant(instruction.memory_scope) in (Scope.Subgroup, Scope.Invocation)
        for instruction, mode, path in shader.accesses.all
        if mode is Mode.ATOMIC and path.storage == StorageClass.Workgroup
    )


def _must_publish(shader: Shader) -> bool:
    """Under the Vulkan memory model a write reaches others only if its operands ask for that."""
    is_explicit = shader.module.has_vulkan_memory_model
    return is_explicit and shader.accesses.may_touch([StorageClass.Workgroup], Mode.WRITE)


def _may_pass_buffers_over_barriers(shader: Shader) -> bool:
    accesses = shader.accesses
    writes = accesses.may_touch(BUFFERS, Mode.WRITE) or shader.module.all(Op.ImageWrite)
    return bool(writes and shader.module.all(Op.ControlBarrier))


BLIND_SPOTS: BlindSpots = {
    "races on outputs and task payloads": _writes_shared_outputs,
    "atomics of a narrow scope": _has_narrow_atomics,
    "availability and visibility": _must_publish,
    "whether a barrier's fence names buffers and images": _may_pass_buffers_over_barriers,
}
