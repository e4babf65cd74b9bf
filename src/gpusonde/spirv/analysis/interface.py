"""What one entry point expects of its pipeline, in words that can be compared and shown."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.modes import modes_of, workgroup_size
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.analysis.specialisation import Specialisation
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import EntryPoint, Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, ExecutionMode, ExecutionModel, Op, StorageClass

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
        self.entry = entry
        self._decorations = Decorations.of(module)
        self._modes = modes_of(module, entry)

    def descriptors(self) -> dict[tuple[int, int], list[Descriptor]]:
        """By set and binding. Only those that it uses are sure to be in the pipeline's layout."""
        found = defaultdict(list)
        for variable in self.used_variables:
            if place := self._decorations.binding(variable.result):
                found[place].append(self._descriptor(variable))
        return dict(found)

    def store_feature(self) -> str:
        """The feature that it needs because it may write to a descriptor. Empty if none."""
        may_write = any(map(self.is_writable, self.used_variables))
        return _STORE_FEATURES.get(self.entry.model, "") if may_write else ""

    def push_constants(self) -> range:
        """The bytes of the block, if it uses one."""
        for variable in self.used_variables:
            if variable.storage_class == StorageClass.PushConstant:
                block = self.type_in(variable)
                offsets = (own[Decoration.Offset] for _, own in self._members(block))
                return range(min(offsets, default=0), self._size(block))
        return range(0)

    def locations(self, storage: int) -> dict[str, str]:
        """The type of each input or output, by its place."""
        found: dict[str, str] = {}
        for variable in self._variables(storage):
            own, kind = self._decorations.on(variable.result), self.type_in(variable)
            is_per_vertex = self.entry.model in _PER_VERTEX[storage]
            if is_per_vertex and kind.opcode in ARRAYS and Decoration.Patch not in own:
                kind = self._inner(kind)
            found |= dict(self._located(kind, own, own.get(Decoration.Location)))
        return found

    def payloads(self) -> dict[str, set[str]]:
        """The types that it exchanges with other ray or mesh stages."""
        return {
            name: types
            for storage, name in _PAYLOADS.items()
            if (types := {self._text(self.type_in(each)) for each in self._variables(storage)})
        }

    def constants(self) -> dict[int, set[str]]:
        """The types of each specialisation constant. A pipeline gives bytes, so no signs."""
        found = defaultdict(set)
        for constant, number in self._decorations.targets(Decoration.SpecId).items():
            found[number].add(self._text(self.module.declaration_of(constant)).removeprefix("u"))
        return dict(found)

    def workgroup_size(self) -> list[Extent]:
        """Empty for a stage that has no workgroups."""
        axes, are_ids = workgroup_size(self.module, self.entry)
        return [self._extent(each) if are_ids else Extent(each, None) for each in axes]

    def input_primitive(self) -> str:
        """Empty but for a geometry shader."""
        if self.entry.model != ExecutionModel.Geometry:
            return ""
        return "".join(_GEOMETRY_INPUTS.get(mode, "") for mode in self._modes)

    def tessellation(self) -> list[str]:
        """What it declares of the patches, on which the other tessellation stage may rely."""
        stages = (ExecutionModel.TessellationControl, ExecutionModel.TessellationEvaluation)
        if self.entry.model not in stages:
            return []
        modes = _DOMAINS
        # The evaluation stage is the last to read the rest, so it may change them.
        if self.entry.model == ExecutionModel.TessellationControl:
            modes = _DOMAINS | _SUBDIVISIONS
        found = [text for mode, text in modes.items() if mode in self._modes]
        if vertices := self._mode_value(ExecutionMode.OutputVertices):
            found.append(f"{vertices} vertices")
        return found

    def _mode_value(self, mode: int) -> int:
        return self._modes.get(mode, [0])[0]

    @cached_property
    def code(self) -> list[Instruction]:
        """That of the entry point, and of all that it calls."""
        return Calls.of(self.module).code_under(self.entry.function)

    @cached_property
    def used_variables(self) -> list[Instruction]:
        module, is_debug = self.module, Blocks.of(self.module).is_debug
        variables = module.all(Op.Variable, Op.UntypedVariableKHR)
        unused = {each.result for each in variables}
        for each in self.code:
            if not unused.isdisjoint(each.operands) and not is_debug(each):
                unused.difference_update(used_values(module, each))
        return [each for each in variables if each.result not in unused]

    def _variables(self, storage: int) -> list[Instruction]:
        listed = (self.module.values[each] for each in self.entry.interface)
        return [each for each in listed if each.storage_class == storage]

    def type_in(self, variable: Instruction) -> Instruction:
        module = self.module
        return module.types[module.pointee(variable.result_type) or variable.base_type]

    def _inner(self, kind: Instruction) -> Instruction:
        return self.module.types[kind.part_type]

    def _extent(self, constant: int) -> Extent:
        size = self._constants.integer(constant)
        return Extent(size, self._decorations.on(constant).get(Decoration.SpecId))

    def integer(self, constant: int) -> int:
        return self._constants.integer(constant)

    def length(self, array: Instruction) -> int:
        return self._extent(array.length).size

    def _descriptor(self, variable: Instruction) -> Descriptor:
        kind, elements = self.type_in(variable), 1.0
        while kind.opcode in ARRAYS:
            elements *= self.length(kind) if kind.opcode == Op.TypeArray else math.inf
            kind = self._inner(kind)
        if kind.opcode != Op.TypeStruct:
            text, own = self._text(kind), self._decorations.on(variable.result)
            if Decoration.InputAttachmentIndex in own:
                text += f" for input attachment {own[Decoration.InputAttachmentIndex]}"
            return Descriptor(text, elements, 0)
        is_storage = Decoration.BufferBlock in self._decorations.on(kind.result)
        if is_storage or variable.storage_class == StorageClass.StorageBuffer:
            return Descriptor("storage buffer", elements, 0)
        return Descriptor("uniform buffer", elements, self._size(kind))

    def is_writable(self, variable: Instruction) -> bool:
        own, kind = self._decorations.on(variable.result), self.type_in(variable)
        if Decoration.Binding not in own or Decoration.NonWritable in own:
            return False
        while kind.opcode in ARRAYS:
            kind = self._inner(kind)
        if kind.opcode == Op.TypeImage:
            return kind.sampled == _STORAGE_IMAGE and kind.dimension != _SUBPASS
        return self._descriptor(variable).kind == "storage buffer" and any(
            Decoration.NonWritable not in member for _, member in self._members(kind)
        )

    def _members(self, struct: Instruction) -> list[tuple[Instruction, Mapping[int, int]]]:
        return [
            (self.module.types[member], self._decorations.on(struct.result, index))
            for index, member in enumerate(struct.member_types)
        ]

    def _size(self, kind: Instruction) -> int:
        return Layouts.of(self.module).size(kind.result, self._constants.integer)

    def _located(
        self, kind: Instruction, own: Mapping[int, int], location: int | None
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
            return self.length(kind) * self._location_count(self._inner(kind))
        if kind.opcode == Op.TypeMatrix:
            return kind.part_count * self._location_count(self._inner(kind))
        return math.ceil(self._size(kind) / 16)

    def _text(self, kind: Instruction) -> str:
        if kind.opcode == Op.TypeInt:
            return f"{'int' if kind.is_signed else 'uint'}{kind.width}"
        if kind.opcode == Op.TypeFloat:
            return f"float{kind.width}"
        if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
            return f"{self._text(self._inner(kind))}x{kind.part_count}"
        if kind.opcode == Op.TypeArray:
            return f"{self._text(self._inner(kind))}[{self._extent(kind.length)}]"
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
        words = ["storage" if image.sampled == _STORAGE_IMAGE else "sampled"]
        if image.is_multisampled:
            words.append("multisample")
        words.append(_DIMENSIONS[image.dimension] if image.dimension < len(_DIMENSIONS) else "tile")
        if image.is_arrayed:
            words.append("array")
        return f"{' '.join(words)} image of {self._text(self._inner(image))}"
