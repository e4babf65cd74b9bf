"""SPIR-V's numbers under their names in the specification, and the few that no grammar gives."""

from functools import cache

from gpusonde.spirv.ir.grammar.core import (
    DECLARES_TYPE,
    HAS_RESULT_TYPE,
    MAGIC,
    OPCODES,
    TAKES_POINTER,
    AddressingModel,
    BuiltIn,
    Capability,
    CooperativeMatrixLayout,
    Decoration,
    Dim,
    ExecutionMode,
    ExecutionModel,
    GroupOperation,
    ImageFormat,
    ImageOperands,
    MemoryAccess,
    MemoryModel,
    MemorySemantics,
    Op,
    OpClass,
    Scope,
    SourceLanguage,
    StorageClass,
)
from gpusonde.spirv.ir.grammar.debug_info import DebugInfo
from gpusonde.spirv.ir.grammar.glsl import Glsl

__all__ = [
    "DECLARES_TYPE",
    "HAS_RESULT_TYPE",
    "MAGIC",
    "OPCODES",
    "TAKES_POINTER",
    "AddressingModel",
    "BuiltIn",
    "Capability",
    "CooperativeMatrixLayout",
    "DebugInfo",
    "Decoration",
    "Dim",
    "ExecutionMode",
    "ExecutionModel",
    "Glsl",
    "GroupOperation",
    "ImageFormat",
    "ImageOperands",
    "MemoryAccess",
    "MemoryModel",
    "MemorySemantics",
    "Op",
    "OpClass",
    "Scope",
    "SourceLanguage",
    "StorageClass",
]

HEADER_WORDS = 5
GLSL_SET = "GLSL.std.450"
# The least that every consumer supports, among the specification's universal limits.
MAX_ID_BOUND = 4_194_303
# The "None" value of a function, selection or loop control.
NO_CONTROL = 0


def opcode_name(opcode: int) -> str:
    """Returns `OpFAdd`, or `opcode 9999` for one that is newer than the tables."""
    name = _names(Op).get(opcode)
    return f"Op{name}" if name else f"opcode {opcode}"


def extended_name(set_name: str, number: int) -> str:
    """Returns `GLSL.std.450 Sqrt`, or the set and the number for an unknown instruction."""
    name = _names(Glsl).get(number) if set_name == GLSL_SET else None
    return f"{set_name} {name or number}"


@cache
def _names(table: type) -> dict[int, str]:
    return {value: name for name, value in vars(table).items() if not name.startswith("_")}
