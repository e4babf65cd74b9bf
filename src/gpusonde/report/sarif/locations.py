"""SARIF's locations, from the file names that a shader's compiler recorded."""

import posixpath
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

# GitHub shows no result that lacks a file, and opens a new alert when the file's name changes.
# So this stands in for one, and not the shader's id, which changes with every edit.
NO_SOURCE = "no-source"
_DRIVE = re.compile(r"[A-Za-z]:/")


def location(file: str, line: int | None, kernel: str = "") -> dict[str, Any]:
    uri = uri_of(file)
    artifact = {"uri": uri} if uri.startswith("file:") else {"uri": uri, "uriBaseId": "%SRCROOT%"}
    region = {"startLine": max(line or 1, 1) if file else 1}
    result: dict[str, Any] = {"physicalLocation": {"artifactLocation": artifact, "region": region}}
    if kernel:
        result["logicalLocations"] = [{"name": kernel, "kind": "function"}]
    return result


def uri_of(file: str) -> str:
    """It is relative to the working folder, unless the file is known to lie elsewhere."""
    if not file:
        return NO_SOURCE
    name = posixpath.normpath(file.replace("\\", "/"))
    if _DRIVE.match(name):
        return f"file:///{name[:2]}{quote(name[2:])}"
    if not name.startswith("/"):
        # The compiler ran in a folder that is not known, most often a build folder below this one.
        return quote("/".join(each for each in name.split("/") if each != "..")) or NO_SOURCE
    path = Path(name)
    with suppress(OSError, RuntimeError, ValueError):
        # The working folder's own name has no links in it.
        for each in (path, path.resolve()):
            if each.is_relative_to(Path.cwd()):
                return quote(bytes(each.relative_to(Path.cwd())))
    return PurePosixPath(name).as_uri()
