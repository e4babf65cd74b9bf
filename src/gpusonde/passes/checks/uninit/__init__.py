"""Uses of values that nothing has set."""

from gpusonde.passes.checks.uninit.check import UninitPass

__all__ = ["UninitPass"]
