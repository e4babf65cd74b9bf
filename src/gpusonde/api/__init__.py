"""The whole public API. `gpusonde` re-exports it."""

from gpusonde.api.observing import capture, run
from gpusonde.api.traces import Trace, open
from gpusonde.errors import Error

__all__ = ["Error", "Trace", "capture", "open", "run"]
