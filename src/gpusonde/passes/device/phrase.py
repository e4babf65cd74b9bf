"""Builds a message out of text and values, for passes that have no format to follow."""

from collections.abc import Callable

from gpusonde.passes.device.words import all_words, value_type
from gpusonde.passes.shader import Shader
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value
from gpusonde.spirv.source.places import is_component, place_texts

# Of one struct or array. The rest shows as "...".
MAX_COMPONENTS = 64

# Takes the indexes of a part of something and the part's type, and returns the part's value.
Reader = Callable[[tuple[int, ...], int], Value]


def parts_of(module: Module, type_id: int) -> list[int] | None:
    """Returns the types of as many parts of a composite as a message shows, or None if unknown."""
    kind = module.declarations.get(type_id)
    if kind is None:
        return None
    if kind.opcode == Op.TypeStruct:
        return kind.member_types
    if kind.opcode in (Op.TypeMatrix, Op.TypeVector):
        return [kind.part_type] * min(kind.part_count, MAX_COMPONENTS)
    length = module.known_constant(kind.length) if kind.opcode == Op.TypeArray else None
    return None if length is None else [kind.part_type] * min(length, MAX_COMPONENTS + 1)


class Phrase:
    """A message's format and its values. Adding a composite adds the code that takes it apart."""

    def __init__(self, shader: Shader, code: Builder) -> None:
        self.format = ""
        self.types: list[ValueType] = []
        self.values: list[Value] = []
        self._shader = shader
        self._module = shader.module
        self._code = code
        self._room = 0

    def words(self) -> list[UInt]:
        """Adds the code that turns all its values into words."""
        return all_words(self.values)

    def text(self, text: str) -> "Phrase":
        self.format += text.replace("%", "%%")
        return self

    def extend(self, other: "Phrase") -> None:
        self.format += other.format
        self.types += other.types
        self.values += other.values

    def value(self, value: Value | int) -> "Phrase":
        """Adds a value, or the module's value that has this id."""
        whole = value if isinstance(value, Value) else self._code.value(value)

        def extract(path: tuple[int, ...], type_id: int) -> Value:
            return self._code.op(Op.CompositeExtract, type_id, whole, *path) if path else whole

        return self.parts(whole.type, (), extract)

    def float_bits(self, word: UInt) -> "Phrase":
        """Adds the 32-bit float that has these bits."""
        self.format += PLACEHOLDER
        self.types.append(ValueType(Scalar.FLOAT32))
        self.values.append(word)
        return self

    def parts(self, type_id: int, path: tuple[int, ...], read: Reader) -> "Phrase":
        self._room = MAX_COMPONENTS
        self._add(type_id, path, read)
        return self

    def _add(self, type_id: int, path: tuple[int, ...], read: Reader) -> None:
        kind = self._shader.leaf_type(type_id)
        if kind:
            self.format += PLACEHOLDER if kind.components == 1 else f"({PLACEHOLDER})"
            self.types.append(kind)
            self.values.append(read(path, type_id))
            self._room -= kind.components
            return
        parts = parts_of(self._module, type_id)
        if parts is None:
            self.text("...")
            self._room -= 1
            return
        opcode = self._module.declarations[type_id].opcode
        brackets = {Op.TypeStruct: "{}", Op.TypeArray: "[]"}.get(opcode, "()")
        self.text(brackets[0])
        for index, part in enumerate(parts):
            if index:
                self.text(", ")
            if self._room <= 0:
                self.text("...")
                break
            if name := self._shader.names.member(type_id, index):
                self.text(f"{name} = ")
            self._add(part, (*path, index), read)
        if not parts:
            self._room -= 1
        self.text(brackets[1])

    def place(self, pointer: int, unnamed: str) -> "Phrase":
        """Adds what a pointer points to, as the source would write it, with its indexes' values."""
        module, path = self._module, self._shader.pointers.path(pointer)
        shown = [
            place
            for place, (container, index) in enumerate(path.steps)
            if container.opcode != Op.TypeStruct
            and not is_component(module, container.opcode, index)
        ]
        *texts, last = place_texts(module, path, shown, unnamed)
        for text, place in zip(texts, shown, strict=True):
            self.text(text).value(path.steps[place].index)
        return self.text(last)


def is_showable(module: Module, value: int) -> bool:
    if value not in module.values or module.values[value].opcode == Op.Undef:
        return False
    type_id = module.type_of(value)
    if Pointers.of(module).storage(value) not in (None, StorageClass.PhysicalStorageBuffer):
        return False
    return bool(value_type(module, type_id) or parts_of(module, type_id))
