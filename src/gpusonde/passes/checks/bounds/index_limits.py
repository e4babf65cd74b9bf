"""The limits of an access through a pointer: each of its indexes, and its device address."""

from functools import partial, reduce
from typing import NamedTuple

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.checks.bounds.bound_ranges import BoundRanges
from gpusonde.passes.checks.bounds.decoded_blocks import DecodedBlocks
from gpusonde.passes.checks.bounds.descriptors import Descriptors
from gpusonde.passes.checks.bounds.length_queries import LengthQueries
from gpusonde.passes.checks.bounds.limits import Limit, index_limit, range_limit, span_limit
from gpusonde.passes.checks.bounds.non_uniform import NO_SIZE, NonUniformDescriptors
from gpusonde.passes.device import saturating
from gpusonde.passes.device.addresses import address_of, has_known_address, pointer_to
from gpusonde.passes.device.buffer_lengths import BufferLengths, is_in_block
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.live_buffers import BufferSearch
from gpusonde.passes.device.matrix_lines import has_lines, lines_of
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.device.words import WORD, declared_length, index_word
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.descriptor_slots import DESCRIPTOR_CLASSES
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, Path, Step
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value
from gpusonde.wire.workspace import SHADOWS_OFFSET

TOO_LARGE = "an access goes to a buffer that is too large for gpusonde's 32-bit lengths"


class AccessLimits(NamedTuple):
    limits: list[Limit]
    indexes: list[Value]  # those of the path, with 0 for each that is out of bounds
    can_divert: bool  # whether a load that fails has a safe place to go instead


def _has_unsized_descriptors(path: Path) -> bool:
    """Whether it indexes an array of descriptors whose length only the pipeline's layout gives."""
    is_unsized = bool(path.steps) and path.steps[0].container.opcode == Op.TypeRuntimeArray
    return is_unsized and path.storage in DESCRIPTOR_CLASSES and path.root.opcode == Op.Variable


