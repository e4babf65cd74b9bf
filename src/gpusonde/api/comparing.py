import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gpusonde.analysis.comparison.runs import compare
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.api.traces import Trace, page_size
from gpusonde.report.comparison.next_commands import after_traces
from gpusonde.report.comparison.records import comparison_records
from gpusonde.report.comparison.text import comparison_text
from gpusonde.trace.reader import TraceReader


@dataclass(frozen=True)
class Comparison:
    """What `gpusonde.diff` has found."""

    state: Literal["same", "different", "incomplete"]
    blind_spots: list[str]  # what runs that are the same may still differ in
    not_compared: list[str]  # what was left out, such as some bindings, and why
    text: str = field(repr=False)  # as `gpusonde diff` prints it
    records: list[dict[str, Any]] = field(repr=False)  # as its `--format jsonl` does
    _write_page: Callable[[int], bytes] = field(repr=False, compare=False)

    def page(self, max_size: str | int | None = None) -> bytes:
        """The file that `gpusonde diff -o` writes. `max_size` is bytes, or such as "50M"."""
        return self._write_page(page_size(max_size))

    def __bool__(self) -> bool:
        """So that a bare `assert` cannot pass on runs that differ."""
        return self.state == "same"


def diff(
    a: Trace | str | os.PathLike[str],
    b: Trace | str | os.PathLike[str],
    *,
    rtol: float = 0,
    atol: float = 0,
) -> Comparison:
    """Finds the first launch where two runs with digests part, as `gpusonde diff` does."""
    first, second = (e._reader if isinstance(e, Trace) else TraceReader(Path(e)) for e in (a, b))
    result = compare(first, second, (str(first.folder), str(second.folder)), Tolerance(rtol, atol))
    commands = after_traces(result)
    records = list(comparison_records(result, commands))

    def write_page(size: int) -> bytes:
        from gpusonde.report.html.difference import DifferenceView
        from gpusonde.report.html.page import page

        return page([first, second], size, DifferenceView(result, commands))

    text = comparison_text(result, commands)
    return Comparison(
        result.state, result.blind_spots, result.not_compared, text, records, write_page
    )
