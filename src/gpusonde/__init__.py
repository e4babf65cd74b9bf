"""See inside a program that runs on a GPU or an accelerator, without changing it."""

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

if TYPE_CHECKING:
    from gpusonde.api import (
        Case,
        Comparison,
        Decoded,
        Error,
        Finding,
        Replay,
        Trace,
        Verdict,
        Verification,
        capture,
        cut,
        decode,
        diff,
        instrument,
        load_iree,
        open,
        open_case,
        run,
        verify,
    )
else:

    def __getattr__(name):
        # Lazily, since the command line imports this package too, and must start fast.
        if name not in __all__:
            raise AttributeError(f"module 'gpusonde' has no attribute {name!r}")
        from gpusonde import api

        return getattr(api, name)

    def __dir__():
        return __all__
