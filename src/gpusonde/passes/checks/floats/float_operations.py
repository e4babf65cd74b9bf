"""What each instruction does with floats: compute them, move them in memory, or pass them along.

An instruction that is in none of these tables is not overlooked. See suspects.py.
"""

from typing import NamedTuple

from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import ExecutionModel, Glsl, Op, OpClass, StorageClass, opcode_name

# What is in these, the shader has put there itself.
INTERNAL_STORAGE = (StorageClass.Function, StorageClass.Private, StorageClass.Workgroup)
SUBGROUP_ARITHMETIC = (Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul)
_SHARED = ("OpGroup", "OpDPd", "OpFwidth", "OpCooperativeMatrixMulAdd", "OpCooperativeMatrixReduce")


def is_internal(shader: Shader, pointer: int) -> bool:
    return shader.pointers.storage(pointer) in INTERNAL_STORAGE


def has_helper_invocations(module: Module) -> bool:
    return any(each.model == ExecutionModel.Fragment for each in module.entry_points)


def stored_value(store: Instruction) -> int:
    """Returns the value that a store or an atomic is given."""
    return store.value if store.opcode in OpClass.Atomic else store.object


def takes_others_values(opcode: int) -> bool:
    """Whether the result depends on other invocations' operands."""
    return opcode_name(opcode).startswith(_SHARED)


class Operation(NamedTuple):
    name: str  # as a shader would write it
    # Whether each component of the result depends on that component of the operands alone.
    componentwise: bool = True
    # Which operands, of those past the result, are the values that it computes with.
    inputs: slice = slice(None)


_FIRST = slice(0, 1)
_THREE_MATRICES = slice(0, 3)
_AFTER_SCOPE = slice(1, 2)
_AFTER_SCOPE_AND_OPERATION = slice(2, 3)

COMPUTES: dict[int, Operation] = {
    Op.FAdd: Operation("+"),
    Op.FSub: Operation("-"),
    Op.FMul: Operation("*"),
    Op.FDiv: Operation("/"),
    Op.FRem: Operation("%"),
    Op.FMod: Operation("mod"),
    Op.FmaKHR: Operation("fma"),
    Op.VectorTimesScalar: Operation("*"),
    Op.MatrixTimesScalar: Operation("*"),
    Op.VectorTimesMatrix: Operation("*", False),
    Op.MatrixTimesVector: Operation("*", False),
    Op.MatrixTimesMatrix: Operation("*", False),
    Op.OuterProduct: Operation("outerProduct", False),
    Op.Dot: Operation("dot", False),
    Op.FDot2MixAcc16VALVE: Operation("dot", False),
    Op.FDot2MixAcc32VALVE: Operation("dot", False),
    Op.FDot4MixAcc32VALVE: Operation("dot", False),
    Op.FConvert: Operation("convert"),
    Op.ConvertSToF: Operation("convert"),
    Op.ConvertUToF: Operation("convert"),
    Op.QuantizeToF16: Operation("quantizeToF16"),
    Op.Bitcast: Operation("bitcast", False),
    Op.CooperativeVectorMatrixMulNV: Operation("coopVecMatMul", False, _FIRST),
    Op.CooperativeVectorMatrixMulAddNV: Operation("coopVecMatMulAdd", False, _FIRST),
    # The rest also take other invocations' values, which the test does not see.
    Op.CooperativeMatrixMulAddKHR: Operation("coopMatMulAdd", False, _THREE_MATRICES),
    Op.CooperativeMatrixMulAddNV: Operation("coopMatMulAdd", False, _THREE_MATRICES),
    Op.CooperativeMatrixConvertNV: Operation("convert", False),
    Op.CooperativeMatrixTransposeNV: Operation("coopMatTranspose", False),
    Op.DPdx: Operation("dFdx"),
    Op.DPdy: Operation("dFdy"),
    Op.Fwidth: Operation("fwidth"),
    Op.DPdxFine: Operation("dFdxFine"),
    Op.DPdyFine: Operation("dFdyFine"),
    Op.FwidthFine: Operation("fwidthFine"),
    Op.DPdxCoarse: Operation("dFdxCoarse"),
    Op.DPdyCoarse: Operation("dFdyCoarse"),
    Op.FwidthCoarse: Operation("fwidthCoarse"),
    Op.GroupNonUniformFAdd: Operation("subgroupAdd", inputs=_AFTER_SCOPE_AND_OPERATION),
    Op.GroupNonUniformFMul: Operation("subgroupMul", inputs=_AFTER_SCOPE_AND_OPERATION),
    Op.GroupFAdd: Operation("addInvocations", inputs=_AFTER_SCOPE_AND_OPERATION),
    Op.GroupFAddNonUniformAMD: Operation("addInvocations", inputs=_AFTER_SCOPE_AND_OPERATION),
}

