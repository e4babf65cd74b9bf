"""Passes a number from one invocation to its workgroup, before the shader begins.

A shader may use all the shared memory that the device has. So the number goes through a scalar
of the shader's own, which holds nothing yet, and which is zero afterwards.
"""

from collections.abc import Callable

from gpusonde.passes.device.entry import Prologue
from gpusonde.passes.device.words import is_ieee
from gpusonde.spirv.analysis.accesses import Accesses
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.builder import Operand
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Decoration, MemoryAccess, Op, Scope, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value, Word

_SHARED = StorageClass.Workgroup


class Broadcast:
    def __init__(self, prologue: Prologue) -> None:
        code = self._code = prologue.code
        self._variable, self._type, self._path = _borrow_scalar(prologue) or _add_scalar(prologue)
        kind = code.module.types.get(self._type)
        self._is_float = bool(kind and kind.opcode == Op.TypeFloat)
        self._wide_type = code.editor.float32() if self._is_float else code.editor.uint
        integer_conversion = Op.Bitcast if kind and kind.width == 32 else Op.SConvert
        self._conversion = Op.FConvert if self._is_float else integer_conversion
        # So many bits survive those conversions. A relaxed float may be a half.
        is_narrow = kind and kind.width < (32 if self._is_float else 16)
        self._bits = 7 if is_narrow or (self._is_float and _relaxes(code.module)) else 15

    def send(self, number: UInt, bits: int, is_sender: Bool, wait: Callable[[], None]) -> UInt:
        """Returns the sender's number, of so many bits. All must call this, and `wait` after it."""
        received = self._code.word(0)
        for shift in range(0, bits, self._bits):
            with self._code.when(is_sender):
                self._put(number >> shift & (1 << self._bits) - 1)
            wait()
            received |= self._get() << shift
            wait()
        with self._code.when(is_sender):
            self._put(0)
        return received

    def _put(self, word: Word) -> None:
        code, value = self._code, self._code.operand(word)
        if self._is_float:
            value = code.op(Op.ConvertUToF, self._wide_type, value)
        access = self._access(MemoryAccess.MakePointerAvailable)
        code.do(Op.Store, self._pointer(), self._converted(value, self._type), *access)

    def _get(self) -> UInt:
        access = self._access(MemoryAccess.MakePointerVisible)
        loaded = self._code.op(Op.Load, self._type, self._pointer(), *access)
        value = self._converted(loaded, self._wide_type)
        return value if isinstance(value, UInt) else self._code.uint(Op.ConvertFToU, value)

    def _converted(self, value: Value, type_id: int) -> Value:
        return value if value.type == type_id else self._code.op(self._conversion, type_id, value)

    def _pointer(self) -> Operand:
        if not self._path:
            return self._variable
        code, pointer_type = self._code, self._code.editor.pointer(_SHARED, self._type)
        return code.op(Op.AccessChain, pointer_type, self._variable, *map(code.word, self._path))

    def _access(self, making: int) -> list[Operand]:
        if not self._code.module.has_vulkan_memory_model:
            return []
        return [making | MemoryAccess.NonPrivatePointer, self._code.word(Scope.Workgroup)]


def _relaxes(module: Module) -> bool:
    members = (each.operands[2] for each in module.all(Op.MemberDecorate))
    relaxed = Decoration.RelaxedPrecision
    return bool(Decorations.of(module).targets(relaxed)) or relaxed in members


def _borrow_scalar(prologue: Prologue) -> tuple[int, int, list[int]] | None:
    """Returns a shared variable of the entry point, the type of a number in it, and its indexes."""
    module = prologue.code.module
    calls = Calls.of(module)
    functions = calls.reached_from(prologue.entry.function)
    for instruction, _, path in Accesses.of(module).all:
        is_shared = path.storage == _SHARED and path.root.opcode == Op.Variable
        is_used = is_shared and calls.function_of(instruction) in functions
        if is_used and (found := _first_number(module, module.pointee(path.root.result_type))):
            return path.variable, *found
    return None


def _add_scalar(prologue: Prologue) -> tuple[int, int, list[int]]:
    editor = prologue.code.editor
    variable = editor.variable(_SHARED, editor.uint)
    if editor.module.version >= (1, 4):
        prologue.interface.append(variable)
    return variable, editor.uint, []


def _first_number(module: Module, type_id: int) -> tuple[int, list[int]] | None:
    """Returns the type of the first integer or ordinary float in a type, and the way to it."""
    kind = module.types[type_id]
    if kind.opcode == Op.TypeInt or (kind.opcode == Op.TypeFloat and is_ieee(kind)):
        return type_id, []
    parts = kind.member_types if kind.opcode == Op.TypeStruct else []
    if kind.opcode in (Op.TypeArray, Op.TypeVector, Op.TypeMatrix):
        parts = [kind.part_type]
    for index, part in enumerate(parts):
        if found := _first_number(module, part):
            return found[0], [index, *found[1]]
    return None
