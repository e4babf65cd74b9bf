import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.analysis.bindings.tables import (
    BINDING_SCHEMA,
    PUSH_CONSTANT_SCHEMA,
    binding_batches,
    element_batches,
    push_constant_batches,
)
from gpusonde.analysis.digest_table import DIGEST_SCHEMA, digest_batches
from gpusonde.analysis.dump_arrays import Binding, dump_array
from gpusonde.analysis.findings.finding import Finding
from gpusonde.analysis.launches.table import LAUNCH_SCHEMA, launch_table
from gpusonde.analysis.memory.blocks import BLOCK_SCHEMA, all_blocks
from gpusonde.analysis.memory.resources import RESOURCE_SCHEMA, all_resources
from gpusonde.analysis.memory.survey import Survey
from gpusonde.analysis.message_table import DispatchLabels
from gpusonde.analysis.precision_table import PRECISION_SCHEMA, precision_batches
from gpusonde.analysis.queries import dispatch_labels
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.shaders import SavedShader, named_shaders, only_shader, saved_shaders
from gpusonde.analysis.unshown import unshown_messages
from gpusonde.analysis.verdicts import possible_checks, verdicts
from gpusonde.api.message_set import MessageSet
from gpusonde.api.paths import PathName
from gpusonde.errors import Error
from gpusonde.events.checks import parse_checks
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.messages import Messages
from gpusonde.events.notices import Code, Notice
from gpusonde.events.sites import Site
from gpusonde.events.suppressions import Suppression
from gpusonde.report.bindings import why_no_bindings
from gpusonde.report.findings import unmatched_lines
from gpusonde.report.html.budget import DEFAULT_SIZE, parse_page_size
from gpusonde.report.memory import LACKS_RESOURCES
from gpusonde.report.overview import Overview
from gpusonde.report.shaders import glsl
from gpusonde.report.verdicts import distinct_texts
from gpusonde.request.reading import suppressions_in
from gpusonde.trace.reader import TraceReader

_SHOWN_ROWS = 60


@dataclass(frozen=True)
class Verdict:
    """What one check says of a run. Get these from `Trace.verdicts`."""

    state: Literal["found", "clean", "incomplete"]
    findings: list[str]
    gaps: list[str]  # what the check missed, and how to get it
    # The options that narrowed it, such as `--only 0..3`, and what it does not look at.
    scope: str


def page_size(max_size: str | int | None) -> int:
    try:
        return DEFAULT_SIZE if max_size is None else parse_page_size(str(max_size))
    except ValueError as error:
        raise Error(str(error)) from error


