"""Builds a message out of text and values, for passes that have no format to follow."""

from collections.abc import Callable
from functools import partial

from gpusonde.passes.device.words import value_type
from gpusonde.passes.shader import Shader
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.names import COMPONENTS

# Of one struct or array. The rest shows as "...".
MAX_COMPONENTS = 64
_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)

# Takes the indexes of a part of something and the part's type, and returns the part's value.
Reader = Callable[[tuple[int, ...], int], int]


def parts_of(module: Module, type_id: int) -> list[int] | None:
    """Returns the types of as many parts of a composite as a message shows, or None if unknown."""
    declaration = module.declarations.get(type_id)
    if declaration is None:
        return None
    opcode, operands = declaration.opcode, declaration.operands
    if opcode == Op.TypeStruct:
        return operands[1:]
    if opcode in (Op.TypeMatrix, Op.TypeVector):
        return [operands[1]] * min(operands[2], MAX_COMPONENTS)
    length = module.known_constant(operands[2]) if opcode == Op.TypeArray else None
    return None if length is None else [operands[1]] * min(length, MAX_COMPONENTS + 1)


class Phrase:
    """A message's format and its values. The instructions that reach those are added to `code`."""

    def __init__(self, shader: Shader, code: Code) -> None:
        self.format = ""
        self.types: list[ValueType] = []
        self.values: list[tuple[int, int]] = []  # each with its type's id
        self._shader = shader
        self._module = shader.module
        self._code = code
        self._room = 0

    def text(self, text: str) -> "Phrase":
        self.format += text.replace("%", "%%")
        return self

    def extend(self, other: "Phrase") -> None:
        self.format += other.format
        self.types += other.types
        self.values += other.values

    def value(self, value: int, type_id: int = 0) -> "Phrase":
        """Adds a value. One that the module did not have needs its type given."""
        return self.parts(type_id or self._module.type_of(value), (), partial(self._extract, value))

    def float_bits(self, word: int) -> "Phrase":
        """Adds the 32-bit float whose bits an integer has."""
        self.format += PLACEHOLDER
        self.types.append(ValueType(Scalar.FLOAT32))
        self.values.append((word, self._code.editor.uint))
        return self

    def parts(self, type_id: int, path: tuple[int, ...], read: Reader) -> "Phrase":
        self._room = MAX_COMPONENTS
        self._add(type_id, path, read)
        return self

    def _extract(self, value: int, path: tuple[int, ...], type_id: int) -> int:
        return self._code.value(Op.CompositeExtract, type_id, value, *path) if path else value

    def _add(self, type_id: int, path: tuple[int, ...], read: Reader) -> None:
        kind = self._shader.leaf_type(type_id)
        if kind:
            self.format += PLACEHOLDER if kind.components == 1 else f"({PLACEHOLDER})"
            self.types.append(kind)
            self.values.append((read(path, type_id), type_id))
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

    def place(self, pointer: int, fallback: str) -> "Phrase":
        """Adds what a pointer points to, as the source would write it: `particles[3].mass`."""
        module, names = self._module, self._shader.names
        root, indexes = chain_of(module, pointer)
        type_id, name = module.pointee(module.type_of(root)), names.of(root)
        # The members of a GLSL block with no instance name stand alone.
        is_bare = (
            not name
            and bool(indexes)
            and bool(names.member(type_id, module.known_constant(indexes[0]) or 0))
        )
        self.text(name or ("" if is_bare else fallback))
        for position, index in enumerate(indexes):
            declaration, constant = module.declarations.get(type_id), module.known_constant(index)
            if declaration is None:
                break
            if declaration.opcode == Op.TypeStruct and constant is not None:
                member = names.member(type_id, constant)
                # Compilers wrap a buffer's array in a struct that the source does not have.
                if len(declaration.operands) > 2 or (member and member[0] not in "_@"):
                    if position > 0 or not is_bare:
                        self.text(".")
                    self.text(member or f"_{constant}")
                type_id = declaration.operands[1 + constant]
                continue
            if declaration.opcode == Op.TypeVector and constant is not None and constant < 4:
                self.text(f".{COMPONENTS[constant]}")
            else:
                self.text("[").value(index).text("]")
            type_id = declaration.operands[1]
        return self


def chain_of(module: Module, pointer: int) -> tuple[int, list[int]]:
    """Returns the pointer that an access chain starts from, and the chain's indexes."""
    indexes: list[int] = []
    definition = module.values[pointer]
    while definition.opcode in _CHAINS:
        base = module.values[definition.operands[2]]
        if base.index >= definition.index:
            raise definition.error("uses a pointer before it is defined")
        indexes, definition = definition.operands[3:] + indexes, base
    return definition.operands[1], indexes


def storage_of(module: Module, pointer: int) -> int | None:
    """Returns a pointer's storage class, or None if the value is no pointer of a known kind."""
    definition = module.values.get(pointer)
    declaration = definition and module.declarations[definition.operands[0]]
    if not declaration or declaration.opcode not in (Op.TypePointer, Op.TypeUntypedPointerKHR):
        return None
    return declaration.operands[1]


def is_showable(module: Module, value: int) -> bool:
    if value not in module.values or module.values[value].opcode == Op.Undef:
        return False
    type_id = module.type_of(value)
    if storage_of(module, value) not in (None, StorageClass.PhysicalStorageBuffer):
        return False
    return bool(value_type(module, type_id) or parts_of(module, type_id))
