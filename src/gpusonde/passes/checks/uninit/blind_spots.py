"""What this check does not look at."""

from gpusonde.passes.checks.check import BlindSpots
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import BUFFERS, Mode
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass


def _reads_buffers(shader: Shader) -> bool:
    return shader.accesses.may_touch(BUFFERS, Mode.READ, Mode.ATOMIC_READ, Mode.ATOMIC)


def _reads_images(shader: Shader) -> bool:
    reads = (Op.ImageRead, Op.ImageSparseRead, Op.ImageFetch, Op.ImageSparseFetch)
    return bool(shader.module.all(*reads, Op.ImageTexelPointer, Op.TypeSampledImage))


def _reads_other_stages(shader: Shader) -> bool:
    located = Decorations.of(shader.module).targets(Decoration.Location)
    return any(
        each.path.storage == StorageClass.TaskPayloadWorkgroupEXT
        or (each.path.storage == StorageClass.Input and each.path.variable in located)
        for each in shader.accesses.all
        if each.mode is Mode.READ
    )


def _has_outputs(shader: Shader) -> bool:
    return any(each.storage_class == StorageClass.Output for each in shader.module.all(Op.Variable))


def _hides_declarations_in_loops(shader: Shader) -> bool:
    has_locals = shader.accesses.may_touch([StorageClass.Function], Mode.READ)
    return has_locals and bool(shader.module.all(Op.LoopMerge)) and not shader.lines.files


_OUT_OF_SIGHT = (
    "unwritten memory that is reused, external, sparse, padding, only copied by a shader, "
    "or in a vertex, index, texel or indirect buffer"
)
UNJUDGED_READS = "unwritten memory in some loads of cooperative matrices, arrays or small types"
BLIND_SPOTS: BlindSpots = {
    _OUT_OF_SIGHT: _reads_buffers,
    "images that nothing has written": _reads_images,
    "inputs that nothing has written": _reads_other_stages,
    "outputs that are never written": _has_outputs,
    "copies of whole objects": lambda shader: shader.module.all(Op.CopyMemory),
    "declarations in loops, without debug info": _hides_declarations_in_loops,
}