def _by_launch(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    table = pa.Table.from_batches(batches, schema)
    return table.sort_by([("process", "ascending"), ("launch", "ascending")])


class Trace(MessageSet):
    """A saved run. Get one from `gpusonde.open`, `gpusonde.run` or `gpusonde.capture`."""

    def __init__(self, path: Path, suppressions: Sequence[Suppression] = ()) -> None:
        self.path = path
        self._suppressions = suppressions
        self._opened: TraceReader | None = None

    def __repr__(self) -> str:
        return f"<gpusonde.Trace {str(self.path)!r}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """For notebooks."""
        from gpusonde.report.html.templating import templates

        if self._opened is None:
            return {}
        overview = Overview(self._reader, self._suppressions)
        html = templates.get_template("notebook.html").render(overview=overview, most=_SHOWN_ROWS)
        return {"text/html": html, "text/plain": overview.text(_SHOWN_ROWS)}

    def _load(self, stacklevel: int, unwarned: Collection[Code] = ()) -> None:
        self._opened = reader = TraceReader(self.path)
        troubles = (each for each in reader.notices if each.is_trouble or each.code.misses)
        texts = distinct_texts(each for each in troubles if each.code not in unwarned)
        if self._suppressions or reader.journal.coverage.suppressed:
            record = self._run.findings.record
            suppressed = {text for _, text in record.suppressed_gaps}
            texts = [each for each in texts if each not in suppressed]
            # A capture is one of many, and the entry may be for another.
            if not record.coverage.plan_or_default.is_capture:
                texts += unmatched_lines(record)
        for text in texts:
            warnings.warn(f"gpusonde: {text}", RuntimeWarning, stacklevel=stacklevel + 1)

    @property
    def _reader(self) -> TraceReader:
        if self._opened is None:
            raise Error("the trace is still being captured; read it after the with block")
        return self._opened

    @property
    def finished(self) -> bool:
        """False if the run is still going, or was cut short by a kill or a full disk."""
        return bool(self._reader.manifest.finished)

    @property
    def status(self) -> int | None:
        """The program's exit status, as a shell gives it. None for a capture."""
        return self._reader.manifest.status

    @property
    def notices(self) -> list[str]:
        """What gpusonde had to say of the run: drops, problems, why nothing printed."""
        return [notice.text for notice in self._reader.journal.notices]

    @cached_property
    def _run(self) -> SavedRun:
        return SavedRun(self._reader, self._suppressions)

    @property
    def findings(self) -> list[Finding]:
        """An entry for each bug of a shader, as `gpusonde check` shows them."""
        return list(self._run.findings.found)

    @property
    def suppressed(self) -> list[Finding]:
        """The findings that a suppression file set aside."""
        return list(self._run.findings.suppressed)

    @property
    def notes(self) -> list[Finding]:
        """Bad values that nothing used, which fail no check."""
        return list(self._run.findings.notes)

    def verdicts(
        self, fail_on: str | Sequence[str] | None = None, max_memory: str | int | None = None
    ) -> dict[str, Verdict]:
        """By the name of each check. With no arguments, those that the run was set up for."""
        try:
            checks = parse_checks(fail_on or (), max_memory)
        except ValueError as error:
            raise Error(str(error)) from error
        record = self._run.record

        def rank(finding: Notice) -> int:
            return self._run.findings.ranks.get(finding.fields.get("site"), 0)

        return {
            check: Verdict(
                each.state,
                [finding.text for finding in sorted(each.findings, key=rank)],
                distinct_texts(each.gaps),
                str(each.scope),
            )
            for check, each in verdicts(record, checks or possible_checks(record)).items()
        }

    def page(self, max_size: str | int | None = None) -> bytes:
        """The file that `gpusonde report` writes. `max_size` is bytes, or such as "50M"."""
        from gpusonde.report.html.page import page

        return page([self._reader], page_size(max_size), suppressions=self._suppressions)

    @cached_property
    def memory(self) -> pa.Table:
        return self._reader.table("memory")

    @cached_property
    def allocations(self) -> pa.Table:
        """A row for each block of memory, as `gpusonde memory` exports them."""
        return pa.concat_tables(all_blocks(Survey(self._reader))).select(BLOCK_SCHEMA.names)

    @cached_property
    def resources(self) -> pa.Table:
        """A row for each buffer, image, acceleration structure and swapchain."""
        if any(each.lacks_resources for each in self._reader.journal.devices):
            warnings.warn(f"gpusonde: {LACKS_RESOURCES}", RuntimeWarning, stacklevel=3)
        return pa.concat_tables(all_resources(Survey(self._reader))).select(RESOURCE_SCHEMA.names)

    @cached_property
    def launches(self) -> pa.Table:
        """A row for each launch, as `gpusonde kernels --each` exports them."""
        reader = self._reader
        batches = (launch_table(rows, reader.journal) for rows in reader.launches())
        return _by_launch(batches, LAUNCH_SCHEMA)

    @cached_property
    def bindings(self) -> pa.Table:
        """A row for each launch and each descriptor that its shaders use, after a check or digest.

        A large array of descriptors is one row; see `array_elements`.
        """
        return _by_launch(binding_batches(self._bound(LaunchFilter())), BINDING_SCHEMA)

    @cached_property
    def push_constants(self) -> pa.Table:
        """A row for each launch and each member of its push constants."""
        return _by_launch(push_constant_batches(self._bound(LaunchFilter())), PUSH_CONSTANT_SCHEMA)

    def array_elements(self, launch: int) -> pa.Table:
        """Rows like those of `bindings`, for what the launch's large arrays held at its submit.

        An element that was never written has none.
        """
        _require_number(launch)
        saved = self._bound(LaunchFilter(launches=(launch, launch)), with_elements=True)
        if self._reader.has_bindings and not len(saved):
            raise Error(f"the trace has no launch {launch!r}")
        return _by_launch(element_batches(saved), BINDING_SCHEMA)

    def _bound(self, wanted: LaunchFilter, with_elements: bool = False) -> SavedBindings:
        if not self._reader.has_bindings:
            text = f"gpusonde: the trace {why_no_bindings(self._reader)}"
            warnings.warn(text, RuntimeWarning, stacklevel=3 if with_elements else 4)
        return SavedBindings.filtered(self._reader, wanted, with_elements)

    @cached_property
    def digests(self) -> pa.Table:
        """A row for each launch and each target that it wrote, after a run with `digest`."""
        return pa.Table.from_batches(digest_batches(self._reader, LaunchFilter()), DIGEST_SCHEMA)

    @cached_property
    def precision(self) -> pa.Table:
        """A row for each launch and each target that it stored rounded floats in, the worst first.

        The run needs the check `precision`.
        """
        batches = precision_batches(self._reader, LaunchFilter())
        return pa.Table.from_batches(batches, PRECISION_SCHEMA)

    def stores(
        self, launch: int, binding: Binding, *, type: str | None = None, process: int | None = None
    ) -> "np.ma.MaskedArray":
        """What a launch stored, after a run with `dump`. What it left alone is masked.

        `binding` is a number, a set and a number, or a `target` or `name` of `digests`. `type`
        chooses where it has several types of element, and `process` where several have the launch.
        """
        _require_number(launch)
        return dump_array(
            self._reader, launch, binding, is_load=False, type_name=type, process=process
        )

    def loads(
        self, launch: int, binding: Binding, *, type: str | None = None, process: int | None = None
    ) -> "np.ma.MaskedArray":
        """The same for what it read, after a run with `dump_loads`."""
        _require_number(launch)
        return dump_array(
            self._reader, launch, binding, is_load=True, type_name=type, process=process
        )

    @cached_property
    def log(self) -> pa.Table:
        return self._reader.table("log")

    def module(self, shader: str) -> bytes:
        """One shader's SPIR-V, by its id, its debug name, its file or a kernel that uses it."""
        return self._shader(shader).code

    def decompile(self, shader: str) -> str:
        """That shader as GLSL, as `gpusonde shaders --decompile` shows it."""
        return "".join(f"{line}\n" for line in glsl(self._shader(shader)))

    def _shader(self, name: str) -> SavedShader:
        return only_shader(named_shaders(saved_shaders([self._reader]), name))

    def _sites(self) -> Sequence[Site]:
        return self._reader.journal.sites

    def _batches(self) -> Iterable[Messages]:
        return self._reader.messages()

    def _unshown(self) -> Iterable[Messages]:
        return unshown_messages(self._reader)

    def _labels(self) -> DispatchLabels:
        return dispatch_labels(self._reader)


def open(path: PathName, *, suppress: PathName | Sequence[PathName] = ()) -> Trace:
    """Opens a trace folder. Warns if the run lost anything, or is unfinished.

    The suppression files of `suppress` are in addition to those that the run had.
    """
    files = [suppress] if isinstance(suppress, str | os.PathLike) else suppress
    trace = Trace(Path(path).absolute(), suppressions_in([Path(each) for each in files]))
    trace._load(stacklevel=2)
    return trace


def _require_number(launch: object) -> None:
    if not isinstance(launch, int | np.integer) or not 0 <= launch < 1 << 63:
        raise Error(f"a launch is given by its number, such as 1, and {launch!r} is none")
