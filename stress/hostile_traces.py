"""`python -m stress.hostile_traces [PREFIX]` spoils each field and column of a trace in turn.

Every reading command must then work or refuse, quickly and under a memory cap. The traces are
marked unfinished, so no checksum stands in the way. PREFIX chooses changes by their names.
"""

import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpusonde.cli.main import gpusonde
from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.firings import Firing
from gpusonde.events.notices import Code, Notice, Weight
from gpusonde.events.origins import Origin
from gpusonde.events.suppressions import Suppressed
from gpusonde.trace.folder import JOURNAL, Manifest, read_manifest
from gpusonde.trace.journal import journal_line
from gpusonde.wire.ring import Stage
from stress.bound_trace import binding_files, stream_of, with_bindings
from stress.targets import FULL_TRACE

_SECONDS, _MEMORY_BYTES = 20, 3 << 30
_TEXTS = ("", "../../x\x1b$(y)'\ud800\n")
_NUMBERS = (-1, (1 << 32) - 1, 1 << 70)
COMMANDS = (
    *("messages t --fail-on nan", "messages t --summary", "messages t --sort --format csv"),
    *("memory t", "memory t --resources --format csv", "log t --times", "log t --summary"),
    *("kernels t", "kernels t --each", "kernels t --digests", "kernels t --dump"),
    *("kernels t --elements", "kernels t --elements --format csv", f"report t -o {os.devnull}"),
    *("kernels t --push-constants --format jsonl", "kernels t --bindings --launch 2"),
    *("shaders t", "shaders t --decompile", "export t -o -", f"diff t sound -o {os.devnull}"),
    *("findings t --fail-on all", "findings t --format jsonl", "findings t sound --format sarif"),
    *("findings t --write-suppressions t/known.toml", "findings t --suppress all.toml"),
)
_FINDING = Code("later_finding", Weight.FINDING, "{location}: found")
_SUPPRESSIONS = """suppress = [
  {check = "*", code = "*root*", reason = "all"},
  {check = "*", gap = "*", file = "*", reason = "all"},
]"""
# A name for it, the file, and that file's new contents.
Change = tuple[str, str, bytes]


