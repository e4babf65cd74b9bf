"""Runs code before each entry point, where the stage and its built-in inputs are known.

A function that prints may be shared by entry points of different stages. So each entry point gets
a wrapper that notes who is running in private variables, and then calls the original.
"""

from collections.abc import Callable, Sequence
from typing import cast

from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.builder import Builder, Function
from gpusonde.spirv.ir.editor import encode
from gpusonde.spirv.ir.module import EntryPoint
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionModel, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value
from gpusonde.wire.ring import Stage

STAGES: dict[int, Stage] = {
    ExecutionModel.Vertex: Stage.VERTEX,
    ExecutionModel.TessellationControl: Stage.TESSELLATION_CONTROL,
    ExecutionModel.TessellationEvaluation: Stage.TESSELLATION_EVALUATION,
    ExecutionModel.Geometry: Stage.GEOMETRY,
    ExecutionModel.Fragment: Stage.FRAGMENT,
    ExecutionModel.GLCompute: Stage.COMPUTE,
    ExecutionModel.TaskNV: Stage.TASK,
    ExecutionModel.TaskEXT: Stage.TASK,
    ExecutionModel.MeshNV: Stage.MESH,
    ExecutionModel.MeshEXT: Stage.MESH,
    ExecutionModel.RayGenerationKHR: Stage.RAY_GENERATION,
    ExecutionModel.IntersectionKHR: Stage.INTERSECTION,
    ExecutionModel.AnyHitKHR: Stage.ANY_HIT,
    ExecutionModel.ClosestHitKHR: Stage.CLOSEST_HIT,
    ExecutionModel.MissKHR: Stage.MISS,
    ExecutionModel.CallableKHR: Stage.CALLABLE,
}
WORKGROUP_STAGES = (Stage.COMPUTE, Stage.TASK, Stage.MESH)
PRE_RASTERIZATION_STAGES = (
    Stage.VERTEX,
    Stage.TESSELLATION_CONTROL,
    Stage.TESSELLATION_EVALUATION,
    Stage.GEOMETRY,
    Stage.TASK,
    Stage.MESH,
)
# A tessellation coordinate is reported in thousandths, which tells apart the finest level's.
TESSELLATION_SCALE = 1000

_VECTOR_INPUTS = (
    *(BuiltIn.GlobalInvocationId, BuiltIn.WorkgroupId, BuiltIn.NumWorkgroups),
    BuiltIn.LaunchIdKHR,
)


