"""What the bounds check cannot test in a shader, and what it does not look at."""

from gpusonde.passes.checks.bounds.images import is_descriptor_argument
from gpusonde.passes.checks.check import BlindSpots
from gpusonde.passes.device.addresses import UNKNOWN_ADDRESS, has_known_address
from gpusonde.passes.device.matrix_lines import has_lines
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import BUFFERS, MATRIX_ACCESSES, Mode
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import TAKES_POINTER, Op, StorageClass

# These make another pointer, or an integer, and the access comes later.
_DERIVING = {Op.Bitcast, Op.ConvertPtrToU, Op.PtrAccessChain, Op.Phi, Op.Select, Op.FunctionCall}
_ADDRESS = StorageClass.PhysicalStorageBuffer
UNKNOWN_MEMORY = "gpusonde cannot tell which memory they reach"
DOUBTFUL_CLAMPS = "some indexes that Dawn or naga may have clamped"


def gaps_of(shader: Shader) -> list[tuple[list[Instruction], str, str]]:
    """Returns each sort of instruction that cannot be tested, with a noun for it and the reason."""
    module, blocks = shader.module, BlockPointers.of(shader.module)
    unknown, small = [], []
    for access in shader.accesses.all:
        path, instruction = access.path, access.instruction
        is_matrix = instruction.opcode in MATRIX_ACCESSES
        if not path.pointee or (is_matrix and not has_lines(module, access)):
            unknown.append(instruction)
        elif blocks.may_lead_to(path):
            if not blocks.is_block(path.variable):
                unknown.append(instruction)
        elif path.storage == _ADDRESS and not has_known_address(module, path.pointee):
            small.append(instruction)
    for instruction, path in shader.accesses.escapes:
        is_tested = (
            is_descriptor_argument(instruction, path) or instruction.opcode in TENSOR_ACCESSES
        )
        if not is_tested and _may_stray(module, instruction, path):
            unknown.append(instruction)
    return [
        (small, "address", UNKNOWN_ADDRESS),
        (unknown, "access", UNKNOWN_MEMORY),
    ]


def _may_stray(module: Module, user: Instruction, path: Path) -> bool:
    """Whether an instruction that is no known access may take the pointer out of bounds."""
    is_deriving = user.opcode in _DERIVING
    # An address that is only passed on is checked where it is used.
    if path.storage == _ADDRESS and (is_deriving or user.opcode not in TAKES_POINTER):
        return False
    has_open_index = not all(step.is_surely_inside(module) for step in path.steps)
    moves_data = not is_deriving and path.storage in BUFFERS
    return has_open_index or moves_data or user.opcode == Op.PtrAccessChain


def _uses_addresses(shader: Shader) -> bool:
    return shader.accesses.may_touch([_ADDRESS], *Mode)


BLIND_SPOTS: BlindSpots = {
    "addresses that stray into another live buffer": _uses_addresses,
}
