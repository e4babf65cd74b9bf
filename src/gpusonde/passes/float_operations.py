"""The instructions that can make a NaN or an infinity, or bring one in or take one out."""

from typing import NamedTuple

from gpusonde.passes.phrase import Phrase, is_showable, storage_of
from gpusonde.passes.shader import Shader
from gpusonde.spirv.code import Code
from gpusonde.spirv.module import Instruction
from gpusonde.spirv.spec import GLSL_SET, Op, StorageClass


class _Operation(NamedTuple):
    name: str
    # Whether each component of the result depends on that component of the operands alone.
    componentwise: bool = True


_CORE: dict[int, _Operation] = {
    Op.FAdd: _Operation("+"),
    Op.FSub: _Operation("-"),
    Op.FMul: _Operation("*"),
    Op.FDiv: _Operation("/"),
    Op.FRem: _Operation("%"),
    Op.FMod: _Operation("mod"),
    Op.VectorTimesScalar: _Operation("*"),
    Op.MatrixTimesScalar: _Operation("*"),
    Op.VectorTimesMatrix: _Operation("*", False),
    Op.MatrixTimesVector: _Operation("*", False),
    Op.MatrixTimesMatrix: _Operation("*", False),
    Op.OuterProduct: _Operation("outerProduct", False),
    Op.Dot: _Operation("dot", False),
    Op.FConvert: _Operation("convert"),
    Op.ConvertSToF: _Operation("convert"),
    Op.ConvertUToF: _Operation("convert"),
    Op.QuantizeToF16: _Operation("quantizeToF16"),
    Op.Bitcast: _Operation("bitcast", False),
    # These also take other invocations' values, which the test does not see.
    Op.GroupNonUniformFAdd: _Operation("subgroupAdd"),
    Op.GroupNonUniformFMul: _Operation("subgroupMul"),
}
# GLSL.std.450, by number. Those that are left out, such as floor and min, only pass a value along.
_GLSL: dict[int, _Operation] = {
    **{
        number: _Operation(name)
        for number, name in enumerate(
            "fract radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "  # noqa: SIM905
            "atan pow exp log exp2 log2 sqrt inversesqrt".split(),
            start=10,
        )
    },
    33: _Operation("determinant", False),
    34: _Operation("inverse", False),
    46: _Operation("mix"),
    49: _Operation("smoothstep"),
    50: _Operation("fma"),
    53: _Operation("ldexp"),
    59: _Operation("packDouble2x32", False),
    62: _Operation("unpackHalf2x16", False),
    66: _Operation("length", False),
    67: _Operation("distance", False),
    68: _Operation("cross", False),
    69: _Operation("normalize", False),
    71: _Operation("reflect", False),
    72: _Operation("refract", False),
}
_IMAGE_READS = range(Op.ImageSampleImplicitLod, Op.ImageRead + 1)
_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PhysicalStorageBuffer)
_INTEGER_CONVERSIONS = (Op.ConvertSToF, Op.ConvertUToF)

CANDIDATES = frozenset([*_CORE, *_IMAGE_READS, Op.ExtInst, Op.Load])
OUTPUT_CANDIDATES = frozenset([Op.Store, Op.ImageWrite])


class Suspect(NamedTuple):
    """The phrase's values from `first_result` on are tested, against the `inputs` before them."""

    instruction: Instruction
    phrase: Phrase
    result: int
    first_result: int
    inputs: tuple[int, ...] = ()
    componentwise: bool = False


def holds_floats(shader: Shader, value: int) -> bool:
    return is_showable(shader.module, value) and shader.has_floats(shader.module.type_of(value))


def suspect_of(shader: Shader, code: Code, instruction: Instruction) -> Suspect | None:
    module, opcode, operands = shader.module, instruction.opcode, instruction.operands
    result = operands[2 if opcode == Op.ImageWrite else 1]
    if not holds_floats(shader, result):
        return None
    phrase = Phrase(shader, code)
    if opcode == Op.Store and storage_of(module, operands[0]) in (*_BUFFERS, StorageClass.Output):
        is_output = storage_of(module, operands[0]) == StorageClass.Output
        phrase.text("stored ").place(operands[0], "output" if is_output else "buffer").text(" = ")
    elif opcode == Op.Load and storage_of(module, operands[2]) in (
        *_BUFFERS,
        StorageClass.PushConstant,
    ):
        phrase.text("loaded ").place(operands[2], "buffer").text(" = ")
    elif opcode == Op.ImageWrite:
        phrase.text("stored to an image at ").value(operands[1]).text(" = ")
    elif opcode in _IMAGE_READS:
        phrase.text("loaded from an image at ").value(operands[3]).text(" = ")
    else:
        return _computed(shader, phrase, instruction)
    first_result = len(phrase.values)
    return Suspect(instruction, phrase.value(result), result, first_result)


def _computed(shader: Shader, phrase: Phrase, instruction: Instruction) -> Suspect | None:
    result_type, result, *inputs = instruction.operands
    operation = _CORE.get(instruction.opcode)
    if instruction.opcode == Op.ExtInst and shader.module.instruction_sets[inputs[0]] == GLSL_SET:
        operation, inputs = _GLSL.get(inputs[1]), inputs[2:]
    elif instruction.opcode in (Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul):
        inputs = inputs[2:3]
    if operation is None or not all(each in shader.module.values for each in inputs):
        return None
    if instruction.opcode in _INTEGER_CONVERSIONS:
        # Only a half is too small for an integer.
        kind = shader.leaf_type(result_type)
        if not kind or kind.scalar.bits > 16:
            return None
    if operation.name.isidentifier():
        phrase.text(f"{operation.name}(")
        for index, each in enumerate(inputs):
            phrase.text(", " * bool(index)).value(each)
        phrase.text(") = ")
    else:
        phrase.value(inputs[0]).text(f" {operation.name} ").value(inputs[1]).text(" = ")
    first_result = len(phrase.values)
    phrase.value(result)
    return Suspect(
        instruction, phrase, result, first_result, tuple(inputs), operation.componentwise
    )
