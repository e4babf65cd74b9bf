"""Words the message for a suspect, and adds the code that reaches the values in it."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.checks.floats.element_search import ElementSearch
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.suspect import Derived, LeftByAtomic, Role, Suspect
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.phrase import Phrase, storage_of
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import Glsl, Op, StorageClass

# What to call a variable that has no name.
_PLACES = {
    StorageClass.CallableDataKHR: "payload",
    StorageClass.HitAttributeKHR: "attribute",
    StorageClass.Image: "image",
    StorageClass.IncomingCallableDataKHR: "payload",
    StorageClass.IncomingRayPayloadKHR: "payload",
    StorageClass.Input: "input",
    StorageClass.Output: "output",
    StorageClass.RayPayloadKHR: "payload",
    StorageClass.TaskPayloadWorkgroupEXT: "payload",
    StorageClass.Workgroup: "shared",
}
# A float atomic keeps the number where one operand is a NaN.
_EXTREMES = {
    Op.AtomicFMaxEXT: Glsl.NMax,
    Op.AtomicFMinEXT: Glsl.NMin,
    Op.AtomicSMax: Glsl.SMax,
    Op.AtomicSMin: Glsl.SMin,
    Op.AtomicUMax: Glsl.UMax,
    Op.AtomicUMin: Glsl.UMin,
}
# These enclose the one element that is shown of a large value.
_BEFORE_ELEMENT, _AFTER_ELEMENT = "[... ", " ...]"


class TrapMessage(NamedTuple):
    """The values of the phrase from `first_result` on are tested. Any inputs come before them."""

    suspect: Suspect
    kinds: Sequence[SiteKind]
    phrase: Phrase
    first_result: int


class TrapMessages:
    def __init__(self, shader: Shader, emitter: Emitter, types: FloatTypes) -> None:
        self._shader = shader
        self._module = shader.module
        self._types = types
        self._search = ElementSearch(emitter, types)

    def word(self, code: Code, suspect: Suspect, kinds: Sequence[SiteKind]) -> list[TrapMessage]:
        """Returns one message for all kinds, or one for each if they may show different elements.

        `code` must go after the suspect's instruction, in the same block.
        """
        value, type_id = self._value(code, suspect), suspect.type_id
        if self._types.fits_in_message(type_id):
            phrase = self._opening(code, suspect, self._largest_inputs(code, suspect))
            first_result = len(phrase.values)
            return [TrapMessage(suspect, kinds, phrase.value(value, type_id), first_result)]
        is_elementwise = self._is_elementwise(suspect)
        elements = {} if is_elementwise else self._largest_inputs(code, suspect)
        matrices = self._matrix_inputs(suspect) if is_elementwise else []
        messages = []
        for kind in kinds:
            result = Phrase(self._shader, code).text(_BEFORE_ELEMENT)
            if self._types.is_indexed(type_id):
                element, *inputs = self._search.new_element(code, kind, value, matrices, type_id)
                elements |= dict(zip(matrices, inputs, strict=True))
                result.value(element, self._types.innermost(type_id))
            else:
                result.float_bits(self._search.float_of_kind(code, kind, value, type_id))
            phrase = self._opening(code, suspect, elements)
            messages.append(TrapMessage(suspect, [kind], phrase, len(phrase.values)))
            phrase.extend(result.text(_AFTER_ELEMENT))
        return messages

    def _value(self, code: Code, suspect: Suspect) -> int:
        if not isinstance(suspect.value, Derived):
            return _plain_value(code, suspect.value)
        opcode = suspect.value.opcode
        operands = [_plain_value(code, each) for each in suspect.value.operands]
        if opcode != Op.Load:
            return code.value(opcode, suspect.type_id, *operands)
        # The memory may have changed by the time that `code` runs.
        load = Code(code.editor)
        value = load.value(opcode, suspect.type_id, *operands)
        code.editor.insert_before(suspect.instruction, load.words)
        return value

    def _matrix_inputs(self, suspect: Suspect) -> list[int]:
        """Returns the inputs that are cooperative matrices or vectors of floats."""
        types = {each: self._module.type_of(each) for each in suspect.inputs}
        return [
            each
            for each, type_id in types.items()
            if self._types.is_indexed(type_id) and self._types.can_test(type_id)
        ]

    def _is_elementwise(self, suspect: Suspect) -> bool:
        """Only matrices of one type are sure to give an invocation the same elements."""
        types = {self._module.type_of(each) for each in self._matrix_inputs(suspect)}
        return suspect.componentwise and types == {suspect.type_id}

    def _largest_inputs(self, code: Code, suspect: Suspect) -> dict[int, int]:
        return {
            each: self._search.largest(code, each, self._module.type_of(each))
            for each in self._matrix_inputs(suspect)
        }

    def _opening(self, code: Code, suspect: Suspect, elements: dict[int, int]) -> Phrase:
        """Returns all that comes before the result. `elements` has one for each matrix input."""
        phrase = Phrase(self._shader, code)
        if suspect.role is Role.GIVEN:
            return phrase.text(f"{suspect.name} gave ")
        if suspect.role is Role.COMPUTED:
            self._add_operation(phrase, suspect, elements)
        elif suspect.pointer:
            fallback = _PLACES.get(storage_of(self._module, suspect.pointer) or 0, "buffer")
            phrase.text("loaded " if suspect.role is Role.LOADED else "stored ")
            phrase.place(suspect.pointer, fallback)
        else:
            phrase.text("loaded from " if suspect.role is Role.LOADED else "stored to ")
            phrase.text("an image at ").value(suspect.coordinate)
        return phrase.text(" = ")

    def _add_operation(self, phrase: Phrase, suspect: Suspect, elements: dict[int, int]) -> None:
        is_call = suspect.name.isidentifier()
        if is_call:
            phrase.text(f"{suspect.name}(")
        for index, each in enumerate(suspect.inputs):
            if index:
                phrase.text(", " if is_call else f" {suspect.name} ")
            if each in elements:
                element_type = self._types.innermost(self._module.type_of(each))
                phrase.text(_BEFORE_ELEMENT).value(elements[each], element_type)
                phrase.text(_AFTER_ELEMENT)
            else:
                phrase.value(each)
        if is_call:
            phrase.text(")")


def _plain_value(code: Code, value: int | LeftByAtomic) -> int:
    if isinstance(value, int):
        return value
    type_id, before, *operands = value.atomic.operands
    if value.atomic.opcode == Op.AtomicCompareExchange:
        stored, comparator = operands[-2:]
        was_stored = code.test(Op.IEqual, before, comparator)
        return code.value(Op.Select, type_id, was_stored, stored, code.editor.null(type_id))
    extreme = _EXTREMES[value.atomic.opcode]
    return code.value(Op.ExtInst, type_id, code.editor.glsl, extreme, before, operands[-1])