# These give the value of another invocation. That one has reported it, unless it is a helper.
EXCHANGES: dict[int, Operation] = {
    Op.GroupNonUniformBroadcast: Operation("subgroupBroadcast", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformBroadcastFirst: Operation("subgroupBroadcastFirst", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformShuffle: Operation("subgroupShuffle", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformShuffleXor: Operation("subgroupShuffleXor", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformShuffleUp: Operation("subgroupShuffleUp", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformShuffleDown: Operation("subgroupShuffleDown", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformRotateKHR: Operation("subgroupRotate", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformQuadBroadcast: Operation("subgroupQuadBroadcast", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformQuadSwap: Operation("subgroupQuadSwap", inputs=_AFTER_SCOPE),
    Op.GroupNonUniformFMin: Operation("subgroupMin", inputs=_AFTER_SCOPE_AND_OPERATION),
    Op.GroupNonUniformFMax: Operation("subgroupMax", inputs=_AFTER_SCOPE_AND_OPERATION),
    Op.SubgroupFirstInvocationKHR: Operation("readFirstInvocation", inputs=_FIRST),
    Op.SubgroupReadInvocationKHR: Operation("readInvocation", inputs=_FIRST),
}

# The result is a NaN or an infinity only if an operand is, or a called function has made one.
PASSES_ALONG = frozenset(
    [
        Op.ArithmeticFenceEXT,
        Op.CompositeConstruct,
        Op.CompositeConstructReplicateEXT,
        Op.CompositeExtract,
        Op.CompositeInsert,
        Op.CooperativeMatrixPerElementOpNV,
        Op.CooperativeMatrixReduceNV,
        Op.CopyLogical,
        Op.CopyObject,
        Op.ExpectKHR,
        Op.FNegate,
        Op.FreezeKHR,
        Op.Function,
        Op.FunctionCall,
        Op.FunctionParameter,
        Op.Phi,
        Op.Select,
        Op.Transpose,
        Op.VectorExtractDynamic,
        Op.VectorInsertDynamic,
        Op.VectorShuffle,
        # Compilers start a composite from these, and then fill it in.
        Op.PoisonKHR,
        Op.Undef,
    ]
)

LOADS = frozenset(
    [
        Op.Load,
        Op.AtomicLoad,
        Op.AtomicExchange,
        Op.AtomicFAddEXT,
        Op.AtomicFMinEXT,
        Op.AtomicFMaxEXT,
        Op.CooperativeMatrixLoadKHR,
        Op.CooperativeMatrixLoadNV,
        Op.CooperativeMatrixLoadTensorNV,
        Op.CooperativeVectorLoadNV,
    ]
)

STORES = frozenset(
    [
        Op.Store,
        Op.AtomicStore,
        Op.AtomicExchange,
        Op.AtomicFMinEXT,
        Op.AtomicFMaxEXT,
        Op.CooperativeMatrixStoreKHR,
        Op.CooperativeMatrixStoreNV,
        Op.CooperativeMatrixStoreTensorNV,
        Op.CooperativeVectorStoreNV,
    ]
)

# What each leaves in memory. A float atomic keeps the number where one operand is a NaN.
ATOMIC_EXTREMES = {
    Op.AtomicFMaxEXT: Glsl.NMax,
    Op.AtomicFMinEXT: Glsl.NMin,
    Op.AtomicSMax: Glsl.SMax,
    Op.AtomicSMin: Glsl.SMin,
    Op.AtomicUMax: Glsl.UMax,
    Op.AtomicUMin: Glsl.UMin,
}
# Atomics that may discard their value.
CONDITIONAL_STORES = frozenset([Op.AtomicCompareExchange, *ATOMIC_EXTREMES])

# These take a pointer, and move no float through it.
MOVES_NO_FLOAT = frozenset(
    [
        Op.AtomicAnd,
        Op.AtomicCompareExchange,
        Op.AtomicIAdd,
        Op.AtomicIDecrement,
        Op.AtomicIIncrement,
        Op.AtomicISub,
        Op.AtomicOr,
        Op.AtomicSMax,
        Op.AtomicSMin,
        Op.AtomicUMax,
        Op.AtomicUMin,
        Op.AtomicXor,
        Op.ConvertPtrToU,
        Op.UntypedArrayLengthKHR,
    ]
)

KNOWN_POINTER_USERS = LOADS | STORES | MOVES_NO_FLOAT | {Op.CopyMemory}

IMAGE_READS = frozenset(
    [
        *range(Op.ImageSampleImplicitLod, Op.ImageRead + 1),
        *range(Op.ImageSparseSampleImplicitLod, Op.ImageSparseDrefGather + 1),
        Op.ImageSparseRead,
    ]
)

GLSL_COMPUTES: dict[int, Operation] = {
    Glsl.Acos: Operation("acos"),
    Glsl.Acosh: Operation("acosh"),
    Glsl.Asin: Operation("asin"),
    Glsl.Asinh: Operation("asinh"),
    Glsl.Atan: Operation("atan"),
    Glsl.Atan2: Operation("atan"),
    Glsl.Atanh: Operation("atanh"),
    Glsl.Cos: Operation("cos"),
    Glsl.Cosh: Operation("cosh"),
    Glsl.Cross: Operation("cross", False),
    Glsl.Degrees: Operation("degrees"),
    Glsl.Determinant: Operation("determinant", False),
    Glsl.Distance: Operation("distance", False),
    Glsl.Exp: Operation("exp"),
    Glsl.Exp2: Operation("exp2"),
    Glsl.Fma: Operation("fma"),
    Glsl.FMix: Operation("mix"),
    Glsl.Fract: Operation("fract"),
    Glsl.Frexp: Operation("frexp", inputs=_FIRST),
    Glsl.FrexpStruct: Operation("frexp"),
    Glsl.InverseSqrt: Operation("inversesqrt"),
    Glsl.Ldexp: Operation("ldexp"),
    Glsl.Length: Operation("length", False),
    Glsl.Log: Operation("log"),
    Glsl.Log2: Operation("log2"),
    Glsl.MatrixInverse: Operation("inverse", False),
    Glsl.Modf: Operation("modf", inputs=_FIRST),
    Glsl.ModfStruct: Operation("modf", False),
    Glsl.Normalize: Operation("normalize", False),
    Glsl.PackDouble2x32: Operation("packDouble2x32", False),
    Glsl.Pow: Operation("pow"),
    Glsl.Radians: Operation("radians"),
    Glsl.Reflect: Operation("reflect", False),
    Glsl.Refract: Operation("refract", False),
    Glsl.Sin: Operation("sin"),
    Glsl.Sinh: Operation("sinh"),
    Glsl.SmoothStep: Operation("smoothstep"),
    Glsl.Sqrt: Operation("sqrt"),
    Glsl.Tan: Operation("tan"),
    Glsl.Tanh: Operation("tanh"),
    Glsl.UnpackHalf2x16: Operation("unpackHalf2x16", False),
}

GLSL_INTERPOLATES = frozenset(
    [
        Glsl.InterpolateAtCentroid,
        Glsl.InterpolateAtOffset,
        Glsl.InterpolateAtSample,
    ]
)

GLSL_PASSES_ALONG = frozenset(
    [
        Glsl.Ceil,
        Glsl.FAbs,
        Glsl.FaceForward,
        Glsl.FClamp,
        Glsl.Floor,
        Glsl.FMax,
        Glsl.FMin,
        Glsl.FSign,
        Glsl.NClamp,
        Glsl.NMax,
        Glsl.NMin,
        Glsl.Round,
        Glsl.RoundEven,
        Glsl.Trunc,
        # These give values from -1 to 1, whatever their operands are.
        Glsl.Step,
        Glsl.UnpackSnorm2x16,
        Glsl.UnpackSnorm4x8,
        Glsl.UnpackUnorm2x16,
        Glsl.UnpackUnorm4x8,
    ]
)

# Extended instruction sets, by the start of their names, in which no instruction makes a float.
SETS_THAT_PASS_ALONG = ("NonSemantic.", "SPV_AMD_shader_trinary_minmax")
