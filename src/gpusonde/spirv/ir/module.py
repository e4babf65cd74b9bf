"""A module as a list of instructions, and the look-ups that passes need."""

import gc
import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from gpusonde.errors import Error
from gpusonde.spirv.ir.grammar.operands import NamedOperands
from gpusonde.spirv.ir.spec import (
    DECLARES_TYPE,
    GLSL_SET,
    HAS_RESULT_TYPE,
    HEADER_WORDS,
    MAGIC,
    MAX_ID_BOUND,
    OPCODES,
    MemoryModel,
    Op,
)

MAX_MODULE_BYTES = 32 << 20
_BEFORE_STRINGS = {
    *(Op.Capability, Op.Extension, Op.ExtInstImport, Op.MemoryModel, Op.EntryPoint),
    *(Op.ExecutionMode, Op.ExecutionModeId, Op.Source, Op.SourceContinued, Op.SourceExtension),
}
# The last two come from an operator or a method that a device value of the wrong type lacks.
_OF_MALFORMED_MODULES = (
    *(IndexError, KeyError, ValueError, OverflowError, RecursionError),
    *(TypeError, AttributeError),
)
_UNTYPED_RESULTS = {*DECLARES_TYPE, Op.Label, Op.String, Op.ExtInstImport}


class ModuleError(Error):
    """The bytes are not a module that gpusonde can work on."""


class DataGraphError(ModuleError):
    """The module is whole, but holds only graphs of SPV_ARM_graph, which the driver computes."""

    def __init__(self) -> None:
        super().__init__("it is an ARM data graph, which has no shader code to instrument or check")


@contextmanager
def malformed_as_error() -> Iterator[None]:
    """Reports a missing operand, an undefined id or a wrong type, wherever code meets one."""
    try:
        yield
    except _OF_MALFORMED_MODULES as error:
        raise ModuleError("an instruction has a missing or impossible operand") from error


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector, which takes longer over the new instructions than parsing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Instruction(NamedOperands):
    """Its operands have the names that scripts/spirv_grammar.py lists, as in `load.pointer`."""

    __slots__ = ("index", "offset", "opcode", "operands")

    def __init__(self, opcode: int, operands: list[int], offset: int, index: int) -> None:
        self.opcode = opcode
        self.operands = operands
        self.offset = offset  # in words, from the start of the module
        self.index = index

    @property
    def result_type(self) -> int:
        return self.operands[0]

    @property
    def result(self) -> int:
        return self.operands[0 if self.opcode in _UNTYPED_RESULTS else 1]

    @property
    def inputs(self) -> list[int]:
        """All that follows the result."""
        return self.operands[1 if self.opcode in _UNTYPED_RESULTS else 2 :]

    @property
    def end(self) -> int:
        return self.offset + 1 + len(self.operands)

    def string(self, start: int) -> str:
        """The literal string that begins at operand `start`."""
        return self.string_bytes(start).decode(errors="replace")

    def after_string(self, start: int) -> int:
        """The index of the operand that follows the literal string at `start`."""
        return start + len(self.string_bytes(start)) // 4 + 1

    def string_bytes(self, start: int) -> bytes:
        return _little_endian(array("I", self.operands[start:])).tobytes().partition(b"\0")[0]

    def error(self, problem: str) -> ModuleError:
        return ModuleError(f"instruction {self.index} at byte {self.offset * 4} {problem}")


