"""Notes what a shader holds that a check does not look at, so that its verdict can say so.

It adds no code. What a check ought to test and cannot is a gap, which its own pass reports.
"""

from collections.abc import Callable
from typing import NamedTuple

from gpusonde.events.site_kinds import ARITHMETIC, BARRIER, BOUNDS, RACES, UNINIT, SiteKind
from gpusonde.passes.base import Pass, PassReport
from gpusonde.passes.device.accesses import (
    INDEXED_TYPES,
    MATRIX_ACCESSES,
    Mode,
    Path,
    accesses_of,
)
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import (
    GLSL_SET,
    Decoration,
    ExecutionModel,
    Glsl,
    MemoryModel,
    Op,
    Scope,
    StorageClass,
)

# The words by which modules name their generators. naga does not shift its own to the high half.
_TINT, _NAGA = 23, 28
_BUFFERS = (StorageClass.StorageBuffer, StorageClass.Uniform, StorageClass.PhysicalStorageBuffer)
_SHARED_OUTPUT_MODELS = (
    *(ExecutionModel.TessellationControl, ExecutionModel.MeshEXT, ExecutionModel.MeshNV),
    ExecutionModel.TaskNV,
)
_BIT_FIELDS = (Op.BitFieldInsert, Op.BitFieldSExtract, Op.BitFieldUExtract)
_GUARDED_BY_WEBGPU = (Op.UDiv, Op.SDiv, Op.UMod, Op.SRem, Op.SMod, Op.ConvertFToU, Op.ConvertFToS)
# Their results are undefined for some finite operands.
_PARTIAL_FUNCTIONS = {
    *(Glsl.Pow, Glsl.Sqrt, Glsl.InverseSqrt, Glsl.Log, Glsl.Log2, Glsl.Asin, Glsl.Acos, Glsl.Atan2),
    *(Glsl.Acosh, Glsl.Atanh, Glsl.Normalize, Glsl.SmoothStep, Glsl.MatrixInverse, Glsl.Ldexp),
    *(Glsl.FClamp, Glsl.NClamp, Glsl.SClamp, Glsl.UClamp),
}


class BlindSpot(NamedTuple):
    check: SiteKind
    subject: str  # it follows "not looked at: "
    is_in: Callable[[Shader], bool]


def _has(module: Module, *opcodes: int) -> bool:
    return any(module.all(opcode) for opcode in opcodes)


def _may_touch(shader: Shader, storages: tuple[int, ...], *modes: Mode) -> bool:
    """A pointer that goes to a call or an unknown instruction may be used in any way."""
    accesses = accesses_of(shader)
    paths = [each.path for each in accesses.all if each.mode in modes]
    paths += [path for _, path in accesses.escapes]
    return any(path.storage in storages for path in paths)


def _writes_buffers(shader: Shader) -> bool:
    return _may_touch(shader, _BUFFERS, Mode.WRITE, Mode.ATOMIC)


def _reads_buffers(shader: Shader) -> bool:
    return _may_touch(shader, _BUFFERS, Mode.READ, Mode.ATOMIC_READ, Mode.ATOMIC)


def _writes_images(shader: Shader) -> bool:
    return _has(shader.module, Op.ImageWrite, Op.ImageTexelPointer)


def _reads_images(shader: Shader) -> bool:
    reads = (Op.ImageRead, Op.ImageSparseRead, Op.ImageFetch, Op.ImageSparseFetch)
    return _has(shader.module, *reads, Op.ImageTexelPointer, Op.TypeSampledImage)


def _writes_shared_outputs(shader: Shader) -> bool:
    storages: tuple[int, ...] = (StorageClass.TaskPayloadWorkgroupEXT,)
    if any(each.model in _SHARED_OUTPUT_MODELS for each in shader.module.entry_points):
        storages += (StorageClass.Output,)
    return _may_touch(shader, storages, Mode.WRITE, Mode.ATOMIC)


def _has_narrow_atomics(shader: Shader) -> bool:
    def scope_of(atomic: Instruction) -> int | None:
        place = 1 if atomic.opcode == Op.AtomicStore else 3
        return shader.module.known_constant(atomic.operands[place])

    return any(
        scope_of(each.instruction) in (Scope.Subgroup, Scope.Invocation)
        for each in accesses_of(shader).all
        if each.mode is Mode.ATOMIC and each.path.storage == StorageClass.Workgroup
    )


def _must_publish_shared_memory(shader: Shader) -> bool:
    """Under the Vulkan memory model a write reaches others only if its operands ask for that."""
    is_explicit = shader.module.all(Op.MemoryModel)[0].operands[1] == MemoryModel.Vulkan
    return is_explicit and _may_touch(shader, (StorageClass.Workgroup,), Mode.WRITE)


def _has_outputs(shader: Shader) -> bool:
    return any(each.operands[2] == StorageClass.Output for each in shader.module.all(Op.Variable))


def _hides_declarations_in_loops(shader: Shader) -> bool:
    has_locals = _may_touch(shader, (StorageClass.Function,), Mode.READ)
    return has_locals and _has(shader.module, Op.LoopMerge) and not shader.lines.files


def _reads_other_stages(shader: Shader) -> bool:
    module = shader.module
    located = {
        e.operands[0] for e in module.all(Op.Decorate) if e.operands[1] == Decoration.Location
    }
    return any(
        each.path.storage == StorageClass.TaskPayloadWorkgroupEXT
        or (each.path.storage == StorageClass.Input and each.path.variable in located)
        for each in accesses_of(shader).all
        if each.mode is Mode.READ
    )


