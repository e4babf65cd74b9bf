"""Lets the host tell in which resource a loaded or stored NaN lies, and at which byte."""

from itertools import accumulate

from gpusonde.events.locators import Locator
from gpusonde.passes.checks.floats.suspect import Role, Suspect
from gpusonde.passes.device.locating import Locating, component_offsets
from gpusonde.passes.device.phrase import Phrase
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.analysis.positions import derive_position
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import UInt

_LAID_OUT = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PhysicalStorageBuffer)


def locate(
    code: Builder, suspect: Suspect, phrase: Phrase, components: int
) -> tuple[Locator | None, list[UInt]]:
    """Returns the locator, and the words that the report needs for it beside the phrase's.

    The phrase ends with the value's `components`, or with 0 shows only one of a large value.
    """
    module, through = code.module, suspect.pointer or suspect.image
    if not through or suspect.role not in (Role.LOADED, Role.STORED):
        return None, []
    if suspect.first_pointer not in (0, suspect.pointer):
        return _of_local_copy(module, suspect.first_pointer), []
    *starts, words = accumulate((each.words for each in phrase.types), initial=0)
    shown = {value.id: start for value, start in zip(phrase.values, starts, strict=True)}
    offsets = _offsets(module, suspect, components) if components else []
    locating = Locating(code, shown, words)
    return locating.locator(through, bool(offsets), offsets), locating.extra


def _of_local_copy(module: Module, first_pointer: int) -> Locator | None:
    """The indexes of the first load may be out of reach where its copy is used."""
    binding = Pointers.of(module).binding(first_pointer)
    return Locator(binding) if binding else None


def _offsets(module: Module, suspect: Suspect, components: int) -> list[int]:
    """Empty if the value is not simply what the pointer points to."""
    pointer = suspect.pointer
    if Pointers.of(module).storage(pointer) not in _LAID_OUT:
        return []
    pointee = derive_position(module, pointer).layout.type_id
    if pointee == (suspect.whole_type or suspect.type_id):
        offsets = component_offsets(module, pointer, suspect.part)
        return offsets if len(offsets) == components else []
    # Integers that were cast or unpacked just as they were loaded.
    if suspect.first_pointer and module.values[suspect.instruction.inputs[-1]].opcode == Op.Load:
        size = Layouts.of(module).size(pointee) if pointee else 0
        return list(range(0, size, size // components)) if size >= components else []
    return []
