"""Whether an entry point may read or write what each of its descriptors refers to."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.spirv.analysis.accesses import Accesses, Mode
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES, tensor_access
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_VARIABLES = (Op.Variable, Op.UntypedVariableKHR)
_BLOCKS = (StorageClass.StorageBuffer, StorageClass.Uniform)
_IMAGE_MODES = {Op.ImageRead: Mode.READ, Op.ImageSparseRead: Mode.READ, Op.ImageWrite: Mode.WRITE}


class _Touch(NamedTuple):
    through: int  # a pointer or an image
    is_texel: bool
    mode: Mode


class DescriptorAccess:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self._module = module = interface.module
        self._modes: defaultdict[int, set[Mode]] = defaultdict(set)  # by variable
        # Through a parameter or a choice, so of any image or of any buffer.
        self._indirect: defaultdict[bool, set[Mode]] = defaultdict(set)
        pointers = Pointers.of(module)
        for through, is_texel, mode in self._touches():
            origin = module.values.get(pointers.origin(through))
            if origin and origin.opcode in _VARIABLES:
                self._modes[origin.result].add(mode)
            else:
                self._indirect[is_texel].add(mode)

    def of(self, variable: Instruction) -> tuple[bool, bool]:
        """Returns whether it may be read, and whether it may be written."""
        if not self._interface.is_writable(variable):
            return True, False
        is_texel = variable.storage_class == StorageClass.UniformConstant
        modes = self._modes[variable.result] | self._indirect[is_texel]
        return bool(modes - {Mode.WRITE}), any(mode.writes for mode in modes)

    def _touches(self) -> Iterator[_Touch]:
        code, accesses = set(self._interface.code), Accesses.of(self._module)
        for instruction, mode, path in accesses.all:
            if instruction in code and path.storage in (*_BLOCKS, StorageClass.Image):
                yield _Touch(path.pointer, path.storage == StorageClass.Image, mode)
        for instruction, path in accesses.escapes:
            if instruction not in code or path.storage not in _BLOCKS:
                continue
            if instruction.opcode in TENSOR_ACCESSES:
                is_store = tensor_access(instruction).is_store
                yield _Touch(path.pointer, False, Mode.WRITE if is_store else Mode.READ)
            elif instruction.opcode not in (Op.FunctionCall, Op.UntypedAccessChainKHR):
                yield _Touch(path.pointer, False, Mode.ATOMIC)
        for instruction in self._module.all(*_IMAGE_MODES):
            if instruction in code:
                yield _Touch(instruction.image, True, _IMAGE_MODES[instruction.opcode])
