import atexit
import os
import shutil
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from typing_extensions import Unpack

from gpusonde.api.traces import Trace
from gpusonde.collector.observing import TraceRequest
from gpusonde.collector.options import Options, parse_replacement, parse_ring_size
from gpusonde.collector.remote.client import Claim, RemoteCollector, RunJob
from gpusonde.collector.shaders.replacement import load_replacement
from gpusonde.errors import Error
from gpusonde.events.codes import STARTED_BEFORE_CAPTURE
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log_filter import SAVED_BY_DEFAULT, parse_log_filter
from gpusonde.events.notices import Code
from gpusonde.events.site_kinds import LOOPS
from gpusonde.passes.filters import MAX_LIMIT, Filters, parse_box, parse_span
from gpusonde.passes.inspection import (
    DEFAULT_LOOP_LIMIT,
    MAX_LOOP_LIMIT,
    Inspection,
    choose_traps,
    parse_check_kinds,
    parse_watch,
)
from gpusonde.passes.watches.condition import parse_condition
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.iree.adapter import report_all_totals
from gpusonde.runtimes.registry import observe_this_process, require_probes
from gpusonde.trace.inputs import protect_inputs
from gpusonde.trace.ranks import with_rank
from gpusonde.trace.reader import TraceReader
from gpusonde.wire.ring import DEFAULT_SLOTS

_PathName = str | os.PathLike[str]

# By process, since a forked child starts afresh.
_capturing: dict[int, threading.Lock] = {}
# A probe connects once in the life of its process, so one collector serves every capture.
_collectors: dict[int, RemoteCollector] = {}


class _Choices(TypedDict, total=False):
    """Each is written as the option of the same name is for `gpusonde run`."""

    only: str | int
    group: str | int
    kernel: str | Sequence[str]
    launch: str | int
    frame: str | int
    limit: int
    ring_size: str | int
    dispatch_ids: bool
    log: str
    watch: str | Sequence[str]
    when: str
    replace: str | Sequence[str] | Mapping[str, _PathName]
    trap_nan: bool
    trap_inf: bool
    trap_outputs: bool
    check: str | Sequence[str]
    loop_limit: int
    digest: bool
    dump: bool
    dump_loads: bool
    timing: bool
    no_shaders: bool


OPTION_NAMES = _Choices.__annotations__.keys()


def _as_tuple(one_or_several: str | Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(one_or_several, str) and one_or_several:
        return (one_or_several,)
    return tuple(one_or_several or ())


def _replaced_files(choices: _Choices) -> list[tuple[str, str]]:
    given = choices.get("replace")
    if isinstance(given, Mapping):
        return [(name, os.fsdecode(file)) for name, file in given.items()]
    if isinstance(given, os.PathLike):
        raise ValueError("give replace as {NAME: FILE}, with the name of the shader to replace")
    return list(dict.fromkeys(map(parse_replacement, _as_tuple(given))))


def _options(choices: _Choices) -> Options:
    if unknown := choices.keys() - OPTION_NAMES:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: str(value) for name, value in choices.items() if value is not None}
    try:
        only, group = (
            parse_box(given[name]) if name in given else () for name in ("only", "group")
        )
        limit = int(given["limit"]) if "limit" in given else None
        if not 0 <= (limit or 0) <= MAX_LIMIT:
            raise ValueError(f"limit must be from 0 to {MAX_LIMIT}")
        slots = parse_ring_size(given["ring_size"]) if "ring_size" in given else DEFAULT_SLOTS
        log = parse_log_filter(given["log"]) if "log" in given else SAVED_BY_DEFAULT
        watches = tuple(dict.fromkeys(map(parse_watch, _as_tuple(choices.get("watch")))))
        when = parse_condition(given["when"]) if "when" in given else None
        if when and not watches:
            raise ValueError("when is a condition for watch, which is missing")
        files = _replaced_files(choices)
        if choices.get("check") is True:  # type: ignore[comparison-overlap]
            raise ValueError('check takes names, such as "bounds" or "all"')
        checks = parse_check_kinds(_as_tuple(choices.get("check")))
        loop_limit = int(given.get("loop_limit", DEFAULT_LOOP_LIMIT))
        if not 1 <= loop_limit <= MAX_LOOP_LIMIT:
            raise ValueError(f"loop_limit must be from 1 to {MAX_LOOP_LIMIT}")
        launches, frames = (
            parse_span(given[name]) if name in given else None for name in ("launch", "frame")
        )
    except ValueError as error:
        raise Error(str(error)) from error
    outputs_only = bool(choices.get("trap_outputs"))
    if "loop_limit" in given:
        checks += (LOOPS,)
    nan, inf = bool(choices.get("trap_nan")), bool(choices.get("trap_inf"))
    traps = choose_traps(nan, inf, outputs_only, checks)
    launch_filter = LaunchFilter(_as_tuple(choices.get("kernel")), launches, frames)
    dumps_loads = bool(choices.get("dump_loads"))
    dumps = dumps_loads or bool(choices.get("dump"))
    if dumps and not launch_filter:
        raise Error("dump needs launch, kernel or frame, since it saves so much")
    if dumps and limit is not None:
        raise Error("limit would leave holes in a dump; narrow it with only")
    digests = dumps or bool(choices.get("digest"))
    return Options(
        inspection=Inspection(
            watches, traps, outputs_only, when, loop_limit, digests, dumps, dumps_loads
        ),
        replacements=tuple(load_replacement(*each) for each in files),
        lists_shaders=True,
        is_checked=True,
        filters=Filters(only, group, limit),
        launch_filter=launch_filter,
        ring_slots=slots,
        is_ring_size_given="ring_size" in given,
        dispatch_ids=bool(choices.get("dispatch_ids")),
        selection=EventSelection(
            log, memory=True, memory_detail=True, launches=True, timing=bool(choices.get("timing"))
        ),
    )