def _spoiled(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Copies of a JSON value with one part wrong.

    It keeps its type, which the reader checks, except among a notice's fields, which may have any.
    """
    if ".fields." in path:
        yield from ((f"{path}={each!r}", each) for each in (None, [[]]))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from ((e, value | {key: new}) for e, new in _spoiled(part, f"{path}.{key}"))
    elif isinstance(value, list) and value:
        yield f"{path}=[]", []
        for index, part in enumerate(value[:3]):
            for name, new in _spoiled(part, f"{path}[{index}]"):
                yield name, [*value[:index], new, *value[index + 1 :]]
    elif isinstance(value, bool):
        yield f"{path} negated", not value
    elif isinstance(value, int | str):
        yield from ((f"{path}={e!r}", e) for e in (_TEXTS if isinstance(value, str) else _NUMBERS))


def _stored_files() -> dict[str, bytes]:
    """The journal and the tables of the stored trace, with bindings."""
    tables = {path.name: path.read_bytes() for path in FULL_TRACE.glob("*.arrows")}
    return tables | binding_files() | {JOURNAL: with_bindings((FULL_TRACE / JOURNAL).read_bytes())}


def full_journal() -> bytes:
    """The stored trace's, and the kinds of line that its release did not write."""
    place = {"shader": "c1a524b1", "location": "root.comp:9", "count": 2}
    gap = codes.GROUPS_UNFOLLOWED(checks=["nan", "bounds"], reason="why", **place)
    firing = Firing(15911, Stage.COMPUTE, (1, 0, 0), Origin(kernel=1, launch=1))
    later = (
        gap,
        Notice(_FINDING, {"checks": ["nan"], "site": 2, "firing": asdict(firing), **place}),
        Notice(_FINDING, {"checks": ["bounds"], "site": 9, **place}),
        codes.UNUSED_VALUE(checks=["nan"], file="root.comp", line=9, what="unused", **place),
        Suppressed("known.toml:3", "why", (9,), (("bounds", gap.text),), ("other",)),
    )
    return _stored_files()[JOURNAL] + b"".join(map(journal_line, later))


def journal_changes() -> Iterator[Change]:
    entries = list(map(json.loads, full_journal().splitlines()))
    seen = set()
    for index, entry in enumerate(entries):
        ((kind, value),) = entry.items()
        label = f"{kind}:{value.get('kind', value.get('code', ''))}"
        wrong = [(name, [{kind: new}]) for name, new in _spoiled(value, label)]
        for name, instead in (*wrong, (f"{label} missing", [])):
            if name not in seen:
                seen.add(name)
                lines = map(json.dumps, [*entries[:index], *instead, *entries[index + 1 :]])
                yield name, JOURNAL, "".join(f"{each}\n" for each in lines).encode()


def _extremes(kind: pa.DataType) -> list[object]:
    if pa.types.is_integer(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        return [None, limits.min, limits.max]
    if pa.types.is_floating(kind):
        return [np.inf]
    if pa.types.is_boolean(kind):
        return [None]
    if pa.types.is_binary(kind):
        return [None, b"", b"\xff" * 9]
    return [None, "x\x1b"] if pa.types.is_string(kind) else [None, []]


def table_changes() -> Iterator[Change]:
    for file, data in sorted(_stored_files().items()):
        if file == JOURNAL:
            continue
        table = pa.ipc.open_stream(data).read_all()
        for index, field in enumerate(table.schema):
            for value in _extremes(field.type):
                values = table[index].to_pylist()
                values[1::2] = [value] * len(values[1::2])
                spoiled = table.set_column(index, field, pa.array(values, field.type))
                yield f"{file}:{field.name}={value!r}", file, stream_of(spoiled)


def lay_out(change: Change) -> None:
    """As `t` in the working folder, beside `sound`."""
    for name in ("t", "sound"):
        shutil.rmtree(name, ignore_errors=True)
        shutil.copytree(FULL_TRACE, name)
        for file, data in _stored_files().items():
            Path(name, file).write_bytes(data)
    replace(read_manifest(FULL_TRACE), files={}).replace_in(Path("sound"))
    Manifest(["app"]).replace_in(Path("t"))
    Path("all.toml").write_text(_SUPPRESSIONS)
    Path("t", change[1]).write_bytes(change[2])


def _too_slow(*_: object) -> None:
    raise RuntimeError(f"it took over {_SECONDS} s")


def failure(command: str) -> str:
    """Empty if it worked or was refused."""
    os.ftruncate(1, 0)
    signal.alarm(_SECONDS)
    try:
        with suppress(Error):
            gpusonde.main(command.split(), standalone_mode=False)
    except Exception as error:
        ours = [e for e in traceback.extract_tb(error.__traceback__) if "gpusonde" in e.filename]
        return f"{Path(ours[-1].filename).name}:{ours[-1].lineno}: {error!r:.100}"
    finally:
        signal.alarm(0)
    has_escape = "export" not in command and b"\x1b" in Path("output").read_bytes()
    return "an escape reaches the terminal" * has_escape


def main(prefix: str = "") -> bool:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    signal.signal(signal.SIGALRM, _too_slow)
    warnings.simplefilter("error")
    results = os.fdopen(os.dup(1), "w", buffering=1)
    for descriptor in (1, 2):
        os.dup2(os.open("output", os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    changes = [e for e in (*journal_changes(), *table_changes()) if e[0].startswith(prefix)]
    failed = 0
    for change in changes:
        lay_out(change)
        failures = {text: command for command in COMMANDS if (text := failure(command))}
        failed += bool(failures)
        for text, command in failures.items():
            print(f"{change[0]}: {command}: {text}", file=results)
    print(f"{len(changes) - failed} of {len(changes)} spoiled traces did no harm", file=results)
    return not failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(not main(*sys.argv[1:]))
