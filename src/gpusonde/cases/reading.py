"""Opens a case. It may come from a stranger, so nothing in it is trusted."""

import json
import math
import os
import stat
import warnings
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
from zlib_ng.zlib_ng import crc32

from gpusonde.cases import folder as files
from gpusonde.cases.consistency import faults
from gpusonde.cases.contents import Bytes, Contents, piece_sizes, written_pieces
from gpusonde.cases.manifest import FORMAT, MOST_BYTES, VERSION, Manifest
from gpusonde.errors import Error
from gpusonde.spirv.ir.module import MAX_MODULE_BYTES, malformed_as_error
from gpusonde.text import shortened

_MOST_MANIFEST_BYTES = 16 << 20
_CHUNK = 1 << 22
# A mapping keeps a file descriptor, and a case may have thousands of small arrays.
_LEAST_MAPPED_BYTES = 1 << 20


class _Head(msgspec.Struct):
    """What every version begins with."""

    format: str = ""
    version: int = 0


class _DamageError(Error):
    pass


def read_case(folder: Path) -> Contents:
    """Its arrays are read-only, and the large ones are mapped."""
    try:
        if folder.name == files.MANIFEST and folder.is_file():
            folder = folder.parent
        _require_manifest(folder)
        return _read(folder)
    except MemoryError as error:
        raise Error(f"there is not enough memory to open the case {folder}") from error
    except _DamageError as error:
        raise Error(f"the case {folder} is damaged: {shortened(str(error), 300)}") from error
    except OSError as error:
        name = Path(error.filename).name if error.filename else "the data"
        raise Error(f"cannot read {name} of the case {folder}: {error.strerror}") from error


def _require_manifest(folder: Path) -> None:
    try:
        (folder / files.MANIFEST).lstat()
    except FileNotFoundError:
        reason = f"it has no {files.MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise Error(f"{folder} is not a case: {reason}") from None
    except NotADirectoryError:
        raise Error(f"{folder} is not a case: it is not a folder") from None


def _read(folder: Path) -> Contents:
    manifest = _manifest(folder)
    code = _whole(folder / files.MODULE, MAX_MODULE_BYTES)
    _require_checksum(manifest, files.MODULE, crc32(code))
    sizes = piece_sizes(manifest)
    written = written_pieces(manifest) if manifest.has_outputs else []
    before, after = (
        {e: _array(folder / files.array_file(e, moment), sizes[e], manifest) for e in pieces}
        for moment, pieces in ((files.BEFORE, list(sizes)), (files.AFTER, written))
    )
    contents = Contents(manifest, code, before, after)
    try:
        with malformed_as_error():
            contents.interface.descriptors()
    except Error as error:
        raise _DamageError(f"{files.MODULE}: {error}") from error
    return contents


def _open(path: Path) -> BinaryIO:
    # A link could lead out of the folder, and a pipe would never end.
    if not stat.S_ISREG(path.lstat().st_mode):
        raise _DamageError(f"{path.name} is not a plain file")
    return path.open("rb")


def _whole(path: Path, most: int) -> bytes:
    with _open(path) as stream:
        if os.fstat(stream.fileno()).st_size > most:
            raise _DamageError(f"{path.name} is larger than the limit of {most >> 20} MiB")
        return stream.read()


def _manifest(folder: Path) -> Manifest:
    try:
        data = _whole(folder / files.MANIFEST, _MOST_MANIFEST_BYTES)
        text = data.decode(json.detect_encoding(data))
        head = msgspec.json.decode(text, type=_Head)
        if head.format != FORMAT:
            raise Error(f"{folder} is not a case: its {files.MANIFEST} is another program's")
        if head.version > VERSION:
            newer = (
                f"the case {folder} has version {shortened(str(head.version), 20)} of the format"
            )
            raise Error(f"{newer}, and this gpusonde reads up to {VERSION}; upgrade gpusonde")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _DamageError(f"{files.MANIFEST}: {error}") from error
    if fault := next(faults(manifest), ""):
        raise _DamageError(f"{files.MANIFEST}: {fault}")
    return manifest


def _require_checksum(manifest: Manifest, name: str, found: int) -> None:
    if manifest.checksums.get(name, found) != found:
        remedy = f"if you changed it, take its line out of the checksums in {files.MANIFEST}"
        raise _DamageError(f"{name} is not as it was saved; {remedy}")


def _array(path: Path, size: int, manifest: Manifest) -> Bytes:
    with _open(path) as stream:
        declared, start = _declared_bytes(stream, path.name), stream.tell()
        present = os.fstat(stream.fileno()).st_size - start
        if declared != size or present != size:
            own = present if declared == size else declared
            raise _DamageError(f"{path.name} has {own:,} bytes of data, and should have {size:,}")
        if size < _LEAST_MAPPED_BYTES:
            data = np.frombuffer(stream.read(size), np.uint8)
        else:
            data = np.asarray(np.memmap(stream, np.uint8, "r", start, (size,)))
        if path.name in manifest.checksums:
            _require_checksum(manifest, path.name, _checksum(stream, start))
        return data


def _checksum(stream: BinaryIO, start: int) -> int:
    """It reads the file, since pages that are touched through a mapping stay in memory."""
    stream.seek(start)
    checksum = 0
    while chunk := stream.read(_CHUNK):
        checksum = crc32(chunk, checksum)
    return checksum


def _declared_bytes(stream: BinaryIO, name: str) -> int:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            # A later version's header may be gigabytes long, and no plain array needs one.
            if np.lib.format.read_magic(stream) != (1, 0):
                raise ValueError
            shape, is_by_columns, element = np.lib.format.read_array_header_1_0(stream)
    except Exception as error:
        # NumPy parses the header as Python, and lets each of that parser's errors through.
        raise _DamageError(f"{name} is not a NumPy array") from error
    if is_by_columns or element.hasobject or not element.isnative:
        raise _DamageError(f"{name} is not an array of plain numbers in the order of C")
    size = int(element.itemsize * math.prod(shape))
    if not 0 <= size <= MOST_BYTES:
        raise _DamageError(f"{name} has an impossible shape")
    return size
