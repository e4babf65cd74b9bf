"""The numbers that gpusonde needs from the SPIR-V specification, under their names there."""

from enum import IntEnum, IntFlag

MAGIC = 0x07230203
HEADER_WORDS = 5
GLSL_SET = "GLSL.std.450"
# The least that every consumer supports, among the specification's universal limits.
MAX_ID_BOUND = 4_194_303


class Op(IntEnum):
    Undef = 1
    SourceContinued = 2
    Source = 3
    SourceExtension = 4
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeMatrix = 24
    TypeArray = 28
    TypeRuntimeArray = 29
    TypeStruct = 30
    TypePointer = 32
    TypeFunction = 33
    TypeForwardPointer = 39
    ConstantTrue = 41
    ConstantFalse = 42
    Constant = 43
    ConstantComposite = 44
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    Load = 61
    Store = 62
    AccessChain = 65
    InBoundsAccessChain = 66
    ArrayLength = 68
    Decorate = 71
    MemberDecorate = 72
    DecorationGroup = 73
    GroupDecorate = 74
    GroupMemberDecorate = 75
    CompositeConstruct = 80
    CompositeExtract = 81
    CompositeInsert = 82
    ImageSampleImplicitLod = 87
    ImageRead = 98
    ImageWrite = 99
    ConvertFToU = 109
    ConvertSToF = 111
    ConvertUToF = 112
    UConvert = 113
    FConvert = 115
    QuantizeToF16 = 116
    Bitcast = 124
    IAdd = 128
    FAdd = 129
    ISub = 130
    FSub = 131
    IMul = 132
    FMul = 133
    FDiv = 136
    FRem = 140
    FMod = 141
    VectorTimesScalar = 142
    MatrixTimesScalar = 143
    VectorTimesMatrix = 144
    MatrixTimesVector = 145
    MatrixTimesMatrix = 146
    OuterProduct = 147
    Dot = 148
    LogicalOr = 166
    LogicalAnd = 167
    LogicalNot = 168
    Select = 169
    IEqual = 170
    UGreaterThan = 172
    UGreaterThanEqual = 174
    ULessThan = 176
    ULessThanEqual = 178
    SLessThanEqual = 179
    ShiftRightLogical = 194
    BitwiseOr = 197
    BitwiseXor = 198
    BitwiseAnd = 199
    AtomicLoad = 227
    AtomicIAdd = 234
    AtomicISub = 235
    Phi = 245
    LoopMerge = 246
    SelectionMerge = 247
    Label = 248
    Branch = 249
    BranchConditional = 250
    Switch = 251
    Return = 253
    ReturnValue = 254
    NoLine = 317
    ModuleProcessed = 330
    ExecutionModeId = 331
    DecorateId = 332
    GroupNonUniformFAdd = 350
    GroupNonUniformFMul = 352
    TypeUntypedPointerKHR = 4417
    UntypedVariableKHR = 4418
    ReportIntersectionKHR = 5334
    DemoteToHelperInvocation = 5380
    DecorateString = 5632
    MemberDecorateString = 5633


class SourceLanguage(IntEnum):
    WGSL = 10


class ExecutionModel(IntEnum):
    Vertex = 0
    TessellationControl = 1
    TessellationEvaluation = 2
    Geometry = 3
    Fragment = 4
    GLCompute = 5
    TaskNV = 5267
    MeshNV = 5268
    RayGenerationKHR = 5313
    IntersectionKHR = 5314
    AnyHitKHR = 5315
    ClosestHitKHR = 5316
    MissKHR = 5317
    CallableKHR = 5318
    TaskEXT = 5364
    MeshEXT = 5365


class ExecutionMode(IntEnum):
    LocalSize = 17


class AddressingModel(IntEnum):
    Logical = 0
    PhysicalStorageBuffer64 = 5348


class MemoryModel(IntEnum):
    GLSL450 = 1
    Vulkan = 3


class Capability(IntEnum):
    Shader = 1
    PhysicalStorageBufferAddresses = 5347


class StorageClass(IntEnum):
    UniformConstant = 0
    Input = 1
    Uniform = 2
    Output = 3
    Private = 6
    Function = 7
    PushConstant = 9
    StorageBuffer = 12
    PhysicalStorageBuffer = 5349


class Decoration(IntEnum):
    Block = 2
    BufferBlock = 3
    ArrayStride = 6
    BuiltIn = 11
    Coherent = 23
    Binding = 33
    DescriptorSet = 34
    Offset = 35


class BuiltIn(IntEnum):
    PrimitiveId = 7
    InvocationId = 8
    TessCoord = 13
    FragCoord = 15
    WorkgroupId = 26
    GlobalInvocationId = 28
    VertexIndex = 42
    InstanceIndex = 43
    LaunchIdKHR = 5319


class Scope(IntEnum):
    Device = 1
    QueueFamily = 5


class MemorySemantics(IntFlag):
    Relaxed = 0


class MemoryAccess(IntFlag):
    Aligned = 0x2
    MakePointerAvailable = 0x8
    NonPrivatePointer = 0x20


class DebugInfo(IntEnum):
    """Instructions of NonSemantic.Shader.DebugInfo.100."""

    TypeArray = 5
    TypeVector = 6
    TypeComposite = 10
    GlobalVariable = 18
    Scope = 23
    NoScope = 24
    Declare = 28
    Value = 29
    Source = 35
    SourceContinued = 102
    Line = 103
    NoLine = 104


# The "None" value of a function control or a selection control.
NO_CONTROL = 0
