"""The whole public API. `gpusonde` re-exports it."""

import importlib
from typing import TYPE_CHECKING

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
_MODULES = {
    "analysis.findings.finding": ("Finding",),
    "api.cases": ("Case", "Replay", "open_case"),
    "api.comparing": ("Comparison", "diff"),
    "api.cutting": ("Verification", "cut", "verify"),
    "api.iree": ("load_iree",),
    "api.observing": ("capture", "run"),
    "api.standalone": ("Decoded", "decode", "instrument"),
    "api.traces": ("Trace", "Verdict", "open"),
    "errors": ("Error",),
}

if TYPE_CHECKING:
    from gpusonde.analysis.findings.finding import Finding
    from gpusonde.api.cases import Case, Replay, open_case
    from gpusonde.api.comparing import Comparison, diff
    from gpusonde.api.cutting import Verification, cut, verify
    from gpusonde.api.iree import load_iree
    from gpusonde.api.observing import capture, run
    from gpusonde.api.standalone import Decoded, decode, instrument
    from gpusonde.api.traces import Trace, Verdict, open
    from gpusonde.errors import Error
else:

    def __getattr__(name):
        # Lazily, so that one who opens a case does not wait for all that a trace needs.
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"gpusonde.{module}"), name)
        raise AttributeError(f"module 'gpusonde.api' has no attribute {name!r}")
