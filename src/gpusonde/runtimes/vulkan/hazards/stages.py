"""Vulkan's pipeline stages and kinds of access, and the scopes that a barrier's masks stand for."""

from collections.abc import Iterable
from enum import Enum, IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpusonde.printf.cells import Array
from gpusonde.spirv.ir.spec import ExecutionModel
from gpusonde.wire.vulkan_calls import Scopes

STAGE_COUNT = 64


class Stage(IntEnum):
    """The place of a bit of VkPipelineStageFlags2."""

    TOP_OF_PIPE = 0
    DRAW_INDIRECT = 1
    VERTEX_INPUT = 2
    VERTEX_SHADER = 3
    TESSELLATION_CONTROL_SHADER = 4
    TESSELLATION_EVALUATION_SHADER = 5
    GEOMETRY_SHADER = 6
    FRAGMENT_SHADER = 7
    EARLY_FRAGMENT_TESTS = 8
    LATE_FRAGMENT_TESTS = 9
    COLOR_ATTACHMENT_OUTPUT = 10
    COMPUTE_SHADER = 11
    TRANSFER = 12
    BOTTOM_OF_PIPE = 13
    ALL_GRAPHICS = 15
    ALL_COMMANDS = 16
    CONDITIONAL_RENDERING = 18
    TASK_SHADER = 19
    MESH_SHADER = 20
    RAY_TRACING_SHADER = 21
    FRAGMENT_SHADING_RATE_ATTACHMENT = 22
    FRAGMENT_DENSITY_PROCESS = 23
    TRANSFORM_FEEDBACK = 24
    ACCELERATION_STRUCTURE_COPY = 28
    COPY = 32
    RESOLVE = 33
    BLIT = 34
    CLEAR = 35
    INDEX_INPUT = 36
    VERTEX_ATTRIBUTE_INPUT = 37
    PRE_RASTERIZATION_SHADERS = 38


_MEMORY_READ, _MEMORY_WRITE, _SHADER_READ = 1 << 15, 1 << 16, 1 << 5


class Kind(Enum):
    """A kind of access: the flag that names it in any barrier, and all those that include it."""

    INDIRECT = "INDIRECT_COMMAND_READ", 1 | _MEMORY_READ
    # Earlier versions of the specification counted uniform reads among a shader's reads.
    UNIFORM = "UNIFORM_READ", 1 << 3 | _SHADER_READ | _MEMORY_READ
    SAMPLED = "SHADER_READ", 1 << 32 | _SHADER_READ | _MEMORY_READ
    STORAGE = "SHADER_READ", 1 << 33 | _SHADER_READ | _MEMORY_READ
    TRANSFER_READ = "TRANSFER_READ", 1 << 11 | _MEMORY_READ
    SHADER_WRITE = "SHADER_WRITE", 1 << 6 | 1 << 34 | _MEMORY_WRITE
    TRANSFER_WRITE = "TRANSFER_WRITE", 1 << 12 | _MEMORY_WRITE

    def __init__(self, flag: str, flags: int) -> None:
        self.flag, self.flags = flag, flags


def _mask(stages: Iterable[int]) -> int:
    return sum(1 << each for each in set(stages))


