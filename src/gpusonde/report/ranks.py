"""Keeps the ranks of a job apart in a view of several traces."""

from gpusonde.text import one_line
from gpusonde.trace.reader import TraceReader

TOTAL_HEADING = "total:\n"


def title(trace: TraceReader) -> str:
    rank, folder = trace.manifest.rank, one_line(str(trace.folder))
    return folder if rank is None else f"rank {rank} ({folder})"


def heading(trace: TraceReader) -> str:
    return f"{title(trace)}:\n"
