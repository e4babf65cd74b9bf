"""A module's specialisation constants, and the values that a pipeline gave them."""

import struct

from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op
from gpusonde.spirv.source.names import Names

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


def constants_text(module: Module, values: dict[int, bytes]) -> str:
    """Such as `0 = 64, 1 (scale) = 0.5`. Values that the module does not take are left out."""
    names, parts = Names.of(module), {}
    for target, number in Decorations.of(module).targets(Decoration.SpecId).items():
        if number in values:
            name = names.name(target)
            value = _value_text(module.declaration_of(target), values[number])
            parts[number] = f"{number} ({name}) = {value}" if name else f"{number} = {value}"
    return ", ".join(parts[number] for number in sorted(parts))


def constant_text(module: Module, constant: Instruction) -> str:
    """The value of an `OpConstant`."""
    kind = module.types[constant.result_type]
    data = b"".join(word.to_bytes(4, "little") for word in constant.inputs)
    return _value_text(kind, data[: kind.width // 8])


def _value_text(kind: Instruction, data: bytes) -> str:
    if kind.opcode == Op.TypeBool:
        return "true" if any(data) else "false"
    if kind.opcode == Op.TypeFloat and len(data) in _FLOAT_FORMATS:
        return f"{struct.unpack(_FLOAT_FORMATS[len(data)], data)[0]:.9g}"
    is_signed = kind.opcode == Op.TypeInt and bool(kind.is_signed)
    return str(int.from_bytes(data, "little", signed=is_signed))