class Prologue:
    """The start of one entry point's wrapper."""

    def __init__(self, code: Builder, entry: EntryPoint) -> None:
        if entry.model not in STAGES:
            raise entry.instruction.error(f"has execution model {entry.model}, not one of Vulkan's")
        self.code = code
        self.entry = entry
        self.model = entry.model
        self.stage = STAGES[entry.model]
        self.interface = list(entry.interface)
        self._declared: dict[int, int] = {}

    def identity(self, from_float: Callable[[Value], UInt]) -> list[UInt]:
        """Returns three words that tell this invocation from the others of its stage."""
        stage, load = self.stage, self.load
        if stage is Stage.VERTEX:
            words = load(BuiltIn.VertexIndex) + load(BuiltIn.InstanceIndex)
        elif stage is Stage.TESSELLATION_CONTROL:
            words = load(BuiltIn.InvocationId) + load(BuiltIn.PrimitiveId)
        elif stage is Stage.TESSELLATION_EVALUATION:
            words = [
                *load(BuiltIn.PrimitiveId),
                *map(from_float, self._x_and_y(BuiltIn.TessCoord, 3)),
            ]
        elif stage is Stage.GEOMETRY:
            words = load(BuiltIn.PrimitiveId) + load(BuiltIn.InvocationId)
        elif stage is Stage.FRAGMENT:
            words = [*map(from_float, self._x_and_y(BuiltIn.FragCoord, 4))]
        elif stage in WORKGROUP_STAGES:
            words = load(BuiltIn.GlobalInvocationId)
        else:
            words = load(BuiltIn.LaunchIdKHR)
        return [*words, self.code.word(0)][:3]

    def load(self, built_in: int) -> list[UInt]:
        """Returns the components of a built-in input of integers."""
        editor, size = self.code.editor, 3 if built_in in _VECTOR_INPUTS else 1
        value = self._load_as(built_in, editor.vector(editor.uint, size))
        return [value] if isinstance(value, UInt) else self.code.components(value, size)

    def is_helper(self) -> Bool:
        """Whether a fragment shader's invocation began as one."""
        return cast(Bool, self._load_as(BuiltIn.HelperInvocation, self.code.editor.bool))

    def _x_and_y(self, built_in: int, size: int) -> list[Value]:
        scalar = self.code.editor.float32()
        value = self._load_as(built_in, self.code.editor.vector(scalar, size))
        return [value.part(index, scalar) for index in range(2)]

    def _load_as(self, built_in: int, wanted: int) -> Value:
        pointer, declared = self._find(built_in) or (self._declare(built_in, wanted), wanted)
        value = self.code.op(Op.Load, declared, pointer)
        return value if declared == wanted else self.code.op(Op.Bitcast, wanted, value)

    def _find(self, built_in: int) -> tuple[int, int] | None:
        """Returns a pointer to the built-in and its type, if the entry point declares it.

        Vulkan allows no second declaration.
        """
        code, module = self.code, self.code.module
        decorations = Decorations.of(module)
        for variable in filter(None, map(module.values.get, self.entry.interface)):
            if variable.opcode != Op.Variable or variable.storage_class != StorageClass.Input:
                continue
            kind = module.types[module.pointee(variable.result_type)]
            if decorations.on(variable.result).get(Decoration.BuiltIn) == built_in:
                return variable.result, kind.result
            for index, member in enumerate(
                kind.member_types if kind.opcode == Op.TypeStruct else ()
            ):
                if decorations.on(kind.result, index).get(Decoration.BuiltIn) == built_in:
                    pointer = code.editor.pointer(StorageClass.Input, member)
                    return code.op(
                        Op.AccessChain, pointer, variable.result, code.word(index)
                    ).id, member
        return None

    def _declare(self, built_in: int, pointee: int) -> int:
        if built_in not in self._declared:
            variable = self.code.editor.variable(StorageClass.Input, pointee)
            self.code.editor.decorate(variable, Decoration.BuiltIn, built_in)
            if self.stage is Stage.FRAGMENT and pointee == self.code.editor.uint:
                self.code.editor.decorate(variable, Decoration.Flat)
            self.interface.append(variable)
            self._declared[built_in] = variable
        return self._declared[built_in]


def wrap_entry_points(
    code: Builder,
    variables: Sequence[int],
    write_prologue: Callable[[Prologue], None],
    epilogue: Function | None,
) -> None:
    """Gives each entry point a wrapper that runs a prologue, calls it, and then any `epilogue`.

    `variables` are the global ones, other than inputs, that the instrumented code uses.
    """
    editor, module = code.editor, code.module
    for entry in module.entry_points:
        # lavapipe 26.2.3 takes the first function for the entry point, if it keeps others.
        with code.function(comes_first=True) as wrapper:
            prologue = Prologue(code, entry)
            write_prologue(prologue)
            code.op(Op.FunctionCall, editor.void, entry.function)
            if epilogue:
                epilogue()
        # Before SPIR-V 1.4 an interface lists inputs and outputs alone.
        interface = [*prologue.interface, *(variables if module.version >= (1, 4) else ())]
        name = entry.instruction.operands[2 : entry.instruction.after_string(2)]
        editor.replace(
            entry.instruction, encode(Op.EntryPoint, entry.model, wrapper.id, *name, *interface)
        )
        for mode in module.all(Op.ExecutionMode, Op.ExecutionModeId):
            if mode.function == entry.function:
                editor.replace(mode, encode(mode.opcode, wrapper.id, *mode.operands[1:]))
