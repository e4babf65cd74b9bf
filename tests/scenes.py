"""Runs programs/scene.c with shaders that print which launch they really are."""

from building import compile_source
from running import command, observe

import gpusonde

SHAPES = [
    "c(ab)c(a)",
    "c[ab][b]c",
    "csccec<saesbe)c",
    "c/(a)/cc",
    "c{a)/~b)c",
    "{a)//~b)/c",
    "c{a)~b)c",
    "(ia)s(b)ce",
]
_SOURCE = """#version 460
#extension GL_EXT_debug_printf : require
layout(push_constant) uniform Constants {{ uint place; }};
void main() {{ {body} }}
"""
_BODIES = {
    "a.vert": 'if (gl_VertexIndex == 0) debugPrintfEXT("a %u", place);',
    "b.vert": 'if (gl_VertexIndex == 0) debugPrintfEXT("b %u", place);',
    "c.comp": 'debugPrintfEXT("c %u", place);',
}


def scene_shader(name, body=None):
    return compile_source(name, _SOURCE.format(body=body or _BODIES[name]), "-g")


def scene(steps, **settings):
    shaders = {name[0]: scene_shader(name) for name in _BODIES}
    if "m" in steps:
        settings["with"] = "multi_draw"
    return command("scene", do=steps, passes=int("]" in steps), **shaders | settings)


def traced_scene(steps, *options, validate=True, **settings):
    """Its result and its trace."""
    result = observe(
        scene(steps, **settings), "-o", "trace", "--force", *options, validate=validate
    )
    return result, gpusonde.open("trace")


def rows(table, *columns):
    return [tuple(row.values()) for row in table.select(columns).to_pylist()]
