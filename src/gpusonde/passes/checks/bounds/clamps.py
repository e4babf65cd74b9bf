"""Finds the clamps that WebGPU's compilers put on indexes, and tells them from the source's own.

naga and Tint turn `a[i]` into `a[min(i, length - 1)]`, which a programmer may write too. One
instruction cannot tell who did. But a compiler that clamps a sort of index clamps all of them, the
programmer's minimum too. So the outermost minimum is then the compiler's, and else it is not.

| Sort of index | naga clamps it | Tint clamps it |
|---|---|---|
| into an array of fixed length, a vector or a matrix | always | unless its range is known |
| the same in a buffer | without robustBufferAccess2 | unless its range is known |
| into a buffer's last array | without robustBufferAccess2 | without robustBufferAccess2 |
| into an array of descriptors | never | unless its range is known |
| of a texel that is read | without robustImageAccess or ...2 | without robustImageAccess2 |

A program can also turn all clamps off. Dawn then leaves robustBufferAccess off too. wgpu shows it
only by an index that has no clamp.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from enum import Enum, auto
from typing import NamedTuple

from gpusonde.passes.device.texels import TEXEL_ACCESSES, texel_operands
from gpusonde.spirv.analysis.accesses import BUFFERS, Access, Accesses
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.generators import (
    TINT_CLAMPS_EVERY_INDEX,
    is_from_naga,
    is_from_tint,
)
from gpusonde.spirv.analysis.pointers import ARRAYS, INDEXED_TYPES, Path, Step
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, ImageOperands, Op, StorageClass

COMPONENT_ACCESSES = (Op.VectorExtractDynamic, Op.VectorInsertDynamic)
_IMAGE_QUERIES = (
    *(Op.ImageQuerySize, Op.ImageQuerySizeLod),
    *(Op.ImageQueryLevels, Op.ImageQuerySamples),
)
_REARRANGING = (Op.Bitcast, Op.VectorShuffle, Op.CompositeExtract)


class Clamp(NamedTuple):
    """The ids in `result = min(wanted, last)`. They are vectors for a texel's coordinates."""

    result: int
    wanted: int
    last: int


class _Sort(Enum):
    FIXED = auto()
    FIXED_IN_BUFFER = auto()
    UNSIZED = auto()
    DESCRIPTOR = auto()
    TEXEL = auto()


