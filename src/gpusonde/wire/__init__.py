"""Layouts shared with the probes. Standard library only: the build turns them into C."""