def string_words(text: str) -> list[int]:
    data = text.encode()
    return _little_endian(array("I", data.ljust(len(data) // 4 * 4 + 4, b"\0"))).tolist()


def _little_endian(words: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        words.byteswap()
    return words


@dataclass(frozen=True)
class EntryPoint:
    instruction: Instruction
    model: int
    function: int
    name: str
    interface: Sequence[int]


def after_preamble(code: bytes | memoryview) -> int:
    """The offset in words of a module's first OpString, or of what stands in its place."""
    words = memoryview(code)[: len(code) // 4 * 4].cast("I")
    offset = HEADER_WORDS
    while offset < len(words) and words[offset] & 0xFFFF in _BEFORE_STRINGS:
        offset += max(words[offset] >> 16, 1)
    return offset


def has_strings(code: bytes) -> bool:
    """Far quicker than parsing."""
    start = 4 * after_preamble(code)
    return int.from_bytes(code[start : start + 4], sys.byteorder) & 0xFFFF == Op.String


class Module:
    """A parsed module. Instructions that gpusonde does not know are kept as they are."""

    def __init__(self, code: bytes) -> None:
        self.words = _read_words(code)
        self.version = (self.words[1] >> 16 & 0xFF, self.words[1] >> 8 & 0xFF)
        # The number of the tool that made it, and that tool's version.
        self.generator = divmod(self.words[2], 1 << 16)
        self.bound = self.words[3]
        self.analyses: dict[type, Any] = {}
        if self.bound > MAX_ID_BOUND:
            raise ModuleError(f"its id bound of {self.bound:,} is over SPIR-V's {MAX_ID_BOUND:,}")
        self.instructions: list[Instruction] = []
        self._by_opcode: defaultdict[int, list[Instruction]] = defaultdict(list)
        with _no_garbage_collection():
            self._split(self.words.tolist())
        self._require_whole_shader()

    def _require_whole_shader(self) -> None:
        has_entry_point = self.all(Op.EntryPoint) or self.all(Op.GraphEntryPointARM)
        if not self.all(Op.MemoryModel) or not has_entry_point:
            raise ModuleError("it has no memory model or no entry point; it may be cut short")
        if not self.all(Op.EntryPoint):
            if not self._has_whole_graphs():
                raise ModuleError("it ends before its graphs do; it is cut short")
            raise DataGraphError
        if not self.all(Op.Function) or len(self.all(Op.Function)) != len(self.all(Op.FunctionEnd)):
            raise ModuleError("it ends before its functions do; it is cut short")
        # New functions would land after the graphs, which is invalid, and no pass looks into those.
        if self.all(Op.GraphARM):
            raise ModuleError("it has an ARM data graph beside its shaders; give each a module")

    def _has_whole_graphs(self) -> bool:
        graphs = self.all(Op.GraphARM)
        with malformed_as_error():
            defined = {each.result for each in graphs}
            entered = {each.operands[0] for each in self.all(Op.GraphEntryPointARM)}
        return entered <= defined and len(graphs) == len(self.all(Op.GraphEndARM))

    def _split(self, words: list[int]) -> None:
        offset, total = HEADER_WORDS, len(words)
        instructions, by_opcode = self.instructions, self._by_opcode
        while offset < total:
            first = words[offset]
            end = offset + (first >> 16)
            opcode = first & 0xFFFF
            instruction = Instruction(opcode, words[offset + 1 : end], offset, len(instructions))
            if end == offset:
                raise instruction.error("has a word count of zero")
            if end > total:
                raise instruction.error("runs past the end of the module; it is cut short")
            instructions.append(instruction)
            by_opcode[opcode].append(instruction)
            offset = end

    def all(self, opcode: int, *others: int) -> list[Instruction]:
        """Returns the instructions that have any of these opcodes, in the module's order."""
        if not others:
            return self._by_opcode.get(opcode, [])
        found = [each for own in (opcode, *others) for each in self._by_opcode.get(own, ())]
        return sorted(found, key=attrgetter("index"))

    @property
    def code(self) -> list[Instruction]:
        """The instructions of all its functions."""
        return self.instructions[self.all(Op.Function)[0].index :]

    @property
    def has_vulkan_memory_model(self) -> bool:
        _, model = self.all(Op.MemoryModel)[0].operands
        return model == MemoryModel.Vulkan

    @cached_property
    def types(self) -> dict[int, Instruction]:
        """Type declarations by id, in order, with those of unknown opcodes that a value has."""
        found = {each.result: each for each in self.all(*DECLARES_TYPE)}
        if unknown := self._by_opcode.keys() - OPCODES:
            used = {each.result_type for each in self.all(*HAS_RESULT_TYPE)}
            undeclared = used - found.keys()
            for each in self.all(*unknown):
                if each.operands and each.operands[0] in undeclared:
                    found.setdefault(each.operands[0], each)
        return dict(sorted(found.items(), key=lambda item: item[1].index))

    @cached_property
    def declarations(self) -> dict[int, Instruction]:
        """Types, strings and instruction sets, by id."""
        return self.types | {each.result: each for each in self.all(Op.String, Op.ExtInstImport)}

    @cached_property
    def values(self) -> dict[int, Instruction]:
        """Instructions with a result type, by result id.

        An unknown opcode counts as one if it begins with a type that was declared before it.
        """
        types = self.types
        return {
            operands[1]: each
            for each in self.instructions
            if (each.opcode in HAS_RESULT_TYPE or each.opcode not in OPCODES)
            and len(operands := each.operands) > 1
            and operands[0] in types
            and types[operands[0]].index < each.index
        }

    @cached_property
    def capabilities(self) -> set[int]:
        return {each.operands[0] for each in self.all(Op.Capability)}

    def type_of(self, value: int) -> int:
        return self.values[value].operands[0]

    def declaration_of(self, value: int) -> Instruction:
        """Returns the declaration of a value's type."""
        return self.types[self.type_of(value)]

    def pointee(self, pointer_type: int) -> int:
        """Returns the type that is pointed to, or 0 for an untyped pointer."""
        declaration = self.declarations[pointer_type]
        return declaration.pointee if declaration.opcode == Op.TypePointer else 0

    def constant(self, value: int) -> int:
        return self.values[value].inputs[0]

    def known_constant(self, value: int) -> int | None:
        """Returns a constant's value, or None if it is unknown until specialised or run."""
        definition = self.values.get(value)
        return definition.value if definition and definition.opcode == Op.Constant else None

    def has_result(self, instruction: Instruction) -> bool:
        return (
            len(instruction.operands) > 1
            and self.values.get(instruction.operands[1]) is instruction
        )

    def string(self, string_id: int) -> str | None:
        declaration = self.declarations.get(string_id)
        return declaration.string(1) if declaration and declaration.opcode == Op.String else None

    @cached_property
    def instruction_sets(self) -> dict[int, str]:
        return {each.result: each.string(1) for each in self.all(Op.ExtInstImport)}

    def is_glsl(self, extended: Instruction) -> bool:
        return self.instruction_sets[extended.instruction_set] == GLSL_SET

    def extended(self, set_name: str) -> list[Instruction]:
        """Every use of the extended instruction sets whose names begin so."""
        sets = {key for key, name in self.instruction_sets.items() if name.startswith(set_name)}
        return (
            [each for each in self.all(Op.ExtInst) if each.instruction_set in sets] if sets else []
        )

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        return [
            EntryPoint(
                each,
                model=each.operands[0],
                function=each.function,
                name=each.string(2),
                interface=each.operands[each.after_string(2) :],
            )
            for each in self.all(Op.EntryPoint)
        ]


def _read_words(code: bytes) -> "array[int]":
    if len(code) > MAX_MODULE_BYTES:
        raise ModuleError(f"it is larger than the limit of {MAX_MODULE_BYTES >> 20} MiB")
    if code[:4] not in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big")):
        if re.search(rb"#version|main|OpCapability", code) and b"\0" not in code:
            raise ModuleError(
                "it is text, not SPIR-V; compile it first, as with glslangValidator -V"
            )
        raise ModuleError("it does not begin with SPIR-V's magic number" if code else "it is empty")
    if len(code) % 4 or len(code) < HEADER_WORDS * 4:
        raise ModuleError(f"its {len(code):,} bytes are not a whole module; it is cut short")
    words = array("I", code)
    if words[0] != MAGIC:
        words.byteswap()
    return words
