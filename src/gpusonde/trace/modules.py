"""The shader modules that a trace keeps: one file each, named by its id."""

import re
from pathlib import Path

from gpusonde.errors import Error
from gpusonde.events.origins import ShaderInfo
from gpusonde.events.sites import shader_id
from gpusonde.spirv.ir.module import MAX_MODULE_BYTES
from gpusonde.trace.folder import MODULES, TraceFolder, damaged, open_part

_ID = re.compile("[0-9a-f]{8}")


def save_module(folder: TraceFolder, shader: ShaderInfo) -> None:
    (folder.path / MODULES).mkdir(exist_ok=True)
    with folder.create(f"{MODULES}/{shader.id}.spv") as file:
        file.write(shader.code)


def remove_modules(folder: Path) -> None:
    """Those of the trace that is being replaced. Any other file there stays."""
    for path in (folder / MODULES).glob("*.spv"):
        if _ID.fullmatch(path.stem):
            path.unlink()


def load_module(folder: Path, shader: ShaderInfo | None) -> bytes:
    if shader is None or not shader.is_saved:
        raise Error(
            f"{folder} has no code of its shaders: it was saved with --no-shaders, or by an "
            "earlier release"
        )
    if not _ID.fullmatch(shader.id):
        raise damaged(folder, "a shader has an impossible id")
    name = f"{MODULES}/{shader.id}.spv"
    try:
        with open_part(folder, name, MAX_MODULE_BYTES) as stream:
            code = stream.read()
    except OSError as error:
        raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error
    if shader_id(code) != shader.id:
        raise damaged(folder, f"{name} has changed since it was written")
    return code
