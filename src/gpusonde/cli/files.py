"""Reads and writes the files that a user names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from gpusonde.errors import Error
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import MAX_MODULE_BYTES, ModuleError
from gpusonde.text import readable_size
from gpusonde.trace.folder import trace_having
from gpusonde.trace.permissions import create_file, permissions_of

_READ_BYTES = 1 << 20


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size <= limit:
            # A pipe or a device has no size to check beforehand.
            with path.open("rb") as stream:
                data = bytearray()
                while len(data) <= limit and (part := stream.read(_READ_BYTES)):
                    data += part
                if len(data) <= limit:
                    return bytes(data)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    raise Error(f"{path} is over the limit of {readable_size(limit)}")


@contextmanager
def naming_module_errors(path: Path) -> Iterator[None]:
    """Turns a ModuleError into an Error that begins with the module's path."""
    try:
        yield
    except ModuleError as error:
        raise Error(f"{path}: {error}") from error


def read_shader(path: Path) -> Shader:
    with naming_module_errors(path):
        return Shader(read_bytes(path, MAX_MODULE_BYTES), path.name)


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[BinaryIO]:
    """A stream to write `path` through. The file appears whole or not at all.

    One that it replaces keeps its permissions.
    """
    if trace := trace_having(path):
        raise Error(f"{path} is a part of the trace {trace}; not even --force replaces it")
    if path.is_file() and not force:
        raise Error(f"{path} exists; add --force to replace it")
    # A device or a pipe is written to, not replaced.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else Path(os.path.realpath(path))
    draft = target if in_place else target.with_name(f".gpusonde-{os.getpid()}.part")
    try:
        with draft.open("wb") if in_place else create_file(draft, permissions_of(target)) as stream:
            yield stream
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not in_place:
            with suppress(OSError):
                draft.unlink()
