"""Finds the stages that ask for more shared memory or a larger workgroup than their device has.

This is judged before the driver sees the pipeline, since it may then refuse it or crash.
"""

from collections.abc import Mapping

from gpusonde.collector.shaders.stages import entry_point, models_of
from gpusonde.events.site_kinds import BOUNDS, TOO_LARGE
from gpusonde.events.sites import Site
from gpusonde.passes.shader import Shader
from gpusonde.runtimes.kernel_book import StageSpec
from gpusonde.spirv.analysis.demands import WORKGROUP_STAGES, Demands
from gpusonde.spirv.ir.module import Instruction


def has_workgroups(stage_bit: int) -> bool:
    return any(model in WORKGROUP_STAGES for model in models_of(stage_bit))


def excess_sites(code: bytes, stage: StageSpec, limits: Mapping[str, int]) -> list[Site]:
    """Returns a site for each limit that is passed. Raises Error if a size cannot be worked out."""
    shader = Shader(code, stage.shader.debug_name)
    entry = entry_point(shader.module, stage.entry, stage.bit)
    demands, sites = Demands(shader.module, entry, stage.constants), []
    for limit, amount, text in demands.of_workgroup():
        if amount > limits.get(limit, amount):
            asked, allowed = text.format(f"{amount:,}"), f"{limits[limit]:,}"
            message = f"the shader asks for {asked}, but the device's {limit} is {allowed}"
            sites.append(shader.site(BOUNDS, _start(shader, demands), TOO_LARGE + message, ()))
    return sites


def _start(shader: Shader, demands: Demands) -> Instruction:
    """A declaration has no line, so this takes the entry point's first instruction with one."""
    body = shader.blocks.function_of(shader.module.values[demands.entry.function])
    return next((each for each in body if shader.lines.line_of(each)), body[0])
