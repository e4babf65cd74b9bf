"""What one entry point expects of its pipeline, in words that can be compared and shown."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.specialisation import Specialisation
from gpusonde.spirv.ir.module import EntryPoint, Instruction, Module
from gpusonde.spirv.ir.spec import (
    TAKES_POINTER,
    BuiltIn,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    Op,
    StorageClass,
)

_ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)
# Where an instruction that also has literal operands may name a variable.
_VARIABLE_OPERANDS = {
    Op.Load: slice(2, 3),
    Op.Store: slice(0, 1),
    Op.CopyMemory: slice(0, 2),
    Op.ArrayLength: slice(2, 3),
    Op.ExtInst: slice(4, None),
}
_MAY_NAME_VARIABLE = {
    *TAKES_POINTER,
    *(Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain, Op.ImageTexelPointer),
    *(Op.UntypedAccessChainKHR, Op.UntypedInBoundsAccessChainKHR, Op.UntypedArrayLengthKHR),
    *(Op.FunctionCall, Op.CopyObject, Op.Select, Op.Phi),
}
_DIMENSIONS = ("1D", "2D", "3D", "cube", "rectangle", "buffer", "subpass")
_MESH = (ExecutionModel.MeshEXT, ExecutionModel.MeshNV)
# The stages whose variables are arrays with an element for each vertex.
_PER_VERTEX = {
    StorageClass.Input: (
        ExecutionModel.TessellationControl,
        ExecutionModel.TessellationEvaluation,
        ExecutionModel.Geometry,
    ),
    StorageClass.Output: (ExecutionModel.TessellationControl, *_MESH),
}
_PAYLOADS = {
    StorageClass.IncomingRayPayloadKHR: "incoming ray payload",
    StorageClass.RayPayloadKHR: "ray payload",
    StorageClass.IncomingCallableDataKHR: "incoming callable data",
    StorageClass.CallableDataKHR: "callable data",
    StorageClass.HitAttributeKHR: "hit attribute",
    StorageClass.TaskPayloadWorkgroupEXT: "task payload",
}
_GEOMETRY_INPUTS = {
    ExecutionMode.InputPoints: "points",
    ExecutionMode.InputLines: "lines",
    ExecutionMode.InputLinesAdjacency: "lines with adjacency",
    ExecutionMode.Triangles: "triangles",
    ExecutionMode.InputTrianglesAdjacency: "triangles with adjacency",
}
_DOMAINS = {
    ExecutionMode.Triangles: "triangles",
    ExecutionMode.Quads: "quads",
    ExecutionMode.Isolines: "isolines",
}
_SUBDIVISIONS = {
    ExecutionMode.PointMode: "points",
    ExecutionMode.SpacingEqual: "equal spacing",
    ExecutionMode.SpacingFractionalEven: "fractional even spacing",
    ExecutionMode.SpacingFractionalOdd: "fractional odd spacing",
    ExecutionMode.VertexOrderCw: "clockwise",
    ExecutionMode.VertexOrderCcw: "counterclockwise",
}
_STORE_FEATURES = {
    ExecutionModel.Fragment: "fragmentStoresAndAtomics",
    ExecutionModel.Vertex: "vertexPipelineStoresAndAtomics",
    **dict.fromkeys(_PER_VERTEX[StorageClass.Input], "vertexPipelineStoresAndAtomics"),
}
_SUBPASS = _DIMENSIONS.index("subpass")
_STORAGE_IMAGE = 2
_ADDRESS_BYTES = 8


class Descriptor(NamedTuple):
    kind: str
    elements: float  # infinite for an array with no size
    size: int  # of a uniform buffer's block, and otherwise 0


class Extent(NamedTuple):
    size: int
    constant: int | None  # the specialisation constant that a pipeline may change it with

    def __str__(self) -> str:
        if self.constant is None:
            return str(self.size)
        return f"{self.size} (constant {self.constant})"


class Interface:
    def __init__(
        self, module: Module, entry: EntryPoint, constants: Mapping[int, int] | None = None
    ) -> None:
        """`constants` are the pipeline's specialisation constants, by their SpecId."""
        self._constants = Specialisation(module, constants or {})
        self.module = module
        self._entry = entry
        # By id and member, where None stands for the id itself.
        self._decorations: defaultdict[tuple[int, int | None], dict[int, int]] = defaultdict(dict)
        for target, decoration, *values in (each.operands for each in module.all(Op.Decorate)):
            self._decorations[target, None][decoration] = values[0] if values else 0
        for each in module.all(Op.MemberDecorate):
            target, member, decoration, *values = each.operands
            self._decorations[target, member][decoration] = values[0] if values else 0

    def descriptors(self) -> dict[tuple[int, int], list[Descriptor]]:
        """By set and binding. Only those that it uses are sure to be in the pipeline's layout."""
        found = defaultdict(list)
        for variable in self._used_variables:
            own = self._decorations[variable.operands[1], None]
            if Decoration.Binding in own:
                place = own.get(Decoration.DescriptorSet, 0), own[Decoration.Binding]
                found[place].append(self._descriptor(variable))
        return dict(found)

    def store_feature(self) -> str:
        """The feature that it needs because it may write to a descriptor. Empty if none."""
        may_write = any(map(self._is_writable, self._used_variables))
        return _STORE_FEATURES.get(self._entry.model, "") if may_write else ""

    def push_constants(self) -> range:
        """The bytes of the block, if it uses one."""
        for variable in self._used_variables:
            if variable.operands[2] == StorageClass.PushConstant:
                block = self._type_in(variable)
                offsets = (own[Decoration.Offset] for _, own in self._members(block))
                return range(min(offsets, default=0), self._size(block, {}))
        return range(0)

    def locations(self, storage: int) -> dict[str, str]:
        """The type of each input or output, by its place."""
        found: dict[str, str] = {}
        for variable in self._variables(storage):
            own, kind = self._decorations[variable.operands[1], None], self._type_in(variable)
            is_per_vertex = self._entry.model in _PER_VERTEX[storage]
            if is_per_vertex and kind.opcode in _ARRAYS and Decoration.Patch not in own:
                kind = self._inner(kind)
            found |= dict(self._located(kind, own, own.get(Decoration.Location)))
        return found

    def payloads(self) -> dict[str, set[str]]:
        """The types that it exchanges with other ray or mesh stages."""
        return {
            name: types
            for storage, name in _PAYLOADS.items()
            if (types := {self._text(self._type_in(each)) for each in self._variables(storage)})
        }

    def constants(self) -> dict[int, set[str]]:
        """The types of each specialisation constant. A pipeline gives bytes, so no signs."""
        found = defaultdict(set)
        for (target, _), own in list(self._decorations.items()):
            if Decoration.SpecId in own:
                kind = self.module.types[self.module.type_of(target)]
                found[own[Decoration.SpecId]].add(self._text(kind).removeprefix("u"))
        return dict(found)

    def workgroup_size(self) -> list[Extent]:
        """Empty for a stage that has no workgroups."""
        for (target, member), own in list(self._decorations.items()):
            if member is None and own.get(Decoration.BuiltIn) == BuiltIn.WorkgroupSize:
                return list(map(self._extent, self.module.values[target].operands[2:]))
        for mode, *operands in self._modes():
            if mode == ExecutionMode.LocalSize:
                return [Extent(size, None) for size in operands]
            if mode == ExecutionMode.LocalSizeId:
                return list(map(self._extent, operands))
        return []

    def input_primitive(self) -> str:
        """Empty but for a geometry shader."""
        if self._entry.model != ExecutionModel.Geometry:
            return ""
        return "".join(_GEOMETRY_INPUTS.get(mode, "") for mode, *_ in self._modes())

    def tessellation(self) -> list[str]:
        """What it declares of the patches, on which the other tessellation stage may rely."""
        stages = (ExecutionModel.TessellationControl, ExecutionModel.TessellationEvaluation)
        if self._entry.model not in stages:
            return []
        declared = {mode for mode, *_ in self._modes()}
        modes = _DOMAINS
        # The evaluation stage is the last to read the rest, so it may change them.
        if self._entry.model == ExecutionModel.TessellationControl:
            modes = _DOMAINS | _SUBDIVISIONS
        found = [text for mode, text in modes.items() if mode in declared]
        if vertices := self._mode_value(ExecutionMode.OutputVertices):
            found.append(f"{vertices} vertices")
        return found

    def _mode_value(self, wanted: int) -> int:
        return next((operands[0] for mode, *operands in self._modes() if mode == wanted), 0)

    def _modes(self) -> list[list[int]]:
        modes = self.module.all(Op.ExecutionMode) + self.module.all(Op.ExecutionModeId)
        return [each.operands[1:] for each in modes if each.operands[0] == self._entry.function]

    @cached_property
    def code(self) -> list[Instruction]:
        """That of the entry point, and of all that it calls."""
        module = self.module
        bounds = zip(module.all(Op.Function), module.all(Op.FunctionEnd), strict=True)
        bodies = {start.operands[1]: slice(start.index, end.index) for start, end in bounds}
        waiting, code = [self._entry.function], []
        while waiting:
            for each in module.instructions[bodies.pop(waiting.pop(), slice(0))]:
                if each.opcode == Op.FunctionCall:
                    waiting.append(each.operands[2])
                code.append(each)
        return code

    @cached_property
    def _used_variables(self) -> list[Instruction]:
        module, named = self.module, set()
        debug_info = set(module.extended("NonSemantic.Shader"))
        for each in self.code:
            if each.opcode in _VARIABLE_OPERANDS and each not in debug_info:
                named.update(each.operands[_VARIABLE_OPERANDS[each.opcode]])
            elif each.opcode in _MAY_NAME_VARIABLE:
                named.update(each.operands)
        variables = module.all(Op.Variable) + module.all(Op.UntypedVariableKHR)
        return [each for each in variables if each.operands[1] in named]

    def _variables(self, storage: int) -> list[Instruction]:
        listed = (self.module.values[each] for each in self._entry.interface)
        return [each for each in listed if each.operands[2] == storage]

    def _type_in(self, variable: Instruction) -> Instruction:
        module = self.module
        return module.types[module.pointee(variable.operands[0]) or variable.operands[3]]

    def _inner(self, kind: Instruction) -> Instruction:
        return self.module.types[kind.operands[1]]

    def _extent(self, constant: int) -> Extent:
        size = self._constants.integer(constant)
        return Extent(size, self._decorations[constant, None].get(Decoration.SpecId))

    def _length(self, array: Instruction) -> int:
        return self._extent(array.operands[2]).size

    def _descriptor(self, variable: Instruction) -> Descriptor:
        kind, elements = self._type_in(variable), 1.0
        while kind.opcode in _ARRAYS:
            elements *= self._length(kind) if kind.opcode == Op.TypeArray else math.inf
            kind = self._inner(kind)
        if kind.opcode != Op.TypeStruct:
            text, own = self._text(kind), self._decorations[variable.operands[1], None]
            if Decoration.InputAttachmentIndex in own:
                text += f" for input attachment {own[Decoration.InputAttachmentIndex]}"
            return Descriptor(text, elements, 0)
        is_storage = Decoration.BufferBlock in self._decorations[kind.operands[0], None]
        if is_storage or variable.operands[2] == StorageClass.StorageBuffer:
            return Descriptor("storage buffer", elements, 0)
        return Descriptor("uniform buffer", elements, self._size(kind, {}))

    def _is_writable(self, variable: Instruction) -> bool:
        own, kind = self._decorations[variable.operands[1], None], self._type_in(variable)
        if Decoration.Binding not in own or Decoration.NonWritable in own:
            return False
        while kind.opcode in _ARRAYS:
            kind = self._inner(kind)
        if kind.opcode == Op.TypeImage:
            return kind.operands[6] == _STORAGE_IMAGE and kind.operands[2] != _SUBPASS
        return self._descriptor(variable).kind == "storage buffer" and any(
            Decoration.NonWritable not in member for _, member in self._members(kind)
        )

    def _members(self, struct: Instruction) -> list[tuple[Instruction, dict[int, int]]]:
        return [
            (self.module.types[member], self._decorations[struct.operands[0], index])
            for index, member in enumerate(struct.operands[1:])
        ]

    def _size(self, kind: Instruction, member: dict[int, int]) -> int:
        """Up to its last byte. `member` has the decorations of the member that it is, or is in."""
        if kind.opcode == Op.TypeStruct:
            ends = (
                own[Decoration.Offset] + self._size(each, own) for each, own in self._members(kind)
            )
            return max(ends, default=0)
        if kind.opcode == Op.TypeArray:
            stride = self._decorations[kind.operands[0], None][Decoration.ArrayStride]
            return stride * (self._length(kind) - 1) + self._size(self._inner(kind), member)
        if kind.opcode == Op.TypeMatrix:
            column = self._inner(kind)
            lines, length = kind.operands[2], column.operands[2]
            if Decoration.RowMajor in member:
                lines, length = length, lines
            last_line = length * self._size(self._inner(column), member)
            return member[Decoration.MatrixStride] * (lines - 1) + last_line
        if kind.opcode == Op.TypeVector:
            return kind.operands[2] * self._size(self._inner(kind), member)
        if kind.opcode in (Op.TypeInt, Op.TypeFloat):
            return kind.operands[1] // 8
        return 0 if kind.opcode == Op.TypeRuntimeArray else _ADDRESS_BYTES

    def _located(
        self, kind: Instruction, own: dict[int, int], location: int | None
    ) -> Iterator[tuple[str, str]]:
        """A block's members may have places of their own. A built-in has none."""
        if kind.opcode == Op.TypeStruct:
            for member, decorations in self._members(kind):
                location = decorations.get(Decoration.Location, location)
                yield from self._located(member, decorations, location)
                if location is not None:
                    location += self._location_count(member)
        elif location is not None:
            place = f"location {location}"
            if component := own.get(Decoration.Component):
                place += f", component {component}"
            if index := own.get(Decoration.Index):
                place += f", index {index}"
            yield place, self._text(kind)

    def _location_count(self, kind: Instruction) -> int:
        if kind.opcode == Op.TypeStruct:
            return sum(self._location_count(member) for member, _ in self._members(kind))
        if kind.opcode == Op.TypeArray:
            return self._length(kind) * self._location_count(self._inner(kind))
        if kind.opcode == Op.TypeMatrix:
            return kind.operands[2] * self._location_count(self._inner(kind))
        return math.ceil(self._size(kind, {}) / 16)

    def _text(self, kind: Instruction) -> str:
        operands = kind.operands
        if kind.opcode == Op.TypeInt:
            return f"{'int' if operands[2] else 'uint'}{operands[1]}"
        if kind.opcode == Op.TypeFloat:
            return f"float{operands[1]}"
        if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
            return f"{self._text(self._inner(kind))}x{operands[2]}"
        if kind.opcode == Op.TypeArray:
            return f"{self._text(self._inner(kind))}[{self._extent(operands[2])}]"
        if kind.opcode == Op.TypeStruct:
            return f"{{{', '.join(self._text(member) for member, _ in self._members(kind))}}}"
        if kind.opcode == Op.TypeSampledImage:
            return f"{self._text(self._inner(kind))} with a sampler"
        if kind.opcode == Op.TypeImage:
            return self._image_text(kind)
        names = {
            Op.TypeBool: "bool",
            Op.TypeSampler: "sampler",
            Op.TypePointer: "address",
            Op.TypeAccelerationStructureKHR: "acceleration structure",
        }
        return names.get(kind.opcode, f"type of opcode {kind.opcode}")

    def _image_text(self, image: Instruction) -> str:
        dimension, _, is_arrayed, is_multisampled, sampled = image.operands[2:7]
        words = ["storage" if sampled == _STORAGE_IMAGE else "sampled"]
        if is_multisampled:
            words.append("multisample")
        words.append(_DIMENSIONS[dimension] if dimension < len(_DIMENSIONS) else "tile")
        if is_arrayed:
            words.append("array")
        return f"{' '.join(words)} image of {self._text(self._inner(image))}"
