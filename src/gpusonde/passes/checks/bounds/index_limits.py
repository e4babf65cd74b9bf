"""The limits of an access through a pointer: each of its indexes, and its device address."""

from typing import NamedTuple

from gpusonde.passes.checks.bounds.bound_ranges import BoundRanges
from gpusonde.passes.checks.bounds.limits import Limit, index_limit, span_limit
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.addresses import address_of, has_known_address, pointer_to
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.live_buffers import BufferSearch
from gpusonde.passes.device.matrix_lines import has_lines, lines_of
from gpusonde.passes.device.words import WORD, declared_length, index_word
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, Path, Step
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value
from gpusonde.wire.workspace import SHADOWS_OFFSET

_DESCRIPTORS = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.UniformConstant)


class AccessLimits(NamedTuple):
    limits: list[Limit]
    indexes: list[Value]  # those of the path, with 0 for each that is out of bounds
    can_divert: bool  # whether a load that fails has a safe place to go instead


def has_unsized_descriptors(path: Path) -> bool:
    """Whether it indexes an array of descriptors whose length only the pipeline's layout gives."""
    is_unsized = bool(path.steps) and path.steps[0].container.opcode == Op.TypeRuntimeArray
    return is_unsized and path.storage in _DESCRIPTORS and path.root.opcode == Op.Variable


class IndexLimits:
    def __init__(
        self, shader: Shader, emitter: Emitter, non_uniform: NonUniformDescriptors
    ) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._code = emitter.code
        self._size_of = Layouts.of(shader.module).size
        self._ranges = BoundRanges(emitter, non_uniform)
        self._non_uniform = non_uniform

    def of(self, access: Access) -> AccessLimits:
        code, module, path, verb = self._code, self._module, access.path, access.mode.verb
        limits, indexes = [], [code.value(step.index) for step in path.steps]
        is_matrix = access.instruction.opcode in MATRIX_ACCESSES and has_lines(module, access)
        reach = lines_of(code, access).reach() if is_matrix else None
        for place, step in enumerate(path.steps):
            # A cooperative matrix takes many elements of the array that it begins in.
            is_last_array = place == len(indexes) - 1 and step.container.opcode in ARRAYS
            count = reach if is_last_array else None
            if count is None and step.is_surely_inside(module):
                continue
            index, length = indexes[place], self._length(path, indexes[:place])
            if length is None:
                continue
            text = self._shader.place_format(path._replace(steps=path.steps[: place + 1]), [place])
            if count is not None:
                limit = span_limit(index, count, length, f"{verb} %_ elements from {text}")
            else:
                limit = index_limit(index, length, f"{verb} {text}")
                if self._may_hold_one_more(path, step):
                    fits, _, _ = self._ranges.measure(path, indexes)
                    is_next = index_word(index) == length
                    limit = limit._replace(holds=limit.holds | (is_next & fits))
            limits.append(limit)
            indexes[place] = limit.holds.select(index_word(index), 0)
        is_address = path.storage == StorageClass.PhysicalStorageBuffer
        if is_address and path.pointee and has_known_address(module, path.pointee):
            limits.append(self._address_limit(access, reach))
        if self._is_in_fixed_part(path) and self.can_measure(path):
            fits, end, size = self._ranges.measure(path, indexes)
            name = self._shader.place_format(path)
            text = f"{verb} {name} up to byte %_, but the bound range has %_"
            limits.append(Limit(fits, text, [WORD, WORD], [end, size]))
            return AccessLimits(limits, indexes, can_divert=False)
        return AccessLimits(limits, indexes, can_divert=True)

    def can_measure(self, path: Path) -> bool:
        """False for a storage buffer whose length this driver cannot give."""
        return self._non_uniform.can_measure_buffer(path.pointer) or not self._ranges.covers(path)

    def _is_in_fixed_part(self, path: Path) -> bool:
        if not self._ranges.covers(path):
            return False
        steps = path.steps[1:] if has_unsized_descriptors(path) else path.steps
        return all(step.container.opcode != Op.TypeRuntimeArray for step in steps)

    def _may_hold_one_more(self, path: Path, step: Step) -> bool:
        if step.container.opcode != Op.TypeRuntimeArray or not self._ranges.covers(path):
            return False
        return self._ranges.has_padding(step.container.result)

    def chain(self, path: Path, indexes: list[Value], pointee: int) -> Value:
        """Returns a pointer from the same root as the path's."""
        if not indexes:
            return self._code.value(path.variable)
        pointer_type = self._code.editor.pointer(path.storage, pointee)
        return self._non_uniform.chain(pointer_type, path.variable, indexes, path.pointer)

    def diverted(self, path: Path, holds: Bool) -> Value:
        """Returns a device address: the path's where the condition holds, else a readable one."""
        code, module = self._code, self._module
        is_large = self._size_of(module.pointee(path.root.result_type)) > SHADOWS_OFFSET
        has_matrix = any(step.container.opcode == Op.TypeMatrix for step in path.steps)
        if is_large and not has_matrix and self._shader.leaf_type(path.pointee):
            # A chain from the workspace's start could go past its end.
            path = path._replace(root=module.values[path.pointer], steps=())
        own = address_of(code.value(path.variable))
        workspace = self._emitter.helper(WorkspaceMemory)
        stays = code.vector([holds | ~workspace.exists()] * 2)
        address = code.op(Op.Select, own.type, stays, own, workspace.address())
        root = pointer_to(address, path.root.result_type)
        if not path.steps:
            return root
        indexes = []
        for step in path.steps:
            index, is_member = code.value(step.index), step.container.opcode == Op.TypeStruct
            indexes.append(index if is_member else holds.select(index, code.null(index.type)))
        # Only a chain keeps the layout of a matrix that the path goes into.
        return code.op(Op.AccessChain, module.type_of(path.pointer), root, *indexes)

    def _length(self, path: Path, before: list[Value]) -> UInt | None:
        """Returns the length of what the path indexes after `before`, if there is a way to know."""
        code, container = self._code, path.steps[len(before)].container
        if container.opcode != Op.TypeRuntimeArray:
            return declared_length(code, container)
        if not before or path.storage not in _DESCRIPTORS or not self.can_measure(path):
            return None
        block, member_index = path.steps[len(before) - 1]
        member = self._module.constant(member_index)
        if len(before) == 2 and path.root.opcode == Op.Variable:
            pointer_type = code.editor.pointer(path.storage, block.result)
            return self._non_uniform.element_length(
                path.variable, pointer_type, index_word(before[0]), member, path.pointer
            )
        return code.uint(Op.ArrayLength, self.chain(path, before[:-1], block.result), member)

    def _address_limit(self, access: Access, elements: UInt | None) -> Limit:
        code, path = self._code, access.path
        address = code.components(address_of(code.value(path.pointer)), 2)
        size = code.word(self._size_of(path.pointee))
        if elements is not None:
            size *= elements
        text = f"{access.mode.verb} %_ bytes at %_, which are in no live buffer"
        holds = self._emitter.helper(BufferSearch).holds(address, size)
        return Limit(holds, text, [WORD, ValueType(Scalar.POINTER)], [size, *address])
