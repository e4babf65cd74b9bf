"""Splices new words into a module and leaves all others where they are."""

from array import array
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, count

from gpusonde.spirv.ir.module import Instruction, Module, ModuleError, string_words
from gpusonde.spirv.ir.spec import GLSL_SET, MAX_ID_BOUND, Op, OpClass

# What may come before the first type, in the specification's logical layout.
_PREAMBLE = {
    *(OpClass.ModeSetting | OpClass.Annotation | OpClass.Debug) - {Op.Line, Op.NoLine},
    *(Op.Extension, Op.ExtInstImport, Op.SamplerImageAddressingModeNV),
}
# The specification forbids a second declaration of these.
_UNIQUE_TYPES = (Op.TypeVoid, Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector, Op.TypeFunction)


def encode(opcode: int, *operands: int) -> list[int]:
    return [(len(operands) + 1) << 16 | opcode, *operands]


class Editor:
    """Hands out ids, reuses types and constants, and writes the edited module."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._version = module.version
        self.new_id = count(module.bound).__next__
        self._before: dict[int, list[int]] = {}
        self._replaced: dict[int, Sequence[int]] = {}
        self._preceding: dict[Instruction, Sequence[int]] = {}
        self._amended: dict[Instruction, tuple[int, Sequence[int]]] = {}
        self._capabilities = set(module.capabilities)
        self._extensions = {each.string(0) for each in module.all(Op.Extension)}
        self._imports: list[int] = []
        self._annotations: list[int] = []
        self._globals: list[int] = []
        self._first_functions: list[int] = []
        self._functions: list[int] = []
        self._phis: dict[int, list[list[int]]] = {}  # by the index of their block's label
        # For each block that new code has split, the label of its last part.
        self.last_parts: dict[int, int] = {}
        self._placeholders: dict[int, int] = {}  # by id: where its word is among the new globals
        self._globals_start = 0
        self._constants: dict[tuple[int, ...], int] = {}
        self._types = {
            (each.opcode, *each.inputs): each.result for each in module.all(*_UNIQUE_TYPES)
        }

    @cached_property
    def void(self) -> int:
        return self.type(Op.TypeVoid)

    @cached_property
    def bool(self) -> int:
        return self.type(Op.TypeBool)

    @cached_property
    def uint(self) -> int:
        return self.type(Op.TypeInt, 32, 0)

    @cached_property
    def glsl(self) -> int:
        """The GLSL.std.450 instruction set."""
        for result, name in self.module.instruction_sets.items():
            if name == GLSL_SET:
                return result
        result = self.new_id()
        self._imports += encode(Op.ExtInstImport, result, *string_words(GLSL_SET))
        return result

    def type(self, opcode: int, *operands: int) -> int:
        key = (opcode, *operands)
        if key not in self._types:
            self._types[key] = self.distinct_type(opcode, *operands)
        return self._types[key]

    def distinct_type(self, opcode: int, *operands: int) -> int:
        """A type of its own, which can be decorated without touching the module's."""
        result = self.new_id()
        self._globals += encode(opcode, result, *operands)
        return result

    def vector(self, scalar: int, size: int) -> int:
        """Returns the type of so many scalars: a vector, or for one the scalar itself."""
        return self.type(Op.TypeVector, scalar, size) if size > 1 else scalar

    def uvec(self, size: int) -> int:
        return self.type(Op.TypeVector, self.uint, size)

    def float32(self) -> int:
        return self.type(Op.TypeFloat, 32)

    def pointer(self, storage: int, pointee: int) -> int:
        return self.type(Op.TypePointer, storage, pointee)

    def constant(self, opcode: int, result_type: int, *operands: int) -> int:
        key = (opcode, result_type, *operands)
        result = self._constants.get(key)
        if result is None:
            result = self._constants[key] = self.new_id()
            self._globals += encode(opcode, result_type, result, *operands)
        return result

    def u32(self, value: int) -> int:
        return self.constant(Op.Constant, self.uint, value)

    def placeholder(self) -> int:
        """Returns a constant word of its own, to be filled in where `place_of` says."""
        result = self.new_id()
        self._globals += encode(Op.Constant, self.uint, result, 0)
        self._placeholders[result] = len(self._globals) - 1
        return result

    def place_of(self, placeholder: int) -> int:
        """Returns the index of its word in what `to_bytes` has written."""
        return self._globals_start + self._placeholders[placeholder]

    def f32(self, value: float) -> int:
        return self.constant(
            Op.Constant, self.float32(), *array("I", array("f", [value]).tobytes())
        )

    def u32_vector(self, *values: int) -> int:
        return self.constant(Op.ConstantComposite, self.uvec(len(values)), *map(self.u32, values))

    def null(self, type_id: int) -> int:
        return self.constant(Op.ConstantNull, type_id)

    def boolean(self, value: object) -> int:
        return self.constant(Op.ConstantTrue if value else Op.ConstantFalse, self.bool)

    def variable(self, storage: int, pointee: int) -> int:
        pointer, result = self.pointer(storage, pointee), self.new_id()
        self._globals += encode(Op.Variable, pointer, result, storage)
        return result

    def decorate(self, target: int, decoration: int, *operands: int) -> None:
        self._annotations += encode(Op.Decorate, target, decoration, *operands)

    def decorate_member(self, struct: int, member: int, decoration: int, *operands: int) -> None:
        self._annotations += encode(Op.MemberDecorate, struct, member, decoration, *operands)

    def require_capability(self, capability: int) -> None:
        if capability not in self._capabilities:
            self._capabilities.add(capability)
            self.insert_before(self.module.instructions[0], encode(Op.Capability, capability))

    def require_version(self, major: int, minor: int) -> None:
        """Up to 1.3, each version only adds to the last. 1.4 has other rules for what exists."""
        assert (major, minor) <= (1, 3)
        self._version = max(self._version, (major, minor))

    def require_extension(self, name: str) -> None:
        if name not in self._extensions:
            self._extensions.add(name)
            last_capability = self.module.all(Op.Capability)[-1]
            self.insert_after(last_capability, encode(Op.Extension, *string_words(name)))

    def forget(self, ids: set[int]) -> None:
        """Removes the names and decorations of ids that no longer exist."""
        for each in self.module.all(Op.Name, Op.Decorate):
            if each.target in ids:
                self.replace(each)

    def add_function(self, words: Sequence[int], comes_first: object = False) -> None:
        (self._first_functions if comes_first else self._functions).extend(words)

    def insert_before(self, instruction: Instruction, words: Sequence[int]) -> None:
        self._before.setdefault(instruction.index, []).extend(words)

    def insert_after(self, instruction: Instruction, words: Sequence[int]) -> None:
        self.insert_before(self.module.instructions[instruction.index + 1], words)

    def replace(self, instruction: Instruction, words: Sequence[int] = ()) -> None:
        self.insert_before(instruction, ())
        self._replaced[instruction.index] = words

    def precede(self, instruction: Instruction, words: Sequence[int]) -> None:
        """Adds code that runs only if the instruction does, even if another pass guards that."""
        self._preceding[instruction] = words

    def amend_result(self, instruction: Instruction, raw: int, words: Sequence[int]) -> None:
        """Gives the result of the instruction, or of what replaces it, the id `raw`.

        The words follow it at once, and must define the result that the module uses.
        """
        self._amended[instruction] = raw, words

    def _current(self, instruction: Instruction) -> list[list[int]]:
        """Returns the words of each instruction that now stands in its place."""
        own = self.module.words[instruction.offset : instruction.end]
        words, start, found = self._replaced.get(instruction.index, own), 0, []
        while start < len(words):
            found.append(list(words[start : start + (words[start] >> 16)]))
            start += len(found[-1])
        return found

    def _write_amendments(self) -> None:
        for instruction, words in self._preceding.items():
            current = self._current(instruction)
            opcodes = [each[0] & 0xFFFF for each in current]
            current.insert(opcodes.index(instruction.opcode), list(words))
            self.replace(instruction, list(chain(*current)))
        raw_ids = {each.result: raw for each, (raw, _) in self._amended.items()}
        for instruction, (raw, words) in self._amended.items():
            current = self._current(instruction)
            for each in current:
                if each[1:3] == [instruction.result_type, instruction.result]:
                    each[2] = raw
                    # A pass has replaced a load by an earlier one, which must be amended afresh.
                    if each[0] & 0xFFFF == Op.CopyObject:
                        each[3] = raw_ids.get(each[3], each[3])
            self.replace(instruction, list(chain(*current, words)))

    def add_phi(
        self, label: Instruction, type_id: int, result: int, values: dict[int, int]
    ) -> None:
        """`values` has one for each block that leads to the label's, as the module names them."""
        pairs = [each for block, value in values.items() for each in (value, block)]
        self._phis.setdefault(label.index, []).append([type_id, result, *pairs])

    def _write_phis(self) -> None:
        def encoded(operands: list[int]) -> list[int]:
            renamed = list(operands)
            renamed[3::2] = [self.last_parts.get(block, block) for block in operands[3::2]]
            return encode(Op.Phi, *renamed)

        for each in self.module.all(Op.Phi) if self.last_parts else ():
            self.replace(each, encoded(each.operands))
        for index, phis in self._phis.items():
            first = [word for operands in phis for word in encoded(operands)]
            self._before[index + 1] = first + self._before.get(index + 1, [])

    def to_bytes(self) -> bytes:
        """Writes the module. The editor is spent afterwards."""
        bound = self.new_id()
        if bound > MAX_ID_BOUND:
            raise ModuleError(f"it would need more than SPIR-V's limit of {MAX_ID_BOUND:,} ids")
        module = self.module
        self._write_phis()
        self._write_amendments()
        first_global = next(each for each in module.instructions if each.opcode not in _PREAMBLE)
        self.insert_before(module.all(Op.MemoryModel)[0], self._imports)
        self.insert_before(first_global, self._annotations)
        first_function, added = module.all(Op.Function)[0], self._globals + self._first_functions
        self.insert_before(first_function, added)
        output, copied = array("I"), 0
        for index in sorted(self._before):
            instruction = module.instructions[index]
            output += module.words[copied : instruction.offset]
            output.fromlist(self._before[index])
            if instruction is first_function:
                self._globals_start = len(output) - len(added)
            output.extend(self._replaced.get(index, ()))
            copied = instruction.end if index in self._replaced else instruction.offset
        output += module.words[copied:]
        output.fromlist(self._functions)
        output[1] = self._version[0] << 16 | self._version[1] << 8
        output[3] = bound
        return output.tobytes()
