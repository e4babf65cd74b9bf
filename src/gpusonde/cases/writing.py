"""Writes a case to a folder."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
import numpy as np
from zlib_ng.zlib_ng import crc32

from gpusonde.cases import folder as files
from gpusonde.cases.contents import Contents, Piece, Pieces, level_shape
from gpusonde.cases.variables import variables_of
from gpusonde.errors import Error
from gpusonde.spirv.ir.module import Module, malformed_as_error
from gpusonde.spirv.ir.spec import Op, SourceLanguage
from gpusonde.spirv.source.decompiling import decompile
from gpusonde.spirv.source.sources import embedded_sources, is_written_in

# What glslang puts before the text of a file.
_PREAMBLE = re.compile(r"\A(// OpModuleProcessed .*\n)+#line 1\n")


def write_case(contents: Contents, folder: Path) -> str:
    """Replaces the case that is there, but only once the new one is whole.

    Returns why the case has no source, or nothing if it has.
    """
    source = obstacle = ""
    try:
        with malformed_as_error():
            source = _source(contents.interface.module)
    except Error as error:
        obstacle = str(error)
    is_new = not os.path.lexists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The program may have put files there since the run began.
        files.require_replaceable(folder)
        with tempfile.TemporaryDirectory(prefix=files.DRAFT_PREFIX, dir=folder) as name:
            _write_files(contents, source, Path(name))
            _swap(Path(name), folder)
    except OSError as error:
        raise Error(f"cannot write the case to {folder}: {error.strerror or error}") from error
    finally:
        if is_new:
            # This fails if the case is in it.
            with suppress(OSError):
                folder.rmdir()
    return obstacle


def _swap(draft: Path, folder: Path) -> None:
    """The manifest leaves first and comes last, so that none describes another case's files."""
    new = sorted(draft.iterdir(), key=lambda each: each.name == files.MANIFEST)
    old = sorted(files.own_files(folder), key=lambda each: each.name != files.MANIFEST)
    moves = [(each, draft / f"old-{each.name}") for each in old]
    moves += [(each, folder / each.name) for each in new]
    with ExitStack() as undoing:
        for source, target in moves:
            source.rename(target)
            undoing.callback(target.rename, source)
        undoing.pop_all()


def _write_files(contents: Contents, source: str, folder: Path) -> None:
    (folder / files.MODULE).write_bytes(contents.code)
    if source:
        (folder / files.SOURCE).write_text(source, "utf-8")
    checksums = {files.MODULE: crc32(contents.code)}
    for name, array in _arrays(contents):
        _save(array, folder / name)
        checksums[name] = crc32(array.data)
    manifest = msgspec.structs.replace(contents.manifest, checksums=checksums)
    (folder / files.MANIFEST).write_bytes(
        msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    )


def _save(array: np.ndarray, path: Path) -> None:
    # np.save does not notice when its last write fails, as on a full disk.
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, np.lib.format.header_data_from_array_1_0(array)
        )
        stream.write(array.data)


def _arrays(contents: Contents) -> Iterator[tuple[str, np.ndarray]]:
    """A buffer has the type of its variables, if they agree on a plain one."""
    types: dict[Piece, set[np.dtype]] = {piece: set() for piece in contents.before}
    for each in variables_of(contents):
        types[each.piece].add(each.type)
    moments: dict[str, Pieces] = {files.BEFORE: contents.before, files.AFTER: contents.after}
    for moment, pieces in moments.items():
        for piece, data in pieces.items():
            array: np.ndarray = data
            if piece.is_image:
                element, shape = level_shape(contents.manifest.images[piece.number], piece.level)
                array = data.view(element).reshape(shape)
            elif len(types[piece]) == 1:
                [element] = types[piece]
                if element.names is None and data.size % element.itemsize == 0:
                    array = data.view(element)
            yield files.array_file(piece, moment), array


def _source(module: Module) -> str:
    """Its own GLSL, if it embeds all of that in one file, and otherwise what SPIRV-Cross makes."""
    texts = list(embedded_sources(module).values())
    is_glsl = any(is_written_in(module, e) for e in (SourceLanguage.GLSL, SourceLanguage.ESSL))
    # What the compiler's command line defined is not in the text.
    defines = len(texts) == 1 and "OpModuleProcessed define-macro" in texts[0]
    defines = defines or any(
        e.string(0).startswith("define-macro") for e in module.all(Op.ModuleProcessed)
    )
    if is_glsl and len(texts) == 1 and "#version" in texts[0] and not defines:
        return _PREAMBLE.sub("", texts[0])
    return "".join(f"{line}\n" for line in decompile(module).lines.values())