class IndexLimits:
    def __init__(
        self,
        shader: Shader,
        inspection: Inspection,
        emitter: Emitter,
        non_uniform: NonUniformDescriptors,
        blocks: DecodedBlocks,
        descriptors: Descriptors,
        queries: LengthQueries,
    ) -> None:
        self._descriptors = descriptors
        self._queries = queries
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._code = emitter.code
        self._size_of = Layouts.of(shader.module).size
        self._lengths = emitter.helper(BufferLengths, inspection)
        self._ranges = BoundRanges(emitter, non_uniform, self._lengths, queries)
        self._non_uniform = non_uniform
        self._blocks = blocks
        self._block_pointers = BlockPointers.of(shader.module)

    def of(self, access: Access) -> AccessLimits:
        code, module, path = self._code, self._module, access.path
        is_matrix = access.instruction.opcode in MATRIX_ACCESSES and has_lines(module, access)
        reach = lines_of(code, access).reach() if is_matrix else None
        limits, indexes = self._of_steps(access, len(path.steps), reach)
        if self._block_pointers.may_lead_to(path):
            if path.pointee and self._block_pointers.is_block(path.variable):
                limits.append(self._blocks.limit(access))
            return AccessLimits(limits, indexes, can_divert=False)
        is_address = path.storage == StorageClass.PhysicalStorageBuffer
        if is_address and path.pointee and has_known_address(module, path.pointee):
            limits.append(self._address_limit(access, reach))
        if self._is_in_fixed_part(path) and self.can_measure(path):
            fits, end, size = self._ranges.measure(access.instruction, path, indexes)
            limit = range_limit(self._shader, access.mode.verb, path, fits, end, size)
            limits.append(limit)
            return AccessLimits(limits, indexes, can_divert=False)
        return AccessLimits(limits, indexes, can_divert=True)

    def of_element(self, path: Path, verb: str) -> list[Limit]:
        """Returns the limit of an index into an array of descriptors, if the path has one."""
        if not (element := self._descriptors.element_of(path)):
            return []
        index = self._code.value(path.steps[0].index)
        text = self._shader.place_format(element.descriptor.path, [0])
        return [index_limit(index, element.length, f"{verb} {text}")]

    def room_after(self, access: Access) -> tuple[list[Limit], UInt | None]:
        """For a pointer into an array, returns the bytes from there on, if there is a way to know.

        The limits are those of the indexes that lead to the array.
        """
        code, module, path = self._code, self._module, access.path
        is_in_array = bool(path.steps) and path.steps[-1].container.opcode in ARRAYS
        limits, indexes = self._of_steps(access, len(path.steps) - is_in_array, None)
        rooms = []
        if is_in_array and (length := self._length(access, indexes[:-1])) is not None:
            elements = saturating.subtract(length, index_word(indexes[-1]))
            room = saturating.multiply(elements, self._stride(path.steps[-1]))
            if (overflows := self._overflows(access, indexes, path.steps[-1])) is not None:
                room = overflows.select(saturating.LARGEST, room)
            rooms.append(room)
        if rooms and self._is_in_fixed_part(path) and self.can_measure(path):
            _, end, size = self._ranges.measure(access.instruction, path, indexes)
            rooms.append(saturating.subtract(size, end - self._size_of(path.pointee)))
        if path.storage == StorageClass.PhysicalStorageBuffer:
            if not path.pointee or not has_known_address(module, path.pointee):
                return limits, None
            address = code.components(address_of(code.value(path.pointer)), 2)
            rooms.append(self._emitter.helper(BufferSearch).room(address))
        return limits, reduce(saturating.least, rooms) if rooms else None

    def report_too_large(self, at: Instruction, condition: Bool) -> None:
        self._emitter.defer(Report(condition, gap_at(self._shader, BOUNDS, at, TOO_LARGE)))

    def _of_steps(
        self, access: Access, steps: int, reach: UInt | None
    ) -> tuple[list[Limit], list[Value]]:
        """Returns the limits of its first steps, and all its indexes with those made safe."""
        code, module, path, verb = self._code, self._module, access.path, access.mode.verb
        limits, indexes = [], [code.value(step.index) for step in path.steps]
        element = self._descriptors.element_of(path)
        if element:
            indexes[0] = element.safe_index
        for place, step in enumerate(path.steps[:steps]):
            if element and not place:
                continue
            # A cooperative matrix takes many elements of the array that it begins in.
            is_last_array = place == len(indexes) - 1 and step.container.opcode in ARRAYS
            count = reach if is_last_array else None
            if count is None and step.is_surely_inside(module):
                continue
            index, length = indexes[place], self._length(access, indexes[:place])
            if length is None:
                continue
            text = self._shader.place_format(path._replace(steps=path.steps[: place + 1]), [place])
            if count is not None:
                limit = span_limit(index, count, length, f"{verb} %_ elements from {text}")
            else:
                limit = index_limit(index, length, f"{verb} {text}")
                if self._may_hold_one_more(path, step):
                    fits, _, _ = self._ranges.measure(access.instruction, path, indexes)
                    is_next = index_word(index) == length
                    limit = limit._replace(holds=limit.holds | (is_next & fits))
            if (overflows := self._overflows(access, indexes, step)) is not None:
                limit = limit._replace(holds=limit.holds | overflows)
            limits.append(limit)
            # A word that is an index counts as signed, so it cannot stand for one of 64 bits.
            is_wide = self._lengths.may_be_large and module.declaration_of(step.index).width > 32
            safe = index if is_wide else index_word(index)
            indexes[place] = limit.holds.select(
                safe, code.null(safe.type) if is_wide else code.word(0)
            )
        return limits, indexes

    def _overflows(self, access: Access, indexes: list[Value], step: Step) -> Bool | None:
        """Returns whether a word is too small for the array's length, and makes that a gap."""
        is_open = step.container.opcode == Op.TypeRuntimeArray
        if not is_open or not self._lengths.may_be_large or not self._ranges.covers(access.path):
            return None
        query = partial(self._lengths.overflows, access.path, indexes[0], self._stride(step))
        overflows = self._queries.ask(access.instruction, access.path, query)
        self.report_too_large(access.instruction, overflows)
        return overflows

    def _stride(self, step: Step) -> int:
        array = step.container
        return Layouts.of(self._module).array_stride(array.result) or self._size_of(array.part_type)

    def can_measure(self, path: Path) -> bool:
        return not self.obstacle(path)

    def obstacle(self, path: Path) -> str:
        """Returns why the length of a path's storage buffer cannot be asked for, or else ""."""
        is_bound = self._ranges.covers(path)
        if is_bound and not self._non_uniform.can_measure_buffer(path.pointer):
            return NO_SIZE
        # A pointer that is passed or chosen may be into any binding.
        is_indirect = (
            path.storage == StorageClass.StorageBuffer
            and path.root.opcode not in (Op.Variable, Op.BufferPointerEXT)
            and any(step.container.opcode == Op.TypeRuntimeArray for step in path.steps)
        )
        if self._lengths.may_be_mapped and (is_bound or is_indirect):
            return "with descriptor heaps a binding may be an address that has no length"
        is_from_heap = path.root.opcode == Op.BufferPointerEXT
        if self._lengths.may_be_large and (is_indirect or is_from_heap):
            return "with 64-bit indexing gpusonde cannot tell whether their buffer is too large"
        return ""

    def _is_in_fixed_part(self, path: Path) -> bool:
        if not self._ranges.covers(path):
            return False
        steps = path.steps[1:] if _has_unsized_descriptors(path) else path.steps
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

    def _length(self, access: Access, before: list[Value]) -> UInt | None:
        """Returns the length of what the path indexes after `before`, if there is a way to know."""
        code, path = self._code, access.path
        container = path.steps[len(before)].container
        if container.opcode != Op.TypeRuntimeArray:
            return declared_length(code, container)
        if not before or path.storage not in DESCRIPTOR_CLASSES or not self.can_measure(path):
            return None
        # Vulkan forbids the question of a uniform buffer.
        if path.storage == StorageClass.Uniform and is_in_block(
            self._module, path, Decoration.Block
        ):
            return None
        block, member_index = path.steps[len(before) - 1]
        member = self._module.constant(member_index)
        if self._queries.is_single(path):
            return self._queries.of_single(path, path.variable, member)

        def query() -> UInt:
            if len(before) == 2 and path.root.opcode == Op.Variable:
                pointer_type = code.editor.pointer(path.storage, block.result)
                return self._non_uniform.element_length(
                    path.variable, pointer_type, index_word(before[0]), member, path.pointer
                )
            return code.uint(Op.ArrayLength, self.chain(path, before[:-1], block.result), member)

        return self._queries.ask(access.instruction, path, query)

    def _address_limit(self, access: Access, elements: UInt | None) -> Limit:
        code, path = self._code, access.path
        address = code.components(address_of(code.value(path.pointer)), 2)
        size = code.word(self._size_of(path.pointee))
        if elements is not None:
            size = saturating.multiply(size, elements)
        text = f"{access.mode.verb} %_ bytes at %_, which are in no live buffer"
        holds = self._emitter.helper(BufferSearch).holds(address, size)
        return Limit(holds, text, [WORD, ValueType(Scalar.POINTER)], [size, *address])
