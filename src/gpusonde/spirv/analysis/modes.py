"""An entry point's execution modes, and the size of its workgroups."""

from typing import NamedTuple

from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.module import EntryPoint, Module
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionMode, Op


class WorkgroupSize(NamedTuple):
    axes: list[int]  # x, y and z; none for a stage that has no workgroups
    are_ids: bool  # whether they are the ids of constants, and not numbers


def modes_of(module: Module, entry: EntryPoint) -> dict[int, list[int]]:
    """Returns the operands of each mode that it has."""
    declared = (each.operands for each in module.all(Op.ExecutionMode, Op.ExecutionModeId))
    return {mode: rest for function, mode, *rest in declared if function == entry.function}


def workgroup_size(module: Module, entry: EntryPoint) -> WorkgroupSize:
    """The built-in constant wins over an execution mode."""
    for constant, built_in in Decorations.of(module).targets(Decoration.BuiltIn).items():
        if built_in == BuiltIn.WorkgroupSize:
            return WorkgroupSize(module.values[constant].inputs, are_ids=True)
    modes = modes_of(module, entry)
    if ExecutionMode.LocalSizeId in modes:
        return WorkgroupSize(modes[ExecutionMode.LocalSizeId], are_ids=True)
    return WorkgroupSize(modes.get(ExecutionMode.LocalSize, []), are_ids=False)
