"""Which compiler made a module, as its header says."""

from gpusonde.spirv.ir.module import Module

# Their numbers in Khronos's registry of generators.
_TINT, _NAGA = 23, 28


def is_from_tint(module: Module) -> bool:
    """Tint is the compiler of Dawn."""
    tool, _ = module.generator
    return tool == _TINT


def is_from_naga(module: Module) -> bool:
    """naga writes its number where the version belongs."""
    return module.generator == (0, _NAGA)


def is_from_webgpu(module: Module) -> bool:
    return is_from_tint(module) or is_from_naga(module)
