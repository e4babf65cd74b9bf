"""Runs Khronos' programs. They are optional, so a missing one says what to install."""

import platform
import re
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpusonde.errors import Error

_MOST_SECONDS = 120
# On a malformed module, SPIRV-Cross can take a gigabyte each second without end.
_BYTES_FOR_ANY_INPUT, _BYTES_FOR_EACH_BYTE = 1 << 30, 256
_SAYS_NOTHING = re.compile("compilation terminated|No code generated|SPIR-V is not generated")
# Held while a tool runs. A run collects every child that ends, and must wait for this first: a tool
# whose status it took would seem to have succeeded.
TOOL_RUNNING = threading.Lock()


class Tool(NamedTuple):
    program: str
    project: str
    package: str  # Debian's


SPIRV_DIS = Tool("spirv-dis", "SPIRV-Tools", "spirv-tools")
SPIRV_CROSS = Tool("spirv-cross", "SPIRV-Cross", "spirv-cross")
SPIRV_VAL = Tool("spirv-val", "SPIRV-Tools", "spirv-tools")


class ToolError(Error):
    """The program is missing, or refused its input."""


def run_tool(
    tool: Tool, arguments: Sequence[str], given: bytes = b"", folder: str | None = None
) -> bytes:
    """Returns its standard output. `given` is its standard input, and it runs in `folder`."""
    command = [tool.program, *arguments]
    try:
        with TOOL_RUNNING:
            done = _run_within_limits(command, given, folder)
    except FileNotFoundError as error:
        raise ToolError(
            f"{tool.program} is not on the PATH; install {tool.project} "
            f"(on Debian, apt install {tool.package}), or the Vulkan SDK"
        ) from error
    except OSError as error:
        raise ToolError(f"cannot run {tool.program}: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise ToolError(f"{tool.program} took over {_MOST_SECONDS} s") from error
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()
        # glslang follows its errors with a count of them.
        said = [line.strip() for line in said if line and not _SAYS_NOTHING.search(line)]
        reason = "; ".join(said[:3]) or f"status {done.returncode}"
        raise ToolError(f"{Path(tool.program).name} failed: {reason}")
    return done.stdout


def _run_within_limits(
    command: list[str], given: bytes, folder: str | None
) -> subprocess.CompletedProcess[bytes]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder) as process:
        try:
            _limit_memory(process.pid, _BYTES_FOR_ANY_INPUT + _BYTES_FOR_EACH_BYTE * len(given))
            output, errors = process.communicate(given, _MOST_SECONDS)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _limit_memory(process: int, size: int) -> None:
    if platform.system() == "Linux":
        import resource

        # It may have ended, or have a lower limit already.
        with suppress(OSError, ValueError):
            resource.prlimit(process, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(process, resource.RLIMIT_DATA, (size, size))
