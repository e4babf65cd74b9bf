"""Writes and runs scripts for programs/descriptors.c, whose head lists the verbs."""

import hashlib
from pathlib import Path

from building import compile_source
from running import command, observe

import gpusonde

_PRELUDE = """#version 460
#extension GL_EXT_debug_printf : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_samplerless_texture_functions : require
"""
# A triangle that covers the target, for a vertex shader's body.
COVER = "gl_Position = vec4(gl_VertexIndex / 2 * 4 - 1, gl_VertexIndex % 2 * 4 - 1, 0, 1);"


def glsl(declarations, body, name="test.comp", size=1):
    """A shader for the verb `pipeline`, of the stage that `name` ends in. `body` is at line 1."""
    group = f"layout(local_size_x = {size}) in;" if name.endswith(".comp") else ""
    source = f"{_PRELUDE}{declarations}\n{group}\nvoid main() {{\n#line 1\n{body}\n}}\n"
    return compile_source(name, source)


def script_file(script):
    """A file of that text in the current folder. A semicolon ends a line too."""
    path = Path(f"{hashlib.sha256(script.encode()).hexdigest()[:8]}.script").absolute()
    path.write_text(script.replace(";", "\n"))
    return path


def scripted(script, extensions="", **settings):
    """The command that runs it. `extensions` is programs/gpu.c's with=, such as "push,null"."""
    settings = {"address": int("&" in script), "stores": 1, "with": extensions} | settings
    return command("descriptors", script=script_file(script), **settings)


def run_script(script, *options, trace="trace", status=0, validate=True, env=None, **settings):
    """Its result and its trace under `gpusonde run` with those options."""
    program = scripted(script, **settings)
    options = ("-o", trace, "--force", *options)
    result = observe(program, *options, status=status, validate=validate, env=env)
    return result, gpusonde.open(trace)


def printed(result, name):
    """The words of each `print` of that buffer."""
    lines = [line.split()[1:] for line in result.lines if line.startswith(f"{name}:")]
    return [[int(word) for word in line] for line in lines]
