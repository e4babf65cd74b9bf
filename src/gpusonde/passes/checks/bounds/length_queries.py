"""Asks for the length of a storage buffer's array, but not through a descriptor that is bad.

A single descriptor is asked once, as the invocation starts, which saves a branch at each access.
"""

from collections.abc import Callable

from gpusonde.passes.checks.bounds.descriptors import Descriptors
from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.spirv.analysis.descriptor_slots import DescriptorSlots
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt, V, Variable


class LengthQueries:
    """A bad descriptor's length is 0."""

    def __init__(self, emitter: Emitter, descriptors: Descriptors, guards: Guards) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._descriptors = descriptors
        self._guards = guards
        self._slots = DescriptorSlots.of(emitter.editor.module).by_variable
        # By the shader's variable, and then by the variable and the member that are asked.
        self._lengths: dict[int, dict[tuple[int, int], Variable[UInt]]] = {}

    def is_single(self, path: Path) -> bool:
        return path.variable in self._slots and not self._slots[path.variable].length

    def of_single(self, path: Path, buffer: int, member: int) -> UInt:
        """`buffer` is the path's variable, or another on the same binding."""
        if not self._lengths:
            # The table must come first at the start.
            assert self._descriptors.table
            self._emitter.at_start.append(self._ask_all)
        own = self._lengths.setdefault(path.variable, {})
        if (buffer, member) not in own:
            own[buffer, member] = self._emitter.variable()
        return own[buffer, member].load()

    def ask(self, at: Instruction, path: Path, query: Callable[[], V]) -> V:
        """Adds any other query. Call it with the code before the access."""
        return self._guards.computed_if(at, self._descriptors.used_by(path.pointer).usable(), query)

    def _ask_all(self, start: Start) -> None:
        code = self._code
        # Any other need not be in the pipeline's layout.
        for variable in Interface(code.module, start.prologue.entry).used_variables:
            if lengths := self._lengths.get(variable.result):
                for each in lengths.values():
                    each.store(0)
                with code.when(code.all(self._descriptors.used_by(variable.result).usable())):
                    for (buffer, member), each in lengths.items():
                        each.store(code.uint(Op.ArrayLength, buffer, member))