_EVERY = (1 << STAGE_COUNT) - 1
TRANSFERS = (Stage.COPY, Stage.RESOLVE, Stage.BLIT, Stage.CLEAR)
_GEOMETRY = (
    *(Stage.VERTEX_SHADER, Stage.TESSELLATION_CONTROL_SHADER),
    *(Stage.TESSELLATION_EVALUATION_SHADER, Stage.GEOMETRY_SHADER),
)
_INPUTS = (Stage.INDEX_INPUT, Stage.VERTEX_ATTRIBUTE_INPUT)
_MESHES = (Stage.TASK_SHADER, Stage.MESH_SHADER)
_FRAGMENTS = (
    *(Stage.FRAGMENT_SHADING_RATE_ATTACHMENT, Stage.EARLY_FRAGMENT_TESTS, Stage.FRAGMENT_SHADER),
    *(Stage.LATE_FRAGMENT_TESTS, Stage.COLOR_ATTACHMENT_OUTPUT),
)
# Each in its logical order.
_PIPELINES = (
    (Stage.DRAW_INDIRECT, *_INPUTS, *_GEOMETRY, Stage.TRANSFORM_FEEDBACK, *_FRAGMENTS),
    (Stage.DRAW_INDIRECT, *_MESHES, *_FRAGMENTS),
    (Stage.FRAGMENT_DENSITY_PROCESS, *_FRAGMENTS[1:]),
    (Stage.DRAW_INDIRECT, Stage.COMPUTE_SHADER),
    (Stage.DRAW_INDIRECT, Stage.RAY_TRACING_SHADER),
)
_GROUPS = {
    Stage.ALL_COMMANDS: _EVERY,
    Stage.ALL_GRAPHICS: _mask([*_PIPELINES[0], *_MESHES, Stage.CONDITIONAL_RENDERING]),
    Stage.TRANSFER: _mask([*TRANSFERS, Stage.ACCELERATION_STRUCTURE_COPY]),
    Stage.VERTEX_INPUT: _mask(_INPUTS),
    Stage.PRE_RASTERIZATION_SHADERS: _mask([*_GEOMETRY, *_MESHES]),
    # Programs, and the validation layer, differ on which of the two a fill or an update is.
    Stage.COPY: _mask([Stage.CLEAR]),
}
_OF_MODELS = {
    ExecutionModel.Vertex: Stage.VERTEX_SHADER,
    ExecutionModel.TessellationControl: Stage.TESSELLATION_CONTROL_SHADER,
    ExecutionModel.TessellationEvaluation: Stage.TESSELLATION_EVALUATION_SHADER,
    ExecutionModel.Geometry: Stage.GEOMETRY_SHADER,
    ExecutionModel.Fragment: Stage.FRAGMENT_SHADER,
    ExecutionModel.GLCompute: Stage.COMPUTE_SHADER,
    **dict.fromkeys((ExecutionModel.TaskEXT, ExecutionModel.TaskNV), Stage.TASK_SHADER),
    **dict.fromkeys((ExecutionModel.MeshEXT, ExecutionModel.MeshNV), Stage.MESH_SHADER),
}
_SHADERS = (*dict.fromkeys(_OF_MODELS.values()), Stage.RAY_TRACING_SHADER)
_WRITES = {
    **dict.fromkeys(_SHADERS, Kind.SHADER_WRITE),
    **dict.fromkeys(TRANSFERS, Kind.TRANSFER_WRITE),
}
_READS = (
    (Stage.DRAW_INDIRECT, Kind.INDIRECT),
    *((each, Kind.TRANSFER_READ) for each in TRANSFERS),
    *((each, kind) for each in _SHADERS for kind in (Kind.UNIFORM, Kind.SAMPLED, Kind.STORAGE)),
)
# A queue has a clock for each stage, and then one for each way to read.
READ_ROWS = {each: STAGE_COUNT + place for place, each in enumerate(_READS)}
ROW_COUNT = STAGE_COUNT + len(_READS)


def stage_of_model(model: int) -> Stage:
    return _OF_MODELS.get(model, Stage.RAY_TRACING_SHADER)


def named_stages(mask: int) -> int:
    """The stages whose accesses a mask can name."""
    for group, members in _GROUPS.items():
        if mask >> group & 1:
            mask |= members
    return mask


def _with_neighbours(mask: int, step: int, first: Stage, last: Stage) -> int:
    named = mask = named_stages(mask)
    if named >> last & 1:
        return _EVERY
    for pipeline in _PIPELINES:
        stages = pipeline[::step]
        count = max((place + 1 for place, e in enumerate(stages) if named >> e & 1), default=0)
        mask |= _mask(stages[:count])
    return mask | 1 << first


def _places(mask: int) -> Array:
    return np.array([each for each in range(STAGE_COUNT) if mask >> each & 1], np.intp)


@lru_cache(maxsize=1024)
def first_stages(mask: int) -> Array:
    """Those of a first synchronization scope, which has the logically earlier ones too."""
    return _places(_with_neighbours(mask, 1, Stage.TOP_OF_PIPE, Stage.BOTTOM_OF_PIPE))


@lru_cache(maxsize=1024)
def second_stages(mask: int) -> Array:
    return _places(_with_neighbours(mask, -1, Stage.BOTTOM_OF_PIPE, Stage.TOP_OF_PIPE))


class Dependency(NamedTuple):
    """What one barrier's masks stand for."""

    masks: Scopes
    first: Array  # stages
    second: Array
    available: Array  # the stages whose writes it makes available
    visible: frozenset[int]  # the `READ_ROWS` to which it makes writes visible
    rows: Array  # those and the second stages


@lru_cache(maxsize=1024)
def dependency_of(data: bytes) -> Dependency:
    masks = Scopes.from_buffer_copy(data)
    sources, targets = named_stages(masks.source_stages), named_stages(masks.target_stages)
    available = sources & _mask(
        e for e, kind in _WRITES.items() if kind.flags & masks.source_accesses
    )
    visible = frozenset(
        row
        for (stage, kind), row in READ_ROWS.items()
        if targets >> stage & 1 and kind.flags & masks.target_accesses
    )
    first, second = first_stages(masks.source_stages), second_stages(masks.target_stages)
    rows = np.array([*second, *visible], np.intp)
    return Dependency(masks, first, second, _places(available), visible, rows)
