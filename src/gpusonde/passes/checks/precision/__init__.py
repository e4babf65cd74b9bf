"""Measures how much of what a shader stores is the error of its 16-bit arithmetic."""

from gpusonde.passes.checks.precision.check import PrecisionPass

__all__ = ["PrecisionPass"]
