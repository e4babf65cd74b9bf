"""Races on shared memory, buffers and images."""

from gpusonde.passes.checks.races.check import RacesPass

__all__ = ["RacesPass"]
