"""`python -m stress.adversity [CONDITION...]` runs every command under each bad condition.

A command must then do all its work, or fail with one line that names the cause. The full and the
read-only disks are real ones, in a mount namespace, so this needs `unshare -rm`.
"""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from building import TESTS, compute
from running import GPUSONDE, Result, cli, command, execute

_BODY = 'data[i] = i; debugPrintfEXT("%u %f", i, sqrt(i - 1.0));'
_FIRMWARE = TESTS / "traces" / "firmware-1"


class Condition(NamedTuple):
    script: str  # with {} for the command, which writes under out/ if it has -o
    causes: tuple[str, ...]
    is_for_files: bool | None = None  # None if it is for all commands
    must_fail: bool = False


def _disk(options: str, filling: str = ":") -> str:
    inner = f"mount -t tmpfs -o {options} none out; {filling}; {{}}"
    return f'unshare -rm sh -c "{inner}"'


CONDITIONS = {
    "full-disk": [
        Condition(_disk("size=4k", "echo >out/filling"), ("No space left",), True, must_fail=True),
        *(Condition(_disk(f"size={n}k"), ("No space left",), True) for n in (8, 40, 200)),
        Condition(_disk("nr_inodes=4"), ("No space left",), True),
        Condition("{} >/dev/full", ("No space left",), False, must_fail=True),
    ],
    "read-only": [Condition(_disk("ro"), ("Read-only",), True, must_fail=True)],
    "closed": [
        Condition("{} >&-", ("closed",), False, must_fail=True),
        Condition("{} >&- <&-", ("closed",), True),
        Condition("{} 2>&-", ()),
        Condition("{} 2>/dev/full", ()),
        Condition("{} | true", (), False),
        Condition("{} | head -c 100", (), False),
    ],
    "descriptors": [
        Condition(f"ulimit -n {n}; {{}}", ("ulimit -n",)) for n in (5, 8, 11, 14, 17, 20, 24, 32)
    ],
}


def commands() -> Iterator[list[str]]:
    """Makes their inputs in the working folder."""
    shader = compute(_BODY, size=64)
    program = command("compute", shader=shader, x=200, dispatches=3)
    inspecting = ["--trap-nan", "--check", "bounds", "--timing"]
    for name in "ab":
        assert not cli("run", *inspecting, "--digest", "-o", name, "--", *program).status
    assert not cli("instrument", shader, "-o", "bound.spv").status
    execute(*command("compute", shader="bound.spv", records="buffer", records_size=9999, x=3))
    capture = ["import", _FIRMWARE / "capture.bin", "--elf", _FIRMWARE / "app.elf"]
    with_and_without_a_file = [
        ["run", *inspecting, "--", *program],
        capture,
        *([name, "a"] for name in ("messages", "memory", "log", "kernels", "findings")),
        *(["findings", "a", "b", "--format", name] for name in ("jsonl", "sarif")),
        ["diff", "a", "b"],
        ["decode", "buffer", "--shader", shader],
    ]
    for name, *rest in with_and_without_a_file:
        yield [name, *map(str, rest)]
        yield [name, "-o", "out/it", *map(str, rest)]
    yield from (["--help"], ["--version"], ["--include-dir"], ["doctor"])
    yield ["messages", "a", "--sort", "-o", "out/it.parquet"]
    yield ["findings", "a", "-o", os.devnull, "--write-suppressions", "out/it"]
    yield ["shaders", "a", "--decompile"]
    yield ["shaders", "a", "--spv", "out/it"]
    yield ["report", "a", "b", "-o", "out/it"]
    yield ["export", "a", "-o", "out/it"]
    yield ["instrument", str(shader), "-o", "out/it"]
    yield ["diff", "--repeat", "2", "--", *program]


def complaint(result: Result, condition: Condition) -> str:
    """Empty if the command behaved."""
    if "Traceback" in result.stderr or "Exception ignored" in result.stderr:
        return "a traceback"
    if not result.status:
        return "status 0" * condition.must_fail
    naming = [e for e in result.notices if any(cause in e for cause in condition.causes)]
    return "" if naming else "no line names the cause"


def _tried(words: list[str], condition: Condition) -> Result:
    execute("sh", "-c", "rm -rf out; mkdir out")
    script = condition.script.format(shlex.join([GPUSONDE, *words]))
    return execute("sh", "-c", script, env={"PYTHONUNBUFFERED": ""})


def adversity(names: list[str]) -> bool:
    tried = failed = 0
    for words in commands():
        has_file = any(each.startswith("out/") for each in words)
        for condition in (each for name in names for each in CONDITIONS[name]):
            if condition.is_for_files in (None, has_file):
                result, tried = _tried(words, condition), tried + 1
                if text := complaint(result, condition):
                    failed += 1
                    print(f"{condition.script}: {words[:3]}: {text}\n  {result.stderr[-300:]!r}")
    print(f"{tried - failed} of {tried} commands under bad conditions behaved")
    return not failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(not adversity(sys.argv[1:] or [*CONDITIONS]))
