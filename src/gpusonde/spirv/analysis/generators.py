"""Which compiler made a module, as its header says."""

from gpusonde.spirv.ir.module import Module

# Their numbers in Khronos's registry of generators.
_GLSLANG, _SHADERC, _DXC, _TINT, _NAGA = 8, 13, 14, 23, 28
_GLSLANG_WITH_BARRIER_SEMANTICS = 3
# Stands among a device's features if the process's Dawn clamps an index even where it need not.
TINT_CLAMPS_EVERY_INDEX = "Tint clamps every index"


def is_from_glslang(module: Module) -> bool:
    """shaderc is glslang with another number."""
    tool, _ = module.generator
    return tool in (_GLSLANG, _SHADERC)


def omits_barrier_semantics(module: Module) -> bool:
    """The first versions of glslang give `barrier()` none."""
    tool, version = module.generator
    return tool == _GLSLANG and version < _GLSLANG_WITH_BARRIER_SEMANTICS


def is_from_dxc(module: Module) -> bool:
    tool, _ = module.generator
    return tool == _DXC


def is_from_tint(module: Module) -> bool:
    """Tint is the compiler of Dawn."""
    tool, _ = module.generator
    return tool == _TINT


def is_from_naga(module: Module) -> bool:
    """naga writes its number where the version belongs."""
    return module.generator == (0, _NAGA)


def is_from_webgpu(module: Module) -> bool:
    return is_from_tint(module) or is_from_naga(module)
