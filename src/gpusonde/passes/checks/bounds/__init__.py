"""Accesses out of bounds."""

from gpusonde.passes.checks.bounds.check import BoundsPass

__all__ = ["BoundsPass"]
