"""The limits of an access through a pointer: each of its indexes, and its device address."""

from dataclasses import replace
from typing import NamedTuple

from gpusonde.passes.checks.bounds.bound_ranges import BoundRanges
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.addresses import address_of, has_known_address, pointer_to
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.extents import Extents
from gpusonde.passes.device.limits import WORD, Limit
from gpusonde.passes.device.live_buffers import BufferSearch
from gpusonde.passes.device.words import to_words
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.accesses import (
    MATRIX_ACCESSES,
    Access,
    Path,
    Step,
    declared_length,
    index_word,
    is_surely_inside,
)
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.wire.workspace import SHADOWS_OFFSET

_DESCRIPTORS = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.UniformConstant)


class Limited(NamedTuple):
    limits: list[Limit]
    indexes: list[int]  # those of the path, with 0 for each that is out of bounds
    can_divert: bool  # whether a load that fails has a safe place to go instead


def has_unsized_descriptors(path: Path) -> bool:
    """Whether it indexes an array of descriptors whose length only the pipeline's layout gives."""
    is_unsized = bool(path.steps) and path.steps[0].container.opcode == Op.TypeRuntimeArray
    return is_unsized and path.storage in _DESCRIPTORS and path.root.opcode == Op.Variable


def is_in_array_of_buffers(path: Path) -> bool:
    """Of a path from a buffer's variable: whether its first index chooses a descriptor."""
    return bool(path.steps) and path.steps[0].container.opcode != Op.TypeStruct