def _reads_uniform_blocks(shader: Shader) -> bool:
    module = shader.module
    blocks = {e.operands[0] for e in module.all(Op.Decorate) if e.operands[1] == Decoration.Block}

    def is_uniform(path: Path) -> bool:
        # Before SPIR-V 1.3 a storage buffer had this class too, with another decoration.
        types = {path.pointee, *(step.container.operands[0] for step in path.steps)}
        return path.storage == StorageClass.Uniform and not blocks.isdisjoint(types)

    return any(is_uniform(each.path) for each in accesses_of(shader).all)


def _uses_addresses(shader: Shader) -> bool:
    return _may_touch(shader, (StorageClass.PhysicalStorageBuffer,), *Mode)


def _assumes_alignment(shader: Shader) -> bool:
    return _uses_addresses(shader) or _has(shader.module, *MATRIX_ACCESSES)


def _is_from_webgpu(module: Module) -> bool:
    return module.words[2] >> 16 == _TINT or module.words[2] == _NAGA


def _has_webgpu_clamps(shader: Shader) -> bool:
    module = shader.module
    if not _is_from_webgpu(module):
        return False
    clamps = {e.operands[1] for e in module.extended(GLSL_SET) if e.operands[3] == Glsl.UMin}
    steps = (step for each in accesses_of(shader).all for step in each.path.steps)
    indexes = {step.index for step in steps if step.container.opcode in INDEXED_TYPES}
    for opcode in (Op.VectorExtractDynamic, Op.VectorInsertDynamic):
        indexes.update(each.operands[-1] for each in module.all(opcode))
    has_texels = _has(module, Op.ImageRead, Op.ImageFetch, Op.ImageWrite)
    return not clamps.isdisjoint(indexes) or (has_texels and bool(clamps))


def _has_webgpu_guards(shader: Shader) -> bool:
    module = shader.module
    shifts = (Op.ShiftLeftLogical, Op.ShiftRightLogical, Op.ShiftRightArithmetic)
    masks_shifts = module.words[2] >> 16 == _TINT and _has(module, *shifts)
    return masks_shifts or (_is_from_webgpu(module) and _has(module, *_GUARDED_BY_WEBGPU))


def _is_positive_constant(module: Module, value: int) -> bool:
    definition = module.values[value]
    return definition.opcode == Op.Constant and not definition.operands[-1] >> 31


def _may_overflow_division(shader: Shader) -> bool:
    module = shader.module
    return not all(_is_positive_constant(module, each.operands[3]) for each in module.all(Op.SDiv))


def _has_varying_bit_fields(shader: Shader) -> bool:
    module = shader.module

    def is_varying(field: Instruction) -> bool:
        offset, count = (module.known_constant(each) for each in field.operands[-2:])
        result = shader.leaf_type(field.operands[0])
        return offset is None or count is None or not result or offset + count > result.scalar.bits

    return any(is_varying(each) for opcode in _BIT_FIELDS for each in module.all(opcode))


def _has_partial_functions(shader: Shader) -> bool:
    module = shader.module
    called = {each.operands[3] for each in module.extended(GLSL_SET)}
    return not _PARTIAL_FUNCTIONS.isdisjoint(called) or _has(module, Op.FMod, Op.FRem)


def _has_other_barriers(shader: Shader) -> bool:
    module = shader.module
    scopes = {module.known_constant(each.operands[0]) for each in module.all(Op.ControlBarrier)}
    is_patch = any(e.model == ExecutionModel.TessellationControl for e in module.entry_points)
    return bool(scopes - {Scope.Workgroup} or (scopes and is_patch))


BLIND_SPOTS = (
    BlindSpot(BOUNDS, "the bound range of a uniform buffer", _reads_uniform_blocks),
    BlindSpot(BOUNDS, "addresses that stray into another live buffer", _uses_addresses),
    BlindSpot(BOUNDS, "the alignment of addresses and matrices", _assumes_alignment),
    BlindSpot(BOUNDS, "indexes that Dawn or naga has clamped", _has_webgpu_clamps),
    BlindSpot(RACES, "races on buffers", _writes_buffers),
    BlindSpot(RACES, "races on images", _writes_images),
    BlindSpot(RACES, "races on outputs and task payloads", _writes_shared_outputs),
    BlindSpot(RACES, "atomics of a narrow scope", _has_narrow_atomics),
    BlindSpot(RACES, "availability and visibility", _must_publish_shared_memory),
    BlindSpot(UNINIT, "buffers that nothing has written", _reads_buffers),
    BlindSpot(UNINIT, "images that nothing has written", _reads_images),
    BlindSpot(UNINIT, "inputs that nothing has written", _reads_other_stages),
    BlindSpot(UNINIT, "outputs that are never written", _has_outputs),
    BlindSpot(UNINIT, "copies of whole objects", lambda e: _has(e.module, Op.CopyMemory)),
    BlindSpot(UNINIT, "declarations in loops, without debug info", _hides_declarations_in_loops),
    BlindSpot(BARRIER, "barriers of a subgroup or a patch", _has_other_barriers),
    BlindSpot(ARITHMETIC, "INT_MIN / -1", _may_overflow_division),
    BlindSpot(ARITHMETIC, "% of a negative number", lambda e: _has(e.module, Op.SRem, Op.SMod)),
    BlindSpot(ARITHMETIC, "bit fields past their word", _has_varying_bit_fields),
    BlindSpot(ARITHMETIC, "the domains of pow, sqrt, clamp and the like", _has_partial_functions),
    BlindSpot(ARITHMETIC, "operations that Dawn or naga has guarded", _has_webgpu_guards),
)


class ScopePass(Pass):
    name = "scope"

    def concerns_module(self) -> bool:
        return any(spot.check in self.inspection.traps for spot in BLIND_SPOTS)

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        for spot in BLIND_SPOTS:
            if spot.check in self.inspection.traps and spot.is_in(self.shader):
                report.out_of_scope.append((spot.check, spot.subject))
