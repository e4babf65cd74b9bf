"""Races on shared memory."""

from gpusonde.passes.checks.races.check import RacesPass

__all__ = ["RacesPass"]
