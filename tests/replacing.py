"""A replacement shader for --replace, and what it and the original write."""

import struct
from pathlib import Path

HEAD = """#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
"""
DOUBLES = HEAD + "void main() { uint i = gl_GlobalInvocationID.x;\ndata[i] = 2 * i;\n}\n"
ORIGINAL, REPLACED = (1, 2, 3, 4), (0, 2, 4, 6)


def option(name, text, file="new.comp"):
    Path(file).write_text(text)
    return f"--replace={name}={file}"


def words(path="out"):
    return struct.unpack_from("4I", Path(path).read_bytes())
