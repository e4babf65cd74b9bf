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
from typing import NamedTuple

from typing_extensions import Unpack

from gpusonde.api.paths import PathName
from gpusonde.api.traces import Trace
from gpusonde.client import lavapipe
from gpusonde.collector.observing import TraceRequest
from gpusonde.collector.remote.client import Claim, RemoteCollector, RunJob, run_remotely
from gpusonde.errors import Error
from gpusonde.events.codes import STARTED_BEFORE_CAPTURE
from gpusonde.events.notices import Code
from gpusonde.events.suppressions import Suppression
from gpusonde.request.options import Options
from gpusonde.request.reading import make_options, read_keywords
from gpusonde.request.table import Keywords
from gpusonde.runtimes.iree.adapter import report_all_totals
from gpusonde.runtimes.registry import observe_this_process, require_probes
from gpusonde.trace.inputs import protect_inputs
from gpusonde.trace.ranks import with_rank
from gpusonde.trace.reader import TraceReader

# By process, since a forked child starts afresh.
_capturing: dict[int, threading.Lock] = {}
# A probe connects once in the life of its process, so one collector serves every capture.
_collectors: dict[int, RemoteCollector] = {}


def _options(keywords: Keywords) -> Options:
    try:
        return make_options(read_keywords(keywords))
    except ValueError as error:
        raise Error(str(error)) from error


def _new_trace(path: PathName | None) -> Trace:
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


class Invocation(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    cwd: Path


def invocation(
    command: Sequence[PathName], env: Mapping[str, str] | None, cwd: PathName | None
) -> Invocation:
    require_probes()
    if isinstance(command, str | os.PathLike) or not command:
        raise Error('give the command as a list, such as ["./app", "--fast"]')
    if cwd is not None and not Path(cwd).is_dir():
        raise Error(f"cwd {os.fspath(cwd)!r} is not a folder")
    arguments = [os.fsdecode(each) for each in command]
    return Invocation(
        arguments, dict(os.environ if env is None else env), Path(cwd or ".").absolute()
    )


def run(
    command: Sequence[PathName],
    path: PathName | None = None,
    *,
    force: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: PathName | None = None,
    **keywords: Unpack[Keywords],
) -> Trace:
    """Runs a program to its end, and returns its trace. Nothing is printed.

    Without `path`, the trace is temporary, and lasts as long as the `Trace` does.
    """
    arguments, environment, folder = invocation(command, env, cwd)
    options, trace = _options(keywords), _new_trace(path)
    inputs = [Path(cwd or ".", each) for each in arguments]
    protect_inputs(trace.path, [*inputs, *(each.file for each in options.replacements)])
    request = TraceRequest(trace.path, arguments, force, not keywords.get("no_shaders"))
    _load(trace, run_remotely(RunJob(request, options, environment, folder)), stacklevel=2)
    return trace


def capture(
    path: PathName | None = None, *, force: bool = False, **keywords: Unpack[Keywords]
) -> AbstractContextManager[Trace]:
    """Traces this process for the length of a `with` block. Read the trace after the block.

    Create the Vulkan instance inside the first block, or after it. Later blocks may reuse it.
    """
    return capture_without_warning_of((), path, force, keywords)


@contextmanager
def capture_without_warning_of(
    unwarned: Collection[Code],
    path: PathName | None,
    force: bool,
    keywords: Keywords,
    suppressions: Sequence[Suppression] = (),
) -> Iterator[Trace]:
    """`suppressions` are for this capture alone, while those of `keywords` are for every one."""
    require_probes()
    lock = _capturing.setdefault(os.getpid(), threading.Lock())
    if not lock.acquire(blocking=False):
        raise Error("a capture is already open; captures cannot nest or overlap")
    try:
        collector, trace = _own_collector(_options(keywords)), _new_trace(path)
        trace._suppressions = suppressions
        protect_inputs(trace.path, [each.file for each in collector.options.replacements])
        os.environ.update(lavapipe.settings_for(collector.options.subgroup_size, os.environ))
        late_starts = observe_this_process(collector.socket_name)
        for reason in late_starts:
            warnings.warn(f"gpusonde: {reason}", RuntimeWarning, stacklevel=3)
        request = TraceRequest(trace.path, sys.argv, force, not keywords.get("no_shaders"))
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
    collector = _collectors[os.getpid()]
    findings = collector.update()
    # The collector applies its own suppressions only at the end.
    suppressions = (*collector.options.inspection.suppressions, *trace._suppressions)
    so_far = Trace(trace.path, list(dict.fromkeys(suppressions)))
    so_far._opened = TraceReader(trace.path, is_open_capture=True)
    so_far._opened.journal.notices += findings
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
