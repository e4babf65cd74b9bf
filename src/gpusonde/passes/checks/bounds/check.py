"""Reports each access that is out of bounds, and keeps it from being carried out."""

from collections import defaultdict

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.checks.bounds.alignment import AlignmentTests
from gpusonde.passes.checks.bounds.decoded_blocks import DecodedBlocks
from gpusonde.passes.checks.bounds.gaps import (
    BLIND_SPOTS,
    COMPONENT_ACCESSES,
    UNKNOWN_MEMORY,
    gaps_of,
)
from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.checks.bounds.images import ImageBounds, is_descriptor_argument
from gpusonde.passes.checks.bounds.index_limits import IndexLimits
from gpusonde.passes.checks.bounds.limits import Limit, index_limit
from gpusonde.passes.checks.bounds.non_uniform import NO_SIZE, NonUniformDescriptors
from gpusonde.passes.checks.bounds.reports import BoundsReports
from gpusonde.passes.checks.bounds.tensors import TensorBounds
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.saturating import LARGEST
from gpusonde.passes.device.tensor_addressing import UNKNOWN_LAYOUT, can_address, copies_of
from gpusonde.passes.device.tensor_states import TensorLayout, rank_of
from gpusonde.passes.device.texels import TEXEL_ACCESSES
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES, TensorAccess, tensor_access
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt


