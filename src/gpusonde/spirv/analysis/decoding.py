"""Which device addresses come from the pointer that the driver gives to a decode function.

That pointer is to one block of a tensor. Its buffer may be one whose address the program never
asked for, so no list of live addresses has it.
"""

from collections.abc import Iterator

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import closure
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.analysis.tensors import tensor_accesses
from gpusonde.spirv.analysis.uses import Uses, used_values
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass

_ADDRESS = StorageClass.PhysicalStorageBuffer


class BlockPointers(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._calls = Calls.of(module)
        self._pointers = Pointers.of(module)
        self.decoders = sorted({e for access in tensor_accesses(module) for e in access.decoders})
        self._given = {self._calls.parameters(each)[0] for each in self.decoders}
        # Values, variables and functions that may hold such an address, or a part of one.
        self._derived = closure(self._given, lambda each: list(self._made_from(each)))

    def may_lead_to(self, path: Path) -> bool:
        """Whether the path's address may have been computed from a block's."""
        return path.storage == _ADDRESS and path.pointer in self._derived

    def is_block(self, pointer: int) -> bool:
        """Whether it surely is the address of the block that is being decoded."""
        return self._is_block(pointer, set())

    def reads_block(self, decoder: int) -> bool:
        """One that gathers from elsewhere takes only the coordinates."""
        return any(
            each.opcode == Op.Load and self.may_lead_to(self._pointers.path(each.pointer))
            for each in self._calls.code_under(decoder)
        )

    def _is_block(self, value: int, seen: set[int]) -> bool:
        if value not in self._derived:
            return False
        if value in seen:
            return True
        seen.add(value)
        sources = self._copied_from(value)
        return sources is not None and all(self._is_block(each, seen) for each in sources)

    def _copied_from(self, value: int) -> list[int] | None:
        """Returns all that a value or a local variable may be a copy of, or None if it is none."""
        calls, definition = self._calls, self.module.values[value]
        if definition.opcode in (Op.Bitcast, Op.CopyObject):
            return [definition.operand]
        if definition.opcode == Op.Load and self._pointers.storage(definition.pointer) != _ADDRESS:
            return [definition.pointer]
        if definition.opcode not in (Op.Variable, Op.FunctionParameter):
            return None
        sources = []
        if self._pointers.storage(value) != _ADDRESS:
            stores = (e for e in Uses.of(self.module).users(value) if e.opcode == Op.Store)
            sources += [each.object for each in stores if each.pointer == value]
        if definition.opcode == Op.FunctionParameter:
            function = calls.function_of(definition)
            place = calls.parameters(function).index(value)
            sources += [call.arguments[place] for call in calls.to(function)]
        return sources if sources or value in self._given else None

    def _made_from(self, value: int) -> Iterator[int]:
        module, calls, pointers = self.module, self._calls, self._pointers
        if module.values[value].opcode == Op.Function:
            yield from (call.result for call in calls.to(value))
            return
        for user in Uses.of(module).users(value):
            if value not in used_values(module, user):
                continue
            if user.opcode == Op.Store:
                if user.object == value:
                    yield pointers.origin(user.pointer)
            elif user.opcode == Op.FunctionCall:
                pairs = zip(user.arguments, calls.parameters(user.function), strict=False)
                yield from (parameter for argument, parameter in pairs if argument == value)
            elif user.opcode == Op.ReturnValue:
                yield calls.function_of(user)
            elif user.opcode == Op.Load and pointers.storage(value) == _ADDRESS:
                continue
            elif module.has_result(user):
                yield user.result
