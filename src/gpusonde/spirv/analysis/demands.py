"""How much of each of a device's limits an entry point takes.

`all` leaves out the limits on bindings, locations and workgroups: a replacement that fits has no
more of those than the original. Where Vulkan gives only an upper bound, that is its amount.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import (
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    ImageOperands,
    Op,
    OpClass,
    StorageClass,
    opcode_name,
)

# The stages that have workgroups, as the names of their limits call them.
WORKGROUP_STAGES = {
    ExecutionModel.GLCompute: "Compute",
    ExecutionModel.TaskEXT: "Task",
    ExecutionModel.MeshEXT: "Mesh",
}
_WORD_BYTES = 4
_COMPONENTS_IN_LOCATION = 4
# The most that a device may round a mesh's counts of vertices and primitives up to.
_MESH_GRANULARITY = 32
# A compiler declares these whether or not the shader uses them. Using one takes the capability.
_OPTIONAL_BUILT_INS = {
    BuiltIn.ClipDistance: Capability.ClipDistance,
    BuiltIn.CullDistance: Capability.CullDistance,
    BuiltIn.PointSize: Capability.GeometryPointSize,
}
# The image operands that come before an offset, and how many ids each has.
_BEFORE_OFFSET = {ImageOperands.Bias: 1, ImageOperands.Lod: 1, ImageOperands.Grad: 2}
_TAKES_OFFSET = re.compile(r"OpImage\w*(Sample\w+Lod|Fetch|Gather)")


class Demand(NamedTuple):
    limit: str  # as Vulkan names it. One that begins with `min` is a lower bound
    amount: int
    text: str  # with {} for the amount


class Demands(Interface):
    def all(self) -> list[Demand]:
        by_stage = {
            ExecutionModel.GLCompute: self._of_compute,
            ExecutionModel.Geometry: self._of_geometry,
            ExecutionModel.TaskEXT: self._of_task,
            ExecutionModel.MeshEXT: self._of_mesh,
        }
        own = by_stage[self.entry.model]() if self.entry.model in by_stage else ()
        return [*own, *self._of_distances(), *self._of_texel_offsets()]

    def of_workgroup(self) -> Iterator[Demand]:
        """The least that a workgroup takes on any device, so to pass a limit is surely wrong."""
        if not (stage := WORKGROUP_STAGES.get(self.entry.model)):
            return
        shared = self._least_shared_bytes()
        yield Demand(f"max{stage}SharedMemorySize", shared, "{} bytes of shared memory")
        sides = [each.size for each in self.workgroup_size()]
        text = "{} invocations in a workgroup"
        yield Demand(f"max{stage}WorkGroupInvocations", math.prod(sides), text)
        for axis, (name, side) in enumerate(zip("xyz", sides, strict=False)):
            text = f"a workgroup of {{}} along {name}"
            yield Demand(f"max{stage}WorkGroupSize[{axis}]", side, text)

    def _least_shared_bytes(self) -> int:
        """A driver may pack the variables that are no blocks, and drop those that are not used."""
        largest_block = packed = 0
        for variable in self.used_variables:
            if variable.storage_class == StorageClass.Workgroup:
                kind = self.type_in(variable)
                if Decoration.Block in self._decorations.on(kind.result):
                    largest_block = max(largest_block, self._size(kind))
                else:
                    packed += self._packed_size(kind)
        return largest_block + packed

    def _packed_size(self, kind: Instruction) -> int:
        if kind.opcode == Op.TypeStruct:
            return sum(self._packed_size(member) for member, _ in self._members(kind))
        if kind.opcode == Op.TypeArray:
            return self.length(kind) * self._packed_size(self._inner(kind))
        if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
            return kind.part_count * self._packed_size(self._inner(kind))
        return 1 if kind.opcode == Op.TypeBool else self._size(kind)

    def _of_compute(self) -> Iterator[Demand]:
        shared = self._bytes_in(StorageClass.Workgroup)
        yield Demand("maxComputeSharedMemorySize", shared, "{} bytes of shared memory")

    def _of_geometry(self) -> Iterator[Demand]:
        invocations = self._mode_value(ExecutionMode.Invocations)
        vertices = self._mode_value(ExecutionMode.OutputVertices)
        outputs = (self.type_in(each) for each in self._variables(StorageClass.Output))
        components = vertices * sum(map(self._components, outputs))
        yield Demand("maxGeometryShaderInvocations", invocations, "{} invocations")
        yield Demand("maxGeometryOutputVertices", vertices, "{} output vertices")
        yield Demand("maxGeometryTotalOutputComponents", components, "{} output components")

    def _of_task(self) -> Iterator[Demand]:
        yield from self._of_shared_and_payload("Task")

    def _of_mesh(self) -> Iterator[Demand]:
        yield from self._of_shared_and_payload("Mesh")
        vertices = self._mode_value(ExecutionMode.OutputVertices)
        primitives = self._mode_value(ExecutionMode.OutputPrimitivesEXT)
        yield Demand("maxMeshOutputVertices", vertices, "{} output vertices")
        yield Demand("maxMeshOutputPrimitives", primitives, "{} output primitives")
        size = 0
        for variable in self._variables(StorageClass.Output):
            # Each is an array with an element for each vertex or each primitive.
            array = self.type_in(variable)
            components = _round_up(self._components(self._inner(array)), _COMPONENTS_IN_LOCATION)
            size += _round_up(self.length(array), _MESH_GRANULARITY) * components * _WORD_BYTES
        yield Demand("maxMeshOutputMemorySize", size, "up to {} bytes of outputs")
        size += self._bytes_in(StorageClass.TaskPayloadWorkgroupEXT)
        text = "up to {} bytes of payload and outputs"
        yield Demand("maxMeshPayloadAndOutputMemorySize", size, text)

    def _of_shared_and_payload(self, stage: str) -> Iterator[Demand]:
        shared = self._bytes_in(StorageClass.Workgroup)
        both = shared + self._bytes_in(StorageClass.TaskPayloadWorkgroupEXT)
        yield Demand(f"max{stage}SharedMemorySize", shared, "{} bytes of shared memory")
        text = "{} bytes of payload and shared memory"
        yield Demand(f"max{stage}PayloadAndSharedMemorySize", both, text)

    def _of_distances(self) -> Iterator[Demand]:
        clip, cull = map(self._most_elements, (BuiltIn.ClipDistance, BuiltIn.CullDistance))
        yield Demand("maxClipDistances", clip, "{} clip distances")
        yield Demand("maxCullDistances", cull, "{} cull distances")
        yield Demand("maxCombinedClipAndCullDistances", clip + cull, "{} clip and cull distances")

    def _of_texel_offsets(self) -> Iterator[Demand]:
        offsets: dict[str, list[int]] = {"TexelOffset": [0], "TexelGatherOffset": [0]}
        for each in self.code:
            if each.opcode in OpClass.Image and (constant := _constant_offset(each)):
                is_gather = "Gather" in opcode_name(each.opcode)
                limit = "TexelGatherOffset" if is_gather else "TexelOffset"
                offsets[limit] += self._constants.signed_integers(constant)
        for limit, values in offsets.items():
            yield Demand(f"min{limit}", min(values), "a texel offset of {}")
            yield Demand(f"max{limit}", max(values), "a texel offset of {}")

    def _most_elements(self, built_in: int) -> int:
        """Of an array that is a built-in input or output, or 0 if it is not used."""
        if _OPTIONAL_BUILT_INS[built_in] not in self.module.capabilities:
            return 0
        lengths = [0]
        for variable in (
            *self._variables(StorageClass.Input),
            *self._variables(StorageClass.Output),
        ):
            kind, own = self.type_in(variable), self._decorations.on(variable.result)
            while kind.opcode == Op.TypeArray and self._inner(kind).opcode != Op.TypeFloat:
                kind = self._inner(kind)
            parts = self._members(kind) if kind.opcode == Op.TypeStruct else [(kind, own)]
            lengths += [
                self.length(part)
                for part, decorations in parts
                if decorations.get(Decoration.BuiltIn) == built_in
            ]
        return max(lengths)

    def _components(self, kind: Instruction) -> int:
        """How many 32-bit components an output has."""
        if kind.opcode == Op.TypeStruct:
            return sum(
                self._components(member)
                for member, own in self._members(kind)
                if not self._is_unused_built_in(own.get(Decoration.BuiltIn, -1))
            )
        if kind.opcode == Op.TypeArray:
            return self.length(kind) * self._components(self._inner(kind))
        if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
            return kind.part_count * self._components(self._inner(kind))
        return _round_up(self._storage_layout(kind).size, _WORD_BYTES) // _WORD_BYTES

    def _is_unused_built_in(self, built_in: int) -> bool:
        capability = _OPTIONAL_BUILT_INS.get(built_in)
        return capability is not None and capability not in self.module.capabilities

    def _bytes_in(self, storage: int) -> int:
        """Blocks have their own layout and overlap. Other variables lie as in a storage buffer."""
        largest_block = end = 0
        used = [each for each in self.used_variables if each.storage_class == storage]
        # The validation layer also counts one that the entry point lists and does not use.
        for variable in dict.fromkeys([*used, *self._variables(storage)]):
            kind = self.type_in(variable)
            if Decoration.Block in self._decorations.on(kind.result):
                largest_block = max(largest_block, self._size(kind))
            else:
                size, alignment = self._storage_layout(kind)
                end = _round_up(end, alignment) + size
        return largest_block + end

    def _storage_layout(self, kind: Instruction) -> "_Layout":
        """By the rules for a storage buffer, where a bool counts as a word."""
        if kind.opcode == Op.TypeStruct:
            end, widest = 0, 1
            for member, _ in self._members(kind):
                size, alignment = self._storage_layout(member)
                end, widest = _round_up(end, alignment) + size, max(widest, alignment)
            return _Layout(_round_up(end, widest), widest)
        if kind.opcode in (Op.TypeArray, Op.TypeMatrix):
            count = self.length(kind) if kind.opcode == Op.TypeArray else kind.part_count
            size, alignment = self._storage_layout(self._inner(kind))
            return _Layout(count * _round_up(size, alignment), alignment)
        if kind.opcode == Op.TypeVector:
            size, count = self._storage_layout(self._inner(kind)).size, kind.part_count
            return _Layout(size * count, size * (2 if count == 2 else 4))
        size = _WORD_BYTES if kind.opcode == Op.TypeBool else self._size(kind)
        return _Layout(size, max(size, 1))


class _Layout(NamedTuple):
    size: int
    alignment: int


def _round_up(number: int, unit: int) -> int:
    return -(-number // max(unit, 1)) * unit


def _constant_offset(instruction: Instruction) -> int:
    """The id of an image instruction's constant offset or offsets, or else 0."""
    name = opcode_name(instruction.opcode)
    if not _TAKES_OFFSET.fullmatch(name):
        return 0
    # After the image and the coordinate, there may be a reference or a component.
    mask_place = 3 if "Dref" in name or "Gather" in name else 2
    mask, *ids = instruction.inputs[mask_place:] or [0]
    if not mask & (ImageOperands.ConstOffset | ImageOperands.ConstOffsets):
        return 0
    return ids[sum(count for bit, count in _BEFORE_OFFSET.items() if mask & bit)]
