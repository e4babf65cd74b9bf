"""Cases that tests make without a device."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from building import TESTS, compile_source

from gpusonde.cases.contents import Contents, Piece
from gpusonde.cases.manifest import (
    FORMAT,
    VERSION,
    Binding,
    Buffer,
    Descriptor,
    Device,
    Manifest,
    Range,
)

STORED_CASE = TESTS / "traces" / "case-version-1"
BUFFER = Piece(False, 0)
_PRELUDE = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
"""


def code_of(declarations, body, *flags):
    """`i` is the invocation."""
    source = f"{_PRELUDE}{declarations}\nvoid main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
    return compile_source("test.comp", source, *flags).read_bytes()


def as_bytes(array):
    return np.frombuffer(array.tobytes(), np.uint8)


def case_of(code, recorded, name="data", texels="", **parts):
    """Its one buffer, at binding 0, had zeros before the launch and `recorded` after it."""
    after = as_bytes(recorded)
    kind = "storage texel buffer" if texels else "storage buffer"
    descriptor = Descriptor(range=Range(0, 0, after.size, texels))
    usual = {
        "bindings": (Binding(0, 0, kind, (descriptor,), name, writes=True),),
        "buffers": (Buffer(after.size, is_written=True),),
    }
    head = FORMAT, VERSION, "test", 1, Device("none"), "main", (1, 1, 1), True
    manifest = Manifest(*head, **usual | parts)
    return Contents(manifest, code, {BUFFER: np.zeros_like(after)}, {BUFFER: after})


def copy_of_stored_case():
    return Path(shutil.copytree(STORED_CASE, "case"))


@contextmanager
def edited_manifest(folder):
    path = folder / "case.json"
    manifest = json.loads(path.read_text())
    yield manifest
    path.write_text(json.dumps(manifest))