class IndexLimits:
    def __init__(
        self, shader: Shader, emitter: Emitter, non_uniform: NonUniformDescriptors
    ) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._accesses = shader.accesses
        self.extents = Extents(shader.module)
        self._ranges = BoundRanges(emitter, non_uniform)
        self._non_uniform = non_uniform

    def of(self, code: Code, access: Access) -> Limited:
        path, verb = access.path, access.mode.verb
        limits, indexes = [], [step.index for step in path.steps]
        is_matrix = access.instruction.opcode in MATRIX_ACCESSES and self.extents.has_lines(access)
        reach = self.extents.lines(code, access).reach(code) if is_matrix else 0
        for place, step in enumerate(path.steps):
            spans = bool(reach) and place == len(indexes) - 1
            spans = spans and step.container.opcode in (Op.TypeArray, Op.TypeRuntimeArray)
            if is_surely_inside(self._module, step) and not spans:
                continue
            length = self._length(code, path, indexes[:place])
            if not length:
                continue
            text = self._accesses.text(path, [place], place + 1)
            limit = self.limit(code, step.index, length, f"{verb} {text}")
            if spans:
                limit = _with_reach(
                    code, limit, step.index, reach, f"{verb} %_ elements from {text}"
                )
            elif self._may_hold_one_more(path, step):
                is_next = code.test(Op.IEqual, index_word(code, step.index), length)
                fits = code.all([is_next, self._measure(code, path, indexes)[0]])
                limit = limit._replace(holds=code.any([limit.holds, fits]))
            limits.append(limit)
            word = index_word(code, step.index)
            indexes[place] = code.uint(Op.Select, limit.holds, word, code.editor.u32(0))
        is_address = path.storage == StorageClass.PhysicalStorageBuffer
        if is_address and path.pointee and has_known_address(self._module, path.pointee):
            limits.append(self._address_limit(code, access, reach))
        if self._is_in_fixed_part(path) and self.can_measure(path):
            fits, *words = self._measure(code, path, indexes)
            text = f"{verb} {self._accesses.text(path)} up to byte %_, but the bound range has %_"
            return Limited([*limits, Limit(fits, text, [WORD, WORD], words)], indexes, False)
        return Limited(limits, indexes, True)

    def can_measure(self, path: Path) -> bool:
        """False for a storage buffer whose length this driver cannot give."""
        return self._non_uniform.can_measure_buffer(path.pointer) or not self._ranges.covers(path)

    def _is_in_fixed_part(self, path: Path) -> bool:
        steps = path.steps[1:] if has_unsized_descriptors(path) else path.steps
        is_fixed = all(step.container.opcode != Op.TypeRuntimeArray for step in steps)
        return is_fixed and self._ranges.covers(path)

    def _may_hold_one_more(self, path: Path, step: Step) -> bool:
        if step.container.opcode != Op.TypeRuntimeArray or not self._ranges.covers(path):
            return False
        return self._ranges.has_padding(step.container.operands[0])

    def _measure(self, code: Code, path: Path, indexes: list[int]) -> list[int]:
        is_element = is_in_array_of_buffers(path)
        descriptor = self._descriptor_word(code, path, indexes[0]) if is_element else 0
        return self._ranges.measure(code, path, descriptor)

    def _descriptor_word(self, code: Code, path: Path, index: int) -> int:
        """An index that was made safe is a word already."""
        return index_word(code, index) if index == path.steps[0].index else index

    def limit(self, code: Code, index: int, length: int, text: str) -> Limit:
        type_id = self._module.type_of(index)
        holds = code.test(Op.ULessThan, index_word(code, index), length)
        shown = self._shader.leaf_type(type_id)
        assert shown
        words = [*to_words(code, index, type_id), length]
        return Limit(holds, f"{text}, but the length is %_", [shown, WORD], words)

    def chain(self, code: Code, path: Path, indexes: list[int], pointee: int) -> int:
        """Returns a pointer from the same root as the path's."""
        if not indexes:
            return path.variable
        pointer_type = code.editor.pointer(path.storage, pointee)
        pointer = code.value(Op.AccessChain, pointer_type, path.variable, *indexes)
        if self._non_uniform.includes(path.pointer):
            code.editor.decorate(pointer, Decoration.NonUniform)
        return pointer

    def diverted(self, code: Code, path: Path, holds: int) -> int:
        """Returns a device address: the path's where the condition holds, else a readable one."""
        is_large = self.extents.size(self._module.pointee(path.root.operands[0])) > SHADOWS_OFFSET
        has_matrix = any(step.container.opcode == Op.TypeMatrix for step in path.steps)
        if is_large and not has_matrix and self._shader.leaf_type(path.pointee):
            # A chain from the workspace's start could go past its end.
            path = replace(path, root=self._module.values[path.pointer], steps=())
        editor, root_type = code.editor, path.root.operands[0]
        own = address_of(code, path.variable)
        workspace = self._emitter.helper(WorkspaceMemory)
        stays = code.splat(code.any([holds, code.negated(workspace.exists(code))]), editor.bool, 2)
        address = code.value(Op.Select, editor.uvec(2), stays, own, workspace.address(code))
        root = pointer_to(code, address, root_type)
        if not path.steps:
            return root
        indexes = []
        for container, index in path.steps:
            if container.opcode == Op.TypeStruct:
                indexes.append(index)
            else:
                type_id = self._module.type_of(index)
                indexes.append(code.value(Op.Select, type_id, holds, index, editor.null(type_id)))
        # Only a chain keeps the layout of a matrix that the path goes into.
        return code.value(Op.AccessChain, self._module.type_of(path.pointer), root, *indexes)

    def _length(self, code: Code, path: Path, before: list[int]) -> int:
        """Of what the path indexes after `before`. It is 0 if there is no way to know."""
        container = path.steps[len(before)].container
        if container.opcode != Op.TypeRuntimeArray:
            return declared_length(code, container)
        if not before or path.storage not in _DESCRIPTORS:
            return 0
        if not self.can_measure(path):
            return 0
        block, member_index = path.steps[len(before) - 1]
        member = self._module.constant(member_index)
        if len(before) == 2 and path.root.opcode == Op.Variable:
            pointer_type = code.editor.pointer(path.storage, block.operands[0])
            descriptor = self._descriptor_word(code, path, before[0])
            return self._non_uniform.element_length(
                code, path.variable, pointer_type, descriptor, member, path.pointer
            )
        pointer = self.chain(code, path, before[:-1], block.operands[0])
        return code.uint(Op.ArrayLength, pointer, member)

    def _address_limit(self, code: Code, access: Access, elements: int) -> Limit:
        editor, path = code.editor, access.path
        address = code.components(address_of(code, path.pointer), 2)
        size = editor.u32(self.extents.size(path.pointee))
        if elements:
            size = code.uint(Op.IMul, size, elements)
        text = f"{access.mode.verb} %_ bytes at %_, which are in no live buffer"
        types = [WORD, ValueType(Scalar.POINTER)]
        holds = self._emitter.helper(BufferSearch).holds(code, address, size)
        return Limit(holds, text, types, [size, *address])


def _with_reach(code: Code, first: Limit, index: int, reach: int, text: str) -> Limit:
    """Makes the limit of a matrix's first element that of all of them."""
    room = code.uint(Op.ISub, first.words[-1], index_word(code, index))
    holds = code.all([first.holds, code.test(Op.ULessThanEqual, reach, room)])
    return Limit(
        holds, f"{text}, but the length is %_", [WORD, *first.types], [reach, *first.words]
    )