class Clamps:
    def __init__(self, module: Module, features: Set[str]) -> None:
        self._module = module
        self._features = features
        self._is_naga = is_from_naga(module)
        self.compiler = "naga" if self._is_naga else "Dawn"
        self._of_compiler: set[_Sort] = set()
        # Whether the module may have a compiler's clamp that the methods below do not give.
        self.has_doubt = False
        may_be_robust = features & {"robustBufferAccess", "pipelineRobustness"}
        if self._is_naga or (is_from_tint(module) and may_be_robust):
            self._judge()

    def __bool__(self) -> bool:
        """Whether any of the methods below may give a clamp."""
        return self._is_naga or bool(self._of_compiler)

    def of_path(self, path: Path) -> dict[int, Clamp]:
        """Returns the compiler's clamps, by the number of the step."""
        return {
            place: clamp
            for place, step in enumerate(path.steps)
            if _sort_of(path, place) in self._of_compiler and (clamp := self._of_step(step))
        }

    def of_component(self, access: Instruction) -> Clamp | None:
        is_clamped = _Sort.FIXED in self._of_compiler
        return self._of_step(self._component_step(access)) if is_clamped else None

    def chooses_column(self, call: Instruction) -> bool:
        """Whether it calls naga's function that takes a matrix and an index, and gives a column.

        naga has one for a uniform matrix of two rows. Its switch gives the last column by default.
        naga makes no phi of a switch that the source has.
        """
        if not self._is_naga or len(call.arguments) != 2:
            return False
        if self._module.declaration_of(call.arguments[0]).opcode != Op.TypeMatrix:
            return False
        calls = Calls.of(self._module)
        body = [each for each in calls.body(call.function) if each.opcode in (Op.Switch, Op.Phi)]
        is_alike = [each.opcode for each in body] == [Op.Switch, Op.Phi]
        return is_alike and body[0].operands[0] == calls.parameters(call.function)[1]

    def of_coordinates(self, access: Instruction) -> list[Clamp]:
        """Returns one for all of a texel's coordinates, or another after it for the layer."""
        return self._of_coordinates(access) if self._clamps_texel(access) else []

    def of_operand(self, access: Instruction, operand: int) -> Clamp | None:
        """Returns that of a texel's level or sample. Not every Tint clamps a sample."""
        _, _, operands = texel_operands(access)
        is_doubtful = operand == ImageOperands.Sample and not self._is_naga
        if operand not in operands or is_doubtful or not self._clamps_texel(access):
            return None
        return self._of_image(operands[operand])

    def _clamps_texel(self, access: Instruction) -> bool:
        return _Sort.TEXEL in self._of_compiler and access.opcode != Op.ImageWrite

    def _judge(self) -> None:
        clamped: defaultdict[_Sort, list[bool]] = defaultdict(list)
        for sort, is_clamped in self._indexes():
            clamped[sort].append(is_clamped)
        expected = self._naga_sorts() if self._is_naga else self._tint_sorts()
        # After its clamps, Tint adds loops of its own over arrays of fixed length.
        telling = set(_Sort) if self._is_naga else {_Sort.UNSIZED, _Sort.TEXEL}
        lacking = {sort for sort in telling if not all(clamped[sort])}
        present = {sort for sort, each in clamped.items() if any(each)}
        if self._is_naga and lacking & expected:
            # Its clamps are off, unless it has added an index of its own that needs none.
            self.has_doubt = bool(present & expected)
            return
        self._of_compiler = (present & expected) - lacking
        is_unforeseen = bool(present - expected - lacking or lacking & expected)
        self.has_doubt = is_unforeseen or self._passes_clamp()

    def _naga_sorts(self) -> set[_Sort]:
        sorts = {_Sort.FIXED}
        if "robustBufferAccess2" not in self._features:
            sorts |= {_Sort.FIXED_IN_BUFFER, _Sort.UNSIZED}
        if not self._features & {"robustImageAccess", "robustImageAccess2"}:
            sorts.add(_Sort.TEXEL)
        return sorts

    def _tint_sorts(self) -> set[_Sort]:
        sorts: set[_Sort] = set()
        if "robustBufferAccess" not in self._features:
            return sorts
        if TINT_CLAMPS_EVERY_INDEX in self._features:
            sorts |= {_Sort.FIXED, _Sort.FIXED_IN_BUFFER, _Sort.DESCRIPTOR}
        if "robustBufferAccess2" not in self._features:
            sorts.add(_Sort.UNSIZED)
        if "robustImageAccess2" not in self._features:
            sorts.add(_Sort.TEXEL)
        return sorts

    def _indexes(self) -> Iterator[tuple[_Sort, bool]]:
        """Gives each index that could need a clamp, and whether it has one."""
        module = self._module
        for access in Accesses.of(module).all:
            yield from self._indexes_of(access)
        for each in module.all(*COMPONENT_ACCESSES):
            if not (step := self._component_step(each)).is_surely_inside(module):
                yield _Sort.FIXED, bool(self._of_step(step))
        for each in module.all(*TEXEL_ACCESSES):
            if each.opcode != Op.ImageWrite:
                yield _Sort.TEXEL, bool(self._of_coordinates(each))

    def _indexes_of(self, access: Access) -> Iterator[tuple[_Sort, bool]]:
        for place, step in enumerate(access.path.steps):
            if not step.is_surely_inside(self._module) and not self._is_passed(step.index):
                yield _sort_of(access.path, place), bool(self._of_step(step))

    def _is_passed(self, index: int) -> bool:
        """For `f(&a[i])`, Tint clamps the index in the caller, and passes it in an array."""
        values = self._module.values
        if self._is_naga or values[index].opcode != Op.CompositeExtract:
            return False
        whole = values[values[index].inputs[0]]
        is_array = self._module.types[whole.result_type].opcode == Op.TypeArray
        return whole.opcode == Op.FunctionParameter and is_array

    def _passes_clamp(self) -> bool:
        steps = (step for each in Accesses.of(self._module).all for step in each.path.steps)
        return any(self._is_passed(step.index) for step in steps)

    def _component_step(self, access: Instruction) -> Step:
        return Step(self._module.declaration_of(access.inputs[0]), access.dynamic_index)

    def _of_step(self, step: Step) -> Clamp | None:
        module, container = self._module, step.container
        if container.opcode not in INDEXED_TYPES or not (clamp := self._minimum(step.index)):
            return None
        if container.opcode == Op.TypeRuntimeArray:
            return clamp if self._is_one_below(clamp.last, (Op.ArrayLength,)) else None
        is_array = container.opcode == Op.TypeArray
        length = module.known_constant(container.length) if is_array else container.part_count
        return clamp if length and module.known_constant(clamp.last) == length - 1 else None

    def _of_coordinates(self, access: Instruction) -> list[Clamp]:
        _, coordinate, _ = texel_operands(access)
        made = self._module.values[coordinate]
        parts = made.inputs if made.opcode == Op.CompositeConstruct else [coordinate]
        clamps = [clamp for each in parts if (clamp := self._of_image(each))]
        return clamps if len(clamps) == len(parts) else []

    def _of_image(self, value: int) -> Clamp | None:
        clamp = self._minimum(value)
        return clamp if clamp and self._is_one_below(clamp.last, _IMAGE_QUERIES) else None

    def _minimum(self, value: int) -> Clamp | None:
        made = self._module.values[value]
        is_glsl = made.opcode == Op.ExtInst and self._module.is_glsl(made)
        if not is_glsl or made.extended_opcode != Glsl.UMin:
            return None
        return Clamp(value, *made.inputs[-2:])

    def _is_one_below(self, value: int, queries: tuple[int, ...]) -> bool:
        """Whether it is the answer to one of these queries, less one."""
        values = self._module.values
        if values[value].opcode != Op.ISub:
            return False
        size, one = (values[each] for each in values[value].inputs)
        while size.opcode in _REARRANGING and values[size.inputs[0]].index < size.index:
            size = values[size.inputs[0]]
        ones = one.inputs if one.opcode == Op.ConstantComposite else [one.result]
        return size.opcode in queries and all(self._module.known_constant(e) == 1 for e in ones)


def _sort_of(path: Path, place: int) -> _Sort:
    container = path.steps[place].container
    is_bound = path.storage in (*BUFFERS, StorageClass.UniformConstant)
    # A buffer's own variable is a struct.
    if is_bound and not place and container.opcode in ARRAYS and path.root.opcode == Op.Variable:
        return _Sort.DESCRIPTOR
    if container.opcode == Op.TypeRuntimeArray:
        return _Sort.UNSIZED
    return _Sort.FIXED_IN_BUFFER if is_bound else _Sort.FIXED
