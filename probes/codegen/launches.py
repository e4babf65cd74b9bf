"""A hook for every command that launches shaders, found in the registry so that none is missed."""

import re
from collections.abc import Iterator
from typing import Any

from probes.codegen.vulkan import distinct_commands, slot_name

_LAUNCH = re.compile(
    r"vkCmd(Draw|Dispatch|TraceRays|ExecuteGeneratedCommands|Cu(da)?LaunchKernel|SubpassShading).*"
)
# By the start of a command's name. The first that fits counts.
_POINTS = {
    "vkCmdDispatchDataGraph": "POINT_NONE",
    "vkCmdDispatch": "POINT_COMPUTE",
    "vkCmdDraw": "POINT_GRAPHICS",
    "vkCmdTraceRays": "POINT_RAYS",
    "vkCmdExecuteGeneratedCommands": "POINT_LAST",
    "vkCmd": "POINT_NONE",
}
# A command that has the first of these parameters has that size.
_SIZES = {
    "groupCountX": ("groupCountX", "groupCountY", "groupCountZ"),
    "width": ("width", "height", "depth"),
    "vertexCount": ("vertexCount", "instanceCount", "1"),
    "indexCount": ("indexCount", "instanceCount", "1"),
    "taskCount": ("taskCount", "1", "1"),
    "pVertexInfo": (
        "drawCount ? launch_total(drawCount, &pVertexInfo->vertexCount, stride) : 0",
        "instanceCount",
        "drawCount",
    ),
    "pIndexInfo": (
        "drawCount ? launch_total(drawCount, &pIndexInfo->indexCount, stride) : 0",
        "instanceCount",
        "drawCount",
    ),
}
# The event in the log: by the start of the command's name, and a parameter that it must have.
_EVENTS = (
    ("vkCmdDispatch", "groupCountX", "DISPATCH"),
    ("vkCmdDispatchIndirect", "buffer", "DISPATCH_INDIRECT"),
    ("vkCmdDrawMulti", "drawCount", "DRAW_MULTI"),
    ("vkCmdDraw", "vertexCount", "DRAW"),
    ("vkCmdDraw", "indexCount", "DRAW_INDEXED"),
    ("vkCmdDrawMesh", "groupCountX", "DRAW_MESH"),
    ("vkCmdDrawMesh", "taskCount", "DRAW_MESH"),
    ("vkCmdDraw", "drawCount", "DRAW_INDIRECT"),
    ("vkCmdDraw", "maxDrawCount", "DRAW_INDIRECT"),
    ("vkCmdTraceRays", "width", "TRACE_RAYS"),
    ("vkCmdTraceRaysIndirect", "indirectDeviceAddress", "TRACE_RAYS_INDIRECT"),
)


def launch_commands() -> list[Any]:
    return [
        each
        for each in distinct_commands()
        if "action" in each.tasks and _LAUNCH.fullmatch(each.name)
    ]


def launches_source() -> Iterator[str]:
    yield '#include "vulkan/commands/launches.h"'
    for number, command in enumerate(launch_commands()):
        parameters = ", ".join(each.cDeclaration.strip() for each in command.params)
        arguments = ", ".join(each.name for each in command.params)
        yield f"static void launch_{command.name}({parameters}) {{"
        yield f"    Launch launch = {{{', '.join(_members(number, command))}}};"
        yield "    BegunLaunch begun ="
        yield "        launch_begin(commandBuffer, &launch, __builtin_return_address(0));"
        yield f"    dispatch_of(commandBuffer)->below_launches.{slot_name(command)}({arguments});"
        yield "    launch_end(begun);\n}"
    yield "const Hook launch_hooks[] = {"
    for command in launch_commands():
        yield f"HOOK({slot_name(command)}, launch_{command.name}, &settings.launches),"
    yield "{0}};"


def _members(number: int, command: Any) -> Iterator[str]:
    name, parameters = command.name, {each.name for each in command.params}
    yield f".command = {number}"
    yield f".point = {next(point for start, point in _POINTS.items() if name.startswith(start))}"
    events = (e for start, needed, e in _EVENTS if name.startswith(start) and needed in parameters)
    event = next(events, "OTHER_LAUNCH")
    yield f".event = EVENT_{event}"
    for parameter in parameters & _SIZES.keys():
        x, y, z = _SIZES[parameter]
        yield f".has_size = true, .x = {x}, .y = {y}, .z = {z}"
    if event in ("DISPATCH_INDIRECT", "DRAW_INDIRECT"):
        yield ".buffer = buffer"
    if event == "DISPATCH_INDIRECT":
        yield ".offset = offset"
    if "baseGroupX" in parameters:
        yield ".base = {baseGroupX, baseGroupY, baseGroupZ}"
    for parameter in parameters & {"drawCount", "maxDrawCount"}:
        yield f".count = {parameter}"
