"""Reports each access that is out of bounds, and keeps it from being carried out."""

from collections import defaultdict

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.checks.bounds.alignment import AlignmentTests
from gpusonde.passes.checks.bounds.clamp_tests import ClampTests
from gpusonde.passes.checks.bounds.clamps import COMPONENT_ACCESSES, Clamps
from gpusonde.passes.checks.bounds.decoded_blocks import DecodedBlocks
from gpusonde.passes.checks.bounds.descriptor_reports import DescriptorReports
from gpusonde.passes.checks.bounds.descriptors import Descriptors, Used
from gpusonde.passes.checks.bounds.earlier import EarlierTests
from gpusonde.passes.checks.bounds.gaps import BLIND_SPOTS, DOUBTFUL_CLAMPS, UNKNOWN_MEMORY, gaps_of
from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.checks.bounds.handles import HandleGuards, handle_uses
from gpusonde.passes.checks.bounds.images import ImageBounds
from gpusonde.passes.checks.bounds.index_limits import IndexLimits
from gpusonde.passes.checks.bounds.length_queries import LengthQueries
from gpusonde.passes.checks.bounds.limits import Limit, index_limit
from gpusonde.passes.checks.bounds.non_uniform import NO_SIZE, NonUniformDescriptors
from gpusonde.passes.checks.bounds.reports import BoundsReports
from gpusonde.passes.checks.bounds.tensors import TensorBounds
from gpusonde.passes.checks.bounds.uniform_ranges import uniform_limit
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.saturating import LARGEST
from gpusonde.passes.device.tensor_addressing import UNKNOWN_LAYOUT, can_address, copies_of
from gpusonde.passes.device.tensor_states import TensorLayout, rank_of
from gpusonde.passes.device.texels import TEXEL_ACCESSES
from gpusonde.passes.inspection import Driver
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.descriptor_slots import DESCRIPTOR_CLASSES, DescriptorSlots
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES, TensorAccess, tensor_access
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value


