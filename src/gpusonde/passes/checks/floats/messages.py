"""Words the message for a suspect, and adds the code that reaches the values in it."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.locators import Locator
from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.checks.floats.element_search import ElementSearch
from gpusonde.passes.checks.floats.float_operations import ATOMIC_EXTREMES
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.locations import locate
from gpusonde.passes.checks.floats.suspect import LeftByAtomic, Needed, Role, Suspect
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value

# What to call a variable that has no name.
_UNNAMED = {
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
# These enclose the one element that is shown of a large value.
_BEFORE_ELEMENT, _AFTER_ELEMENT = "[... ", " ...]"


def unnamed_memory(shader: Shader, pointer: int) -> str:
    return _UNNAMED.get(shader.pointers.storage(pointer) or 0, "buffer")


class TrapMessage(NamedTuple):
    """The values of the phrase from `first_result` on are tested. Any inputs come before them."""

    suspect: Suspect
    kinds: Sequence[SiteKind]
    phrase: Phrase
    first_result: int
    locator: Locator | None = None
    extra: Sequence[UInt] = ()  # the words that the locator needs, after the phrase's


class TrapMessages:
    def __init__(
        self, shader: Shader, emitter: Emitter, types: FloatTypes, kinds: Sequence[SiteKind]
    ) -> None:
        self._shader = shader
        self._code = emitter.code
        self._types = types
        self._kinds = kinds
        self._search = ElementSearch(emitter, types)

    def of(self, suspect: Suspect) -> list[TrapMessage]:
        """Returns one message for all kinds, or one for each if they may show different elements.

        The code that it adds must go after the suspect's place, in the same block.
        """
        value, matrices = self._value(suspect), self._matrix_inputs(suspect)
        if suspect.part:
            value = self._code.op(Op.CompositeExtract, suspect.type_id, value, *suspect.part)
        # Only matrices of one type are sure to give an invocation the same elements.
        is_elementwise = suspect.componentwise and {e.type for e in matrices} == {value.type}
        elements = {} if is_elementwise else {e.id: self._search.largest(e) for e in matrices}
        kinds = [each for each in self._kinds if each in suspect.kinds]
        if self._types.fits_in_message(value.type):
            phrase = self._opening(suspect, elements)
            first_result = len(phrase.values)
            components = sum(each.components for each in phrase.value(value).types[first_result:])
            located = locate(self._code, suspect, phrase, components)
            return [TrapMessage(suspect, kinds, phrase, first_result, *located)]
        searched, messages = matrices if is_elementwise else [], []
        for kind in kinds:
            result = Phrase(self._shader, self._code).text(_BEFORE_ELEMENT)
            if self._types.is_indexed(value.type):
                element, *inputs = self._search.new_element(kind, value, searched)
                elements |= {matrix.id: own for matrix, own in zip(searched, inputs, strict=True)}
                result.value(element)
            else:
                result.float_bits(self._search.float_of_kind(kind, value))
            phrase = self._opening(suspect, elements)
            first_result = len(phrase.values)
            phrase.extend(result.text(_AFTER_ELEMENT))
            located = locate(self._code, suspect, phrase, components=0)
            messages.append(TrapMessage(suspect, [kind], phrase, first_result, *located))
        return messages

    def _value(self, suspect: Suspect) -> Value:
        code, value = self._code, suspect.value
        if isinstance(value, int):
            return code.value(value)
        if isinstance(value, LeftByAtomic):
            return self._left_by(value.atomic)
        if isinstance(value, Needed):
            return self._needed(suspect, value)
        operands = [e if isinstance(e, int) else self._left_by(e.atomic) for e in value.operands]
        if value.opcode != Op.Load:
            return code.op(value.opcode, suspect.type_id, *operands)
        # The memory may have changed by the time that the test runs.
        with code.before(suspect.instruction):
            return code.op(Op.Load, suspect.whole_type or suspect.type_id, *operands)

    def _needed(self, suspect: Suspect, needed: Needed) -> Value:
        code, value = self._code, self._code.value(suspect.instruction.operand)
        if value.type != suspect.type_id:
            value = value.part(needed.component, suspect.type_id)
        return needed.need.narrow(code, [code.boolean(True)]).select(value, code.null(value.type))

    def _left_by(self, atomic: Instruction) -> Value:
        code, type_id, before = self._code, atomic.result_type, atomic.result
        if atomic.opcode == Op.AtomicCompareExchange:
            *_, comparator = atomic.inputs
            was_stored = code.test(Op.IEqual, before, comparator)
            return was_stored.select(code.value(atomic.value), code.null(type_id))
        extreme = ATOMIC_EXTREMES[atomic.opcode]
        return code.op(Op.ExtInst, type_id, code.editor.glsl, extreme, before, atomic.value)

    def _matrix_inputs(self, suspect: Suspect) -> list[Value]:
        """Returns the inputs that are cooperative matrices or vectors of floats, each once."""
        inputs = map(self._code.value, dict.fromkeys(suspect.inputs))
        return [
            e for e in inputs if self._types.is_indexed(e.type) and self._types.can_test(e.type)
        ]

    def _opening(self, suspect: Suspect, elements: dict[int, Value]) -> Phrase:
        """Returns all that comes before the result. `elements` has one for each matrix input."""
        phrase = Phrase(self._shader, self._code)
        if suspect.role is Role.GIVEN:
            return phrase.text(f"{suspect.name} gave ")
        if suspect.role is Role.CONVERTED:
            return phrase.text("converted to an integer: ")
        if suspect.role is Role.COMPUTED:
            self._add_operation(phrase, suspect, elements)
        elif suspect.pointer:
            unnamed = unnamed_memory(self._shader, suspect.pointer)
            phrase.text("loaded " if suspect.role is Role.LOADED else "stored ")
            phrase.place(suspect.pointer, unnamed).text(suspect.part_name)
        else:
            phrase.text("loaded from " if suspect.role is Role.LOADED else "stored to ")
            phrase.text("an image at ").value(suspect.coordinate)
        return phrase.text(" = ")

    def _add_operation(self, phrase: Phrase, suspect: Suspect, elements: dict[int, Value]) -> None:
        is_call = suspect.name.isidentifier()
        if suspect.intermediate:
            phrase.text(f"the {suspect.intermediate} in ")
        if is_call:
            phrase.text(f"{suspect.name}(")
        for index, each in enumerate(suspect.inputs):
            if index:
                phrase.text(", " if is_call else f" {suspect.name} ")
            if each in elements:
                phrase.text(_BEFORE_ELEMENT).value(elements[each]).text(_AFTER_ELEMENT)
            else:
                phrase.value(each)
        if is_call:
            phrase.text(")")
