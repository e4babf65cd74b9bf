"""Runs code before each entry point, where the stage and its built-in inputs are known.

A function that prints may be shared by entry points of different stages. So each entry point gets
a wrapper that notes who is running in private variables, and then calls the original.
"""

from collections.abc import Callable, Sequence

from gpusonde.spirv.ir.code import Function
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import EntryPoint, Module
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionModel, Op, StorageClass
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

_FLOAT_INPUTS = {BuiltIn.FragCoord: 4, BuiltIn.TessCoord: 3}
_VECTOR_INPUTS = (
    *(BuiltIn.GlobalInvocationId, BuiltIn.WorkgroupId, BuiltIn.NumWorkgroups),
    BuiltIn.LaunchIdKHR,
)


class Prologue:
    """The start of one entry point's wrapper."""

    def __init__(self, code: Function, entry: EntryPoint) -> None:
        if entry.model not in STAGES:
            raise entry.instruction.error(f"has execution model {entry.model}, not one of Vulkan's")
        self.code = code
        self.entry = entry
        self.model = entry.model
        self.stage = STAGES[entry.model]
        self.interface = list(entry.interface)
        self._declared: dict[int, int] = {}

    def identity(self, from_float: Callable[[int], int]) -> list[int]:
        """Three words that tell this invocation from the others of its stage."""
        stage, load = self.stage, self.load
        if stage is Stage.VERTEX:
            words = load(BuiltIn.VertexIndex) + load(BuiltIn.InstanceIndex)
        elif stage is Stage.TESSELLATION_CONTROL:
            words = load(BuiltIn.InvocationId) + load(BuiltIn.PrimitiveId)
        elif stage is Stage.TESSELLATION_EVALUATION:
            words = [*load(BuiltIn.PrimitiveId), *map(from_float, load(BuiltIn.TessCoord)[:2])]
        elif stage is Stage.GEOMETRY:
            words = load(BuiltIn.PrimitiveId) + load(BuiltIn.InvocationId)
        elif stage is Stage.FRAGMENT:
            words = [*map(from_float, load(BuiltIn.FragCoord)[:2])]
        elif stage in WORKGROUP_STAGES:
            words = load(BuiltIn.GlobalInvocationId)
        else:
            words = load(BuiltIn.LaunchIdKHR)
        if len(words) == 2:
            words.append(self.code.editor.u32(0))
        return words

    def load(self, built_in: int) -> list[int]:
        """The components of a built-in input. Integers come back unsigned."""
        code, editor = self.code, self.code.editor
        is_float = built_in in _FLOAT_INPUTS
        size = _FLOAT_INPUTS.get(built_in, 3 if built_in in _VECTOR_INPUTS else 1)
        scalar = editor.float32() if is_float else editor.uint
        wanted = editor.type(Op.TypeVector, scalar, size) if size > 1 else scalar
        pointer, declared = self._find(built_in) or (self._declare(built_in, wanted), wanted)
        value = code.value(Op.Load, declared, pointer)
        if declared != wanted:
            value = code.value(Op.Bitcast, wanted, value)
        if size == 1:
            return [value]
        return [code.value(Op.CompositeExtract, scalar, value, index) for index in range(size)]

    def _find(self, built_in: int) -> tuple[int, int] | None:
        """Returns a pointer to the built-in and its type, if the entry point declares it.

        Vulkan allows no second declaration.
        """
        code, editor, module = self.code, self.code.editor, self.code.editor.module
        inputs = self._inputs(module)
        decoration = [Decoration.BuiltIn, built_in]
        for each in module.all(Op.Decorate):
            if each.operands[1:] == decoration and each.operands[0] in inputs:
                return each.operands[0], inputs[each.operands[0]]
        blocks = {pointee: variable for variable, pointee in inputs.items()}
        for each in module.all(Op.MemberDecorate):
            if each.operands[2:] == decoration and each.operands[0] in blocks:
                block, member = each.operands[:2]
                declared = module.declarations[block].operands[1 + member]
                pointer = editor.pointer(StorageClass.Input, declared)
                chain = code.value(Op.AccessChain, pointer, blocks[block], editor.u32(member))
                return chain, declared
        return None

    def _inputs(self, module: Module) -> dict[int, int]:
        variables = [module.values[each] for each in self.interface if each in module.values]
        return {
            each.operands[1]: module.pointee(each.operands[0])
            for each in variables
            if each.opcode == Op.Variable and each.operands[2] == StorageClass.Input
        }

    def _declare(self, built_in: int, pointee: int) -> int:
        if built_in not in self._declared:
            variable = self.code.editor.variable(StorageClass.Input, pointee)
            self.code.editor.decorate(variable, Decoration.BuiltIn, built_in)
            self.interface.append(variable)
            self._declared[built_in] = variable
        return self._declared[built_in]


def wrap_entry_points(
    editor: Editor,
    variables: Sequence[int],
    write_prologue: Callable[[Prologue], None],
    epilogue: int = 0,
) -> None:
    """Gives each entry point a wrapper that runs a prologue, calls it, and then any `epilogue`.

    `variables` are the global ones, other than inputs, that the instrumented code uses.
    """
    module = editor.module
    modes = module.all(Op.ExecutionMode) + module.all(Op.ExecutionModeId)
    for entry in module.entry_points:
        with Function(editor) as wrapper:
            # lavapipe 26.2.3 takes the first function for the entry point, if it keeps others.
            wrapper.comes_first = True
            prologue = Prologue(wrapper, entry)
            write_prologue(prologue)
            wrapper.call(entry.function)
            if epilogue:
                wrapper.call(epilogue)
        # Before SPIR-V 1.4 an interface lists inputs and outputs alone.
        interface = [*prologue.interface, *(variables if module.version >= (1, 4) else ())]
        name = entry.instruction.operands[2 : entry.instruction.after_string(2)]
        editor.replace(
            entry.instruction, encode(Op.EntryPoint, entry.model, wrapper.id, *name, *interface)
        )
        for mode in modes:
            if mode.operands[0] == entry.function:
                editor.replace(mode, encode(mode.opcode, wrapper.id, *mode.operands[1:]))
