"""Finds the operands that all the active invocations of a subgroup must agree on."""

from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.passes.checks.subgroups.absent_lanes import LANE_READS, lane_operand
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import ARRAYS, CHAINS
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Decoration, Op, OpClass, Scope
from gpusonde.spirv.source.places import variable_name

_WITH_UNIFORM_LANE = (
    *(Op.GroupNonUniformBroadcast, Op.GroupNonUniformRotateKHR, Op.SubgroupReadInvocationKHR),
    Op.GroupNonUniformQuadBroadcast,
)
# These only put a handle together or take it apart.
_OF_HANDLES = (Op.SampledImage, Op.Image)
_HANDLES = (Op.TypeImage, Op.TypeSampler, Op.TypeSampledImage)


class Operand(NamedTuple):
    instruction: Instruction
    value: int
    text: str  # says what it is, and that it varies


def uniform_operands(shader: Shader) -> Iterator[Operand]:
    module = shader.module
    for each in module.all(*_WITH_UNIFORM_LANE):
        yield Operand(each, lane_operand(each), f"the lane of {LANE_READS[each.opcode]} varies")
    for each in module.all(Op.GroupNonUniformInverseBallot):
        yield Operand(each, each.inputs[1], "the mask of subgroupInverseBallot varies")
    for instruction, _, path in shader.accesses.all:
        if instruction.opcode in MATRIX_ACCESSES and is_of_subgroup(shader, instruction):
            is_load = instruction.opcode == Op.CooperativeMatrixLoadKHR
            for stride in instruction.inputs[2:3] if is_load else instruction.operands[3:4]:
                yield Operand(instruction, stride, "the stride of a cooperative matrix varies")
            for step in path.steps:
                yield Operand(instruction, step.index, "the place of a cooperative matrix varies")
        yield from _descriptor_indexes(shader, instruction, path.pointer)
    for each in module.all(*OpClass.Image):
        if each.opcode not in _OF_HANDLES and (values := used_values(module, each)):
            yield from _descriptor_indexes(shader, each, values[0])


def is_of_subgroup(shader: Shader, operation: Instruction) -> bool:
    """Whether the cooperative matrix of a load, a store or a product is spread over a subgroup."""
    module, is_store = shader.module, operation.opcode == Op.CooperativeMatrixStoreKHR
    matrix = module.declaration_of(operation.object if is_store else operation.result)
    return module.known_constant(matrix.inputs[1]) == Scope.Subgroup


def _descriptor_indexes(shader: Shader, access: Instruction, through: int) -> Iterator[Operand]:
    """Compilers differ in which of the values they decorate NonUniform, so any one counts."""
    module, decorations = shader.module, Decorations.of(shader.module)
    if access.opcode == Op.Load and _is_handle(shader, access):
        return
    links = shader.pointers.derivation(through)
    derivations = [links]
    for each in links:
        if each.opcode == Op.SampledImage:
            derivations.append(
                [*shader.pointers.derivation(each.inputs[1]), *links[links.index(each) :]]
            )
    for variable, *rest in derivations:
        if not (rest and decorations.binding(variable.result) and rest[0].opcode in CHAINS):
            continue
        is_array = module.types[module.pointee(variable.result_type)].opcode in ARRAYS
        indexes = rest[0].inputs[1:2] if is_array else []
        marked = [*indexes, *(each.result for each in rest)]
        if indexes and not any(Decoration.NonUniform in decorations.on(each) for each in marked):
            name = variable_name(module, variable.result).replace("%", "%%")
            place = name or "set {}, binding {}".format(*decorations.binding(variable.result) or ())
            yield Operand(access, indexes[0], f"the index of {place} lacks NonUniform, and varies")


def _is_handle(shader: Shader, load: Instruction) -> bool:
    """An image or a sampler is tested where it is used."""
    return shader.module.types[load.result_type].opcode in _HANDLES