def _new_trace(path: _PathName | None) -> Trace:
    if path is not None:
        return Trace(with_rank(Path(path)).absolute())
    trace, owner = Trace(Path(tempfile.mkdtemp(prefix="gpusonde-"))), os.getpid()
    weakref.finalize(trace, _remove, trace.path, owner)
    return trace


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _load(trace: Trace, failure: str, stacklevel: int, unwarned: Collection[Code] = ()) -> None:
    if failure:
        warnings.warn(f"gpusonde: {failure}", RuntimeWarning, stacklevel=stacklevel + 1)
    trace._load(stacklevel + 1, unwarned)


def run(
    command: Sequence[_PathName],
    path: _PathName | None = None,
    *,
    force: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: _PathName | None = None,
    **choices: Unpack[_Choices],
) -> Trace:
    """Runs a program to its end, and returns its trace. Nothing is printed.

    Without `path`, the trace is temporary, and lasts as long as the `Trace` does.
    """
    require_probes()
    if isinstance(command, str | os.PathLike) or not command:
        raise Error('give the command as a list, such as ["./app", "--fast"]')
    arguments = [os.fsdecode(each) for each in command]
    environment = dict(os.environ if env is None else env)
    if cwd is not None and not Path(cwd).is_dir():
        raise Error(f"cwd {os.fspath(cwd)!r} is not a folder")
    options, trace = _options(choices), _new_trace(path)
    inputs = [Path(cwd or ".", each) for each in arguments]
    protect_inputs(trace.path, [*inputs, *(each.file for each in options.replacements)])
    request = TraceRequest(trace.path, arguments, force, not choices.get("no_shaders"))
    job = RunJob(request, options, environment, Path(cwd or ".").absolute())
    _load(trace, job.run_remotely(), stacklevel=2)
    return trace


def capture(
    path: _PathName | None = None, *, force: bool = False, **choices: Unpack[_Choices]
) -> AbstractContextManager[Trace]:
    """Traces this process for the length of a `with` block. Read the trace after the block.

    Create the Vulkan instance inside the first block, or after it. Later blocks may reuse it.
    """
    return capture_without_warning_of((), path, force, choices)


@contextmanager
def capture_without_warning_of(
    unwarned: Collection[Code], path: _PathName | None, force: bool, choices: _Choices
) -> Iterator[Trace]:
    require_probes()
    lock = _capturing.setdefault(os.getpid(), threading.Lock())
    if not lock.acquire(blocking=False):
        raise Error("a capture is already open; captures cannot nest or overlap")
    try:
        collector, trace = _own_collector(_options(choices)), _new_trace(path)
        protect_inputs(trace.path, [each.file for each in collector.options.replacements])
        late_starts = observe_this_process(collector.socket_name)
        for reason in late_starts:
            warnings.warn(f"gpusonde: {reason}", RuntimeWarning, stacklevel=3)
        request = TraceRequest(trace.path, sys.argv, force, not choices.get("no_shaders"))
        collector.begin(request, late_starts)
        report_all_totals()
        try:
            yield trace
        finally:
            report_all_totals()
            _load(
                trace, collector.end(), stacklevel=3, unwarned=[*unwarned, STARTED_BEFORE_CAPTURE]
            )
    finally:
        lock.release()


@atexit.register
def _close_own_collector() -> None:
    # An exit handler that runs after this one may yet close an open capture.
    lock = _capturing.get(os.getpid())
    if lock and not lock.locked() and (collector := _collectors.pop(os.getpid(), None)):
        collector.close()


def claim_between_captures(claim: Claim) -> None:
    """Otherwise an outer run gets every process that begins to use a device between them."""
    if collector := _collectors.get(os.getpid()):
        with suppress(Error):
            collector.claim(claim)


def read_so_far(trace: Trace) -> Trace:
    """What the open capture has, as a trace of its own."""
    report_all_totals()
    _collectors[os.getpid()].update()
    so_far = Trace(trace.path)
    so_far._opened = TraceReader(trace.path, is_open_capture=True)
    return so_far


def _own_collector(options: Options) -> RemoteCollector:
    collector = _collectors.get(os.getpid())
    if collector and collector.options != options:
        if collector.has_probes():
            raise Error("every capture needs the first one's options, which the shaders now hold")
        _collectors.pop(os.getpid()).close()
    if os.getpid() not in _collectors:
        _collectors[os.getpid()] = RemoteCollector(options)
    return _collectors[os.getpid()]
