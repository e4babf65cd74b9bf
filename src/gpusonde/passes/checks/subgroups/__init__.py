"""The check of what a shader assumes of the other invocations in its subgroup or quad."""

from gpusonde.passes.checks.subgroups.check import SubgroupsPass

__all__ = ["SubgroupsPass"]
