"""Finds every access of a shader to a buffer or an image, and what it touches there."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from math import gcd
from typing import NamedTuple

from gpusonde.events.memory_uses import Medium
from gpusonde.passes.device.addresses import UNKNOWN_ADDRESS, has_known_address
from gpusonde.passes.device.buffer_lengths import is_in_block
from gpusonde.passes.device.matrix_lines import has_lines
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import BUFFERS, MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.alignment import scalar_alignment
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.extents import Spans, has_fixed_size, spans_of
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.positions import Derivation, derive_position
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES, tensor_access
from gpusonde.spirv.analysis.uses import Uses
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Decoration, Dim, Op, OpClass, StorageClass

_UNKNOWN_BINDING = "gpusonde cannot tell which descriptor they go through"
_ADDRESS = StorageClass.PhysicalStorageBuffer
_STORAGE_IMAGE = 2
_ONE_TEXEL = ((0, 1),)
# A larger value is taken to touch an unknown part of its buffer.
_LARGEST_VALUE = 1 << 14
_TEXEL_MODES = {
    Op.ImageWrite: Mode.WRITE,
    **dict.fromkeys((Op.ImageRead, Op.ImageSparseRead), Mode.READ),
    **dict.fromkeys((Op.ImageFetch, Op.ImageSparseFetch), Mode.READ),
}
_NO_SAMPLINGS = {
    *(Op.SampledImage, Op.Image, Op.ImageSparseTexelsResident, Op.ImageSampleFootprintNV),
    *(Op.ImageQuerySize, Op.ImageQuerySizeLod, Op.ImageQueryLod, Op.ImageQueryLevels),
    *(Op.ImageQuerySamples, Op.ColorAttachmentReadEXT, Op.DepthAttachmentReadEXT),
    *(Op.StencilAttachmentReadEXT, *_TEXEL_MODES),
}
_OTHER_ACCESSES = (
    *(Op.CooperativeVectorLoadNV, Op.CooperativeVectorStoreNV, Op.CooperativeVectorMatrixMulNV),
    *(Op.CooperativeVectorMatrixMulAddNV, Op.CooperativeVectorOuterProductAccumulateNV),
    *(Op.CooperativeVectorReduceSumAccumulateNV, Op.CopyMemorySized, Op.ExtInst),
    *(Op.CooperativeMatrixLoadNV, Op.CooperativeMatrixStoreNV, Op.SubgroupBlockReadINTEL),
    Op.SubgroupBlockWriteINTEL,
)


class MemoryAccess(NamedTuple):
    instruction: Instruction
    mode: Mode
    through: int  # a pointer or an image
    variable: int  # that of its descriptor, or 0 for an address
    medium: Medium
    stride: int = 0  # these three are as in `Pattern`
    remainder: int = 0
    spans: Spans = ()
    needs: tuple[Need, ...] = ()  # where a loaded value is used, if not wherever it is loaded
    is_sure: bool = True  # otherwise it only passes an image to a function that may sample it


class MemoryAccesses:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._module = shader.module
        self._needs = Needs(shader)
        # Those that cannot be followed, by the reason.
        self.unknown: defaultdict[str, list[Instruction]] = defaultdict(list)
        found = (*self._of_pointers(), *self._of_escapes(), *self._of_images())
        self.all = sorted(found, key=lambda each: each.instruction.index)

    def _of_pointers(self) -> Iterator[MemoryAccess]:
        module = self._module
        for access in self._shader.accesses.all:
            instruction, mode, path = access
            if path.root.opcode == Op.ImageTexelPointer:
                yield from self._texel(instruction, mode, path.root.image)
            elif path.storage not in BUFFERS or BlockPointers.of(module).may_lead_to(path):
                continue
            elif found := self._somewhere(instruction, mode, path):
                yield from self._exactly(found, access)

    def _somewhere(self, instruction: Instruction, mode: Mode, path: Path) -> MemoryAccess | None:
        """Returns an access to an unknown part of the pointer's buffer."""
        if path.storage == _ADDRESS:
            if path.pointee and not has_known_address(self._module, path.pointee):
                self.unknown[UNKNOWN_ADDRESS].append(instruction)
                return None
            return MemoryAccess(instruction, mode, path.pointer, 0, Medium.ADDRESS)
        if not self._shader.pointers.binding(path.pointer):
            self.unknown[_UNKNOWN_BINDING].append(instruction)
            return None
        is_old_storage = is_in_block(self._module, path, Decoration.BufferBlock)
        is_uniform = path.storage == StorageClass.Uniform and not is_old_storage
        medium = Medium.UNIFORM_BUFFER if is_uniform else Medium.STORAGE_BUFFER
        variable = self._shader.pointers.origin(path.pointer)
        return MemoryAccess(instruction, mode, path.pointer, variable, medium)

    def _type(self, access: Access) -> int:
        """An untyped pointer's access has the type of its value."""
        instruction = access.instruction
        if access.path.pointee or instruction.opcode == Op.CopyMemory:
            return access.path.pointee
        if self._module.has_result(instruction):
            return instruction.result_type
        return self._module.type_of(
            instruction.operands[1 if instruction.opcode == Op.Store else -1]
        )

    def _exactly(self, found: MemoryAccess, access: Access) -> Iterator[MemoryAccess]:
        """Yields nothing for a load whose value nothing uses."""
        module, instruction = self._module, access.instruction
        is_matrix = instruction.opcode in MATRIX_ACCESSES
        type_id = 0 if is_matrix and not has_lines(module, access) else self._type(access)
        size = Layouts.of(module).size(type_id) if type_id else 0
        if not (0 < size <= _LARGEST_VALUE and has_fixed_size(module, type_id)):
            yield found
            return
        position = derive_position(module, access.path.pointer)
        if found.medium is Medium.ADDRESS:
            stride, constant = scalar_alignment(module, type_id), 0
        else:
            stride, constant = self._steps(position)
        if is_matrix:
            stride = gcd(stride, size)
        parts, needs = None, tuple[Need, ...]()
        if instruction.opcode == Op.Load:
            parts, needs = self._used_parts(instruction)
        layout = position.layout if access.path.pointee else Layout(type_id)
        if spans := spans_of(module, layout, parts):
            remainder = constant % stride if stride else constant
            yield found._replace(stride=stride, remainder=remainder, spans=spans, needs=needs)

    def _steps(self, position: Derivation) -> tuple[int, int]:
        """Returns what all that varies in its offset is a multiple of, and the rest of that."""
        stride = constant = 0
        for size, index in position.distances:
            known = self._module.known_constant(index) if index else 1
            if known is None:
                stride = gcd(stride, size)
            else:
                constant += size * known
        return stride, constant % (1 << 32)

    def _used_parts(self, load: Instruction) -> tuple[Collection[int] | None, tuple[Need, ...]]:
        """Returns the components or members that are used, or None for all, and where they are."""
        needs, kind = self._needs.of(load), self._module.types[load.result_type]
        parts = None
        if not needs or kind.opcode == Op.TypeVector:
            parts = {way.component for need in needs for way in need.ways}
        elif not self._shader.leaf_type(kind.result):
            users = Uses.of(self._module).users(load.result)
            if all(each.opcode == Op.CompositeExtract for each in users):
                parts = {each.inputs[1] for each in users}
        is_at_once = any(need.place is load for need in needs)
        return parts, () if is_at_once else tuple(needs)

    def _of_escapes(self) -> Iterator[MemoryAccess]:
        """An access through a parameter or a chosen pointer is judged where it is made."""
        for instruction, path in self._shader.accesses.escapes:
            if path.storage not in BUFFERS:
                continue
            if instruction.opcode in TENSOR_ACCESSES:
                mode = Mode.WRITE if tensor_access(instruction).is_store else Mode.READ
                yield from filter(None, [self._somewhere(instruction, mode, path)])
            elif instruction.opcode in _OTHER_ACCESSES:
                self.unknown["gpusonde cannot tell what they touch"].append(instruction)

    def _of_images(self) -> Iterator[MemoryAccess]:
        module = self._module
        for each in module.all(*_TEXEL_MODES):
            yield from self._texel(each, _TEXEL_MODES[each.opcode], each.image)
        for each in module.all(*(OpClass.Image - _NO_SAMPLINGS)):
            yield from self._sampled(each, each.inputs[0])

    def _texel(self, instruction: Instruction, mode: Mode, image: int) -> Iterator[MemoryAccess]:
        kind = image_type_of(self._shader, image)
        if kind.dimension in (Dim.SubpassData, Dim.TileImageDataEXT):
            return
        is_storage = kind.sampled == _STORAGE_IMAGE
        if not is_storage and kind.dimension != Dim.Buffer:
            yield from self._sampled(instruction, image)
            return
        sources = self._sources(image)
        through = sources[0] if len({self._shader.pointers.origin(e) for e in sources}) == 1 else 0
        # The index of a descriptor is out of reach in a function that gets the image.
        is_lost = sources != [image] and any(self._is_element(each) for each in sources)
        if not through or is_lost or not self._shader.pointers.binding(through):
            self.unknown[_UNKNOWN_BINDING].append(instruction)
            return
        medium = Medium.STORAGE_TEXELS if is_storage else Medium.SAMPLED_TEXELS
        found = MemoryAccess(
            instruction, mode, through, self._shader.pointers.origin(through), medium
        )
        if kind.is_multisampled:
            yield found
            return
        needs = self._used_parts(instruction)[1] if mode is Mode.READ else ()
        yield found._replace(stride=1, spans=_ONE_TEXEL, needs=needs)

    def _is_element(self, image: int) -> bool:
        return bool(derive_position(self._module, image).descriptor)

    def _sampled(
        self, instruction: Instruction, image: int, is_sure: bool = True
    ) -> Iterator[MemoryAccess]:
        pointers = self._shader.pointers
        sources = self._sources(image)
        if len({pointers.origin(e) for e in sources}) == 1 and not any(
            map(self._is_element, sources)
        ):
            image = sources[0]
        origin = self._module.values[pointers.origin(image)]
        if origin.opcode == Op.FunctionParameter:
            # Only its callers know which descriptor it is.
            for call, argument in self._arguments(origin):
                yield from self._sampled(call, argument, is_sure=False)
        elif Decorations.of(self._module).binding(origin.result):
            place = image, origin.result, Medium.SAMPLED_TEXELS
            yield MemoryAccess(instruction, Mode.READ, *place, is_sure=is_sure)
        else:
            self.unknown[_UNKNOWN_BINDING].append(instruction)

    def _sources(self, image: int) -> list[int]:
        """Returns the image, or else all that callers pass for it."""
        origin = self._module.values[self._shader.pointers.origin(image)]
        if origin.opcode != Op.FunctionParameter:
            return [image]
        return [each for _, argument in self._arguments(origin) for each in self._sources(argument)]

    def _arguments(self, parameter: Instruction) -> list[tuple[Instruction, int]]:
        calls = Calls.of(self._module)
        function = calls.function_of(parameter)
        place = calls.parameters(function).index(parameter.result)
        return [(call, call.inputs[1 + place]) for call in calls.to(function)]


def image_type_of(shader: Shader, image: int) -> Instruction:
    """Takes an image or a pointer to one."""
    kind = shader.module.declaration_of(image)
    return shader.module.types[kind.pointee] if kind.opcode == Op.TypePointer else kind
