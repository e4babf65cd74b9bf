"""Finds the entry point that a pipeline's stage runs."""

from gpusonde.errors import Error
from gpusonde.spirv.ir.module import EntryPoint, Module
from gpusonde.spirv.ir.spec import ExecutionModel

# In the order of the bits of VkShaderStageFlagBits.
_MODELS = (
    (ExecutionModel.Vertex,),
    (ExecutionModel.TessellationControl,),
    (ExecutionModel.TessellationEvaluation,),
    (ExecutionModel.Geometry,),
    (ExecutionModel.Fragment,),
    (ExecutionModel.GLCompute,),
    (ExecutionModel.TaskEXT, ExecutionModel.TaskNV),
    (ExecutionModel.MeshEXT, ExecutionModel.MeshNV),
    (ExecutionModel.RayGenerationKHR,),
    (ExecutionModel.AnyHitKHR,),
    (ExecutionModel.ClosestHitKHR,),
    (ExecutionModel.MissKHR,),
    (ExecutionModel.IntersectionKHR,),
    (ExecutionModel.CallableKHR,),
)
_MODELS_BY_BIT = {1 << place: models for place, models in enumerate(_MODELS)}


def models_of(stage_bit: int) -> tuple[int, ...]:
    return _MODELS_BY_BIT.get(stage_bit, ())


def entry_point(module: Module, name: str, stage_bit: int) -> EntryPoint:
    for each in module.entry_points:
        if each.name == name and each.model in models_of(stage_bit):
            return each
    raise Error(f"the original has no entry point {name!r} for its stage")