class BoundsPass(CheckPass):
    kind = BOUNDS
    blind_spots = BLIND_SPOTS

    def add_tests(self) -> int:
        shader, emitter = self.shader, self.emitter
        non_uniform = NonUniformDescriptors(self.code, self.inspection)
        self._blocks = DecodedBlocks(shader, emitter)
        self._tensors = TensorBounds(emitter)
        self._limits = IndexLimits(shader, self.inspection, emitter, non_uniform, self._blocks)
        self._alignment = AlignmentTests(shader, self.inspection, emitter, self.report)
        self._guards = Guards(self.code)
        self._reports = BoundsReports(shader, emitter)
        self._images = ImageBounds(shader, self.inspection, emitter, self._limits, non_uniform)
        self._unmeasured: defaultdict[str, list[Instruction]] = defaultdict(list)  # by the reason
        accesses: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in shader.accesses.all:
            # Most accesses are to a whole local variable, which has no bounds to leave.
            if access.path.steps or access.path.storage != StorageClass.Function:
                accesses[access.instruction].append(access)
        others, tested = self.module.all(*TEXEL_ACCESSES, *COMPONENT_ACCESSES, *TENSOR_ACCESSES), 0
        for each in sorted([*accesses, *others], key=lambda each: each.index):
            with self.code.before(each):
                if each.opcode in TEXEL_ACCESSES:
                    tested += self._images.test_texel(each)
                elif each.opcode in COMPONENT_ACCESSES:
                    tested += self._test_component(each)
                elif each.opcode in TENSOR_ACCESSES:
                    tested += self._test_tensor(tensor_access(each))
                else:
                    tested += self._test_pointers(each, accesses[each])
        for instruction, path in shader.accesses.escapes:
            if is_descriptor_argument(instruction, path):
                with self.code.before(instruction):
                    tested += self._images.test_argument(instruction, path)
        non_uniform.rewrite_own_queries()
        for missed, noun, reason in gaps_of(shader):
            self.miss(missed, noun, reason)
        self._unmeasured[NO_SIZE] += self._images.unmeasured
        for reason, missed in self._unmeasured.items():
            self.miss(missed, "access", reason)
        return tested

    def _test_pointers(self, instruction: Instruction, accesses: list[Access]) -> bool:
        path = accesses[0].path
        if path.root.opcode == Op.ImageTexelPointer:
            return self._images.test_atomic(accesses[0])
        if instruction.opcode == Op.Load and path.storage == StorageClass.UniformConstant:
            return self._images.test_descriptor_load(accesses[0])
        conditions, aligned = [], []
        for access in accesses:
            if obstacle := self._limits.obstacle(access.path):
                self._unmeasured[obstacle].append(instruction)
            limits, indexes, can_divert = self._limits.of(access)
            aligned += self._alignment.test(access, limits)
            if not limits:
                continue
            if self._is_harmless_if_unused(access):
                self._reports.add_where_needed(instruction, limits, access.path.pointer)
            else:
                self._reports.add(instruction, limits, access.path.pointer)
            conditions += [limit.holds for limit in limits]
        if not conditions and not aligned:
            return False
        if instruction.opcode in MATRIX_ACCESSES and self._is_robust(path.pointer):
            if not aligned:
                return True
            conditions = []
        holds = self.code.all(conditions + aligned)
        if instruction.opcode == Op.Load and path.pointee and can_divert:
            # A branch alone is not enough: lavapipe may load in one that no invocation takes.
            if path.storage == StorageClass.PhysicalStorageBuffer:
                safe = self._limits.diverted(path, holds)
            else:
                safe = self._limits.chain(path, indexes, path.pointee)
            self._guards.load_or_zero(instruction, holds, safe)
        else:
            self._guards.skip_unless(instruction, holds)
        return True

    def _is_robust(self, pointer: int) -> bool:
        """Then the driver keeps the elements of a matrix that are within the buffer."""
        return self.inspection.has_robust_buffers and bool(self.shader.pointers.binding(pointer))

    def _test_tensor(self, tensor: TensorAccess) -> bool:
        instruction, path = tensor.instruction, self.shader.pointers.path(tensor.pointer)
        reads_block = BlockPointers.of(self.module).reads_block
        if tensor.decoders and not any(map(reads_block, tensor.decoders)):
            # Its layout only numbers the elements. What the functions read is tested there.
            return False
        access = Access(instruction, Mode.WRITE if tensor.is_store else Mode.READ, path)
        limits, room = self._limits.room_after(access)
        is_known, conditions = can_address(self.module, tensor), [e.holds for e in limits]
        if room is None or not is_known:
            reason = self._limits.obstacle(path) or (UNKNOWN_MEMORY if is_known else UNKNOWN_LAYOUT)
            self._unmeasured[reason].append(instruction)
            if tensor.decoders:
                self._blocks.note_load(self.code.word(LARGEST), ())
        else:
            own, is_safe = self._tensor_limits(tensor, room, self.shader.place_format(path))
            limits += own
            conditions += [] if tensor.decoders else [is_safe]
        self._reports.add(instruction, limits, path.pointer)
        conditions = [] if self._is_robust(path.pointer) else conditions
        conditions += self._alignment.test(access, limits)
        if conditions:
            self._guards.skip_unless(instruction, self.code.all(conditions))
        return bool(limits)

    def _tensor_limits(
        self, tensor: TensorAccess, room: UInt, place: str
    ) -> tuple[list[Limit], Bool]:
        if tensor.decoders:
            rank = rank_of(self.module, self.module.declaration_of(tensor.layout))
            layout = TensorLayout.of(copies_of(self.emitter, tensor)[0], rank)
            self._blocks.note_load(room, layout.strides)
            self._limits.report_too_large(tensor.instruction, room == LARGEST)
            # The decode function's own accesses are held against the memory.
            found = self._tensors.limits(tensor, self.code.word(LARGEST), place)
            return [found.of_coordinates], found.is_safe
        found = self._tensors.limits(tensor, room, place)
        self._limits.report_too_large(tensor.instruction, found.is_too_far)
        return [found.of_memory, found.of_coordinates], found.is_safe

    def _is_harmless_if_unused(self, access: Access) -> bool:
        """Robust access defines a load past a buffer, but not a buffer past an array of them."""
        path = access.path
        return (
            self.inspection.is_every_buffer_robust
            and access.instruction.opcode == Op.Load
            and path.storage in (StorageClass.Uniform, StorageClass.StorageBuffer)
            and path.root.opcode == Op.Variable
            and (not path.steps or path.steps[0].container.opcode == Op.TypeStruct)
        )

    def _test_component(self, access: Instruction) -> bool:
        code, type_id = self.code, access.result_type
        vector, *component, index = map(code.value, access.inputs)
        kind = self.module.types[vector.type]
        if kind.opcode != Op.TypeVector:
            return False
        text = f"{'wrote' if component else 'read'} component %_ of a vector"
        limit = index_limit(index, code.word(kind.part_count), text)
        self._reports.add(access, [limit], vector.id)
        with code.instead_of(access):
            safe = limit.holds.select(index, code.null(index.type))
            value = code.op(access.opcode, type_id, vector, *component, safe)
            if component:
                holds = code.vector([limit.holds] * kind.part_count)
                code.do(Op.Select, type_id, access.result, holds, value, vector)
            else:
                code.do(Op.Select, type_id, access.result, limit.holds, value, code.null(type_id))
        return True
