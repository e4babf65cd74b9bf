"""The whole public API. `gpusonde` re-exports it."""

from gpusonde.analysis.findings.finding import Finding
from gpusonde.api.cases import Case, Replay, open_case
from gpusonde.api.comparing import Comparison, diff
from gpusonde.api.cutting import Verification, cut, verify
from gpusonde.api.iree import load_iree
from gpusonde.api.observing import capture, run
from gpusonde.api.standalone import Decoded, decode, instrument
from gpusonde.api.traces import Trace, Verdict, open
from gpusonde.errors import Error

__all__ = [
    "Case",
    "Comparison",
    "Decoded",
    "Error",
    "Finding",
    "Replay",
    "Trace",
    "Verdict",
    "Verification",
    "capture",
    "cut",
    "decode",
    "diff",
    "instrument",
    "load_iree",
    "open",
    "open_case",
    "run",
    "verify",
]
