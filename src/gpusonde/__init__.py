"""See inside a program that runs on a GPU or an accelerator, without changing it."""

from typing import TYPE_CHECKING

__all__ = [
    "Comparison",
    "Decoded",
    "Error",
    "Finding",
    "Trace",
    "Verdict",
    "capture",
    "decode",
    "diff",
    "instrument",
    "load_iree",
    "open",
    "run",
]

if TYPE_CHECKING:
    from gpusonde.api import (
        Comparison,
        Decoded,
        Error,
        Finding,
        Trace,
        Verdict,
        capture,
        decode,
        diff,
        instrument,
        load_iree,
        open,
        run,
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