class BoundsPass(CheckPass):
    kind = BOUNDS
    blind_spots = BLIND_SPOTS

    def add_tests(self) -> int:
        shader, emitter = self.shader, self.emitter
        non_uniform = NonUniformDescriptors(self.code, self.inspection)
        descriptors = self._descriptors = Descriptors(shader, emitter, non_uniform)
        self._slots = DescriptorSlots.of(self.module).by_variable
        self._earlier_loads = EarlierTests(self.module)
        handles = handle_uses(self.module)
        guards = self._guards = Guards(self.code, handles, self.inspection.driver)
        self._blocks = DecodedBlocks(shader, emitter)
        self._tensors = TensorBounds(emitter)
        queries = LengthQueries(emitter, descriptors, guards)
        self._limits = IndexLimits(
            shader, self.inspection, emitter, non_uniform, self._blocks, descriptors, queries
        )
        self._alignment = AlignmentTests(shader, self.inspection, emitter, self.report, guards)
        self._reports = BoundsReports(shader, emitter)
        reports = DescriptorReports(shader, self.inspection, emitter, descriptors)
        self._descriptor_reports = reports
        self._images = ImageBounds(
            shader, self.inspection, emitter, descriptors, reports, guards, non_uniform
        )
        self._handles = HandleGuards(self.code, descriptors, reports, guards, non_uniform)
        self._unmeasured: defaultdict[str, list[Instruction]] = defaultdict(list)  # by the reason
        accesses: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in shader.accesses.all:
            # Most accesses are to a whole local variable, which has no bounds to leave.
            if access.path.steps or access.path.storage != StorageClass.Function:
                accesses[access.instruction].append(access)
        others = self.module.all(
            *COMPONENT_ACCESSES, *TENSOR_ACCESSES, Op.ArrayLength, Op.FunctionCall
        )
        clamps = Clamps(self.module, self.inspection.features)
        if clamps.has_doubt:
            self.report.out_of_scope.append((self.kind, DOUBTFUL_CLAMPS))
        clamp_tests = ClampTests(shader, emitter, clamps)
        tested = 0
        for each in sorted({*accesses, *handles, *others}, key=lambda each: each.index):
            with self.code.before(each):
                clamp_tests.test(each, accesses.get(each, ()))
                if each.opcode in TEXEL_ACCESSES:
                    tested += self._images.test_texel(each)
                elif each.opcode in COMPONENT_ACCESSES:
                    tested += self._test_component(each)
                elif each.opcode in TENSOR_ACCESSES:
                    tested += self._test_tensor(tensor_access(each))
                elif each.opcode == Op.ArrayLength:
                    tested += self._test_length(each)
                elif each.opcode == Op.FunctionCall:
                    tested += self._test_arguments(each)
                elif each in handles:
                    tested += self._handles.test(each, handles[each])
                else:
                    tested += self._test_pointers(each, accesses[each])
        for missed, noun, reason in gaps_of(shader):
            self.miss(missed, noun, reason)
        self._unmeasured[NO_SIZE] += self._images.unmeasured
        for reason, missed in self._unmeasured.items():
            self.miss(missed, "access", reason)
        return tested

    def _test_element(self, at: Instruction, path: Path, verb: str) -> bool:
        """Tests an index into an array of descriptors. One past its end counts as a bad one."""
        limits = self._limits.of_element(path, verb)
        self._reports.add(at, limits, path.pointer)
        return bool(limits)

    def _use_buffer(self, at: Instruction, path: Path, verb: str) -> Used:
        self._test_element(at, path, verb)
        used = self._descriptors.used_by(path.pointer)
        self._descriptor_reports.add(at, used, verb)
        return used

    def _test_arguments(self, call: Instruction) -> bool:
        pointers = self.shader.pointers
        paths = [
            pointers.path(each)
            for each in call.inputs[1:]
            if pointers.storage(each) in DESCRIPTOR_CLASSES
        ]
        tested = [self._test_element(call, path, Mode.READ.verb) for path in paths]
        self._descriptors.pass_arguments(call)
        return any(tested)

    def _test_length(self, query: Instruction) -> bool:
        path = self.shader.pointers.path(query.inputs[0])
        usable = self._use_buffer(query, path, "queried").usable()
        self._guards.skip_unless(query, usable)
        return bool(usable)

    def _test_pointers(self, instruction: Instruction, accesses: list[Access]) -> bool:
        path = accesses[0].path
        if path.root.opcode == Op.ImageTexelPointer:
            image = self.shader.pointers.path(path.root.image)
            self._test_element(instruction, image, accesses[0].mode.verb)
            return self._images.test_atomic(accesses[0])
        if instruction.opcode == Op.Load and path.storage == StorageClass.UniformConstant:
            return self._test_element(instruction, path, Mode.READ.verb)
        if instruction.opcode == Op.Load and self._repeat_earlier_load(accesses[0]):
            return True
        usable, conditions, aligned = [], [], []
        for access in accesses:
            if obstacle := self._limits.obstacle(access.path):
                self._unmeasured[obstacle].append(instruction)
            used = self._use_buffer(instruction, access.path, access.mode.verb)
            limits, indexes, can_divert = self._limits.of(access)
            reported = self._descriptor_reports.excused(instruction, used, limits)
            if uniform := self._uniform_limit(access, used, limits):
                limits, reported = [*limits, uniform], [*reported, uniform]
            aligned += self._alignment.test(access, [*used.usable(), *(e.holds for e in limits)])
            if self._is_harmless_if_unused(access):
                name = self.shader.place_format(access.path)
                note = f"{name} was read out of bounds under robust access"
                self._reports.add_where_needed(instruction, reported, access.path.pointer, note)
            else:
                self._reports.add(instruction, reported, access.path.pointer)
            usable += used.usable()
            conditions += [limit.holds for limit in limits]
        if not conditions and not usable and not aligned:
            return False
        if instruction.opcode in MATRIX_ACCESSES and self._is_robust(path.pointer):
            self._guards.skip_unless(instruction, [*usable, *aligned])
        elif instruction.opcode == Op.Load and path.pointee and can_divert:
            self._guard_load(accesses[0], usable, [*conditions, *aligned], indexes)
        else:
            self._guards.skip_unless(instruction, [*usable, *conditions, *aligned])
        return True

    def _repeat_earlier_load(self, access: Access) -> bool:
        """A driver would read a uniform once, but cannot tell that two guarded loads are alike."""
        load, _, path = access
        slot = self._slots.get(path.variable)
        is_fixed = all(step.is_surely_inside(self.module) for step in path.steps)
        # Under robust access each load is judged by the uses of its own value.
        if not (slot and slot.uniform_bytes and is_fixed) or self._is_harmless_if_unused(access):
            return False
        place = path.variable, *(step.index for step in path.steps)
        if earlier := self._earlier_loads.find_or_add(place, load):
            with self.code.instead_of(load):
                self.code.do(Op.CopyObject, load.result_type, load.result, earlier.result)
        return earlier is not None

    def _guard_load(
        self, access: Access, usable: list[Bool], conditions: list[Bool], indexes: list[Value]
    ) -> None:
        """A branch alone is not enough: lavapipe may load in one that no invocation takes."""
        load, _, path = access
        holds = self.code.all([*usable, *conditions])
        if path.storage == StorageClass.PhysicalStorageBuffer:
            safe = self._limits.diverted(path, holds)
        else:
            safe = self._limits.chain(path, indexes, path.pointee)
        slot = self._slots.get(path.variable)
        if slot and slot.uniform_bytes and self.inspection.driver is Driver.LAVAPIPE:
            self._guards.jump_over_unless(load, holds, safe, self._descriptors.table.exists())
        elif usable:
            # No place is safe to read in a bad descriptor.
            self._guards.skip_unless(load, [holds], {load.pointer: safe})
        else:
            self._guards.load_or_zero(load, holds, safe)

    def _uniform_limit(self, access: Access, used: Used, of_indexes: list[Limit]) -> Limit | None:
        if not used.descriptors or not (bound := used.descriptors[0].range):
            return None
        limit, is_doubtful = uniform_limit(self.shader, self.code, access.path, bound)
        self._descriptor_reports.add_doubt(access.instruction, used.descriptors[0], is_doubtful)
        # An index that is out of bounds has a report of its own.
        excuses = [~each.holds for each in of_indexes]
        if used.descriptors[0].path.steps:
            excuses += used.excuses()
        return limit._replace(holds=self.code.any([limit.holds, *excuses]))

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
        used = self._use_buffer(instruction, path, access.mode.verb)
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
        reported = self._descriptor_reports.excused(instruction, used, limits)
        self._reports.add(instruction, reported, path.pointer)
        conditions = [] if self._is_robust(path.pointer) else conditions
        conditions += self._alignment.test(access, [*used.usable(), *(e.holds for e in limits)])
        self._guards.skip_unless(instruction, [*used.usable(), *conditions])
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
