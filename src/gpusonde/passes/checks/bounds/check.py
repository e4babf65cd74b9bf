"""Reports each access that is out of bounds, and keeps it from being carried out."""

from collections import defaultdict

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.base import PassReport
from gpusonde.passes.bindings import Bindings
from gpusonde.passes.checks.bounds.images import ImageBounds, is_descriptor_argument
from gpusonde.passes.checks.bounds.index_limits import (
    IndexLimits,
    has_unsized_descriptors,
    is_in_array_of_buffers,
)
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.checks.bounds.reports import BoundsReports
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.addresses import has_known_address
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.guards import Guards
from gpusonde.passes.device.texels import TEXEL_ACCESSES, accessed_texel
from gpusonde.spirv.analysis.accesses import (
    MATRIX_ACCESSES,
    Access,
    Path,
    is_surely_inside,
)
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import TAKES_POINTER, Glsl, Op, StorageClass

_OF_VECTORS = (Op.VectorExtractDynamic, Op.VectorInsertDynamic)
# These make another pointer, or an integer, and the access comes later.
_DERIVING = (Op.Bitcast, Op.ConvertPtrToU, Op.PtrAccessChain, Op.Phi, Op.Select, Op.FunctionCall)
_ADDRESS = StorageClass.PhysicalStorageBuffer
_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer, _ADDRESS)
# The word by which a module names its generator. Naga does not shift it to the high half.
_NAGA = 28


class BoundsPass(CheckPass):
    name = "bounds"
    kind = BOUNDS

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        module = self.shader.module
        self._emitter = emitter
        self._non_uniform = NonUniformDescriptors(emitter.editor, self.inspection)
        self._limits = IndexLimits(self.shader, emitter, self._non_uniform)
        self._guards = Guards(self.shader, emitter.editor)
        self._reports = BoundsReports(self.shader, emitter)
        self._images = ImageBounds(
            self.shader,
            self.inspection,
            emitter.editor,
            self._limits,
            self._guards,
            self._reports,
            self._non_uniform,
        )
        self._bindings = Bindings(module)
        self._unmeasured: list[Instruction] = []
        accesses: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in self.shader.accesses.all:
            accesses[access.instruction].append(access)
        others = [each for opcode in (*TEXEL_ACCESSES, *_OF_VECTORS) for each in module.all(opcode)]
        report.tested[BOUNDS] = 0
        for each in sorted([*accesses, *others], key=lambda each: each.index):
            if each.opcode in TEXEL_ACCESSES:
                is_tested = self._images.test_texel(each)
            elif each.opcode in _OF_VECTORS:
                is_tested = self._test_component(each)
            else:
                is_tested = self._test_pointers(each, accesses[each])
            report.tested[BOUNDS] += is_tested
        for instruction, path in self.shader.accesses.escapes:
            if is_descriptor_argument(instruction, path):
                report.tested[BOUNDS] += self._images.test_argument(instruction, path)
        self._non_uniform.rewrite_own_queries()
        self._report_gaps(report)
        reason = "this driver cannot give the size of a descriptor that is NonUniform"
        unmeasured = [*self._unmeasured, *self._images.unmeasured]
        report.miss(self.shader, BOUNDS, unmeasured, "access", reason)

    def _test_pointers(self, instruction: Instruction, accesses: list[Access]) -> bool:
        code, path = Code(self._emitter.editor), accesses[0].path
        if path.root.opcode == Op.ImageTexelPointer:
            return self._images.test_atomic(accesses[0])
        if instruction.opcode == Op.Load and path.storage == StorageClass.UniformConstant:
            return self._images.test_descriptor_load(accesses[0])
        conditions = []
        for access in accesses:
            if not self._limits.can_measure(access.path):
                self._unmeasured.append(instruction)
            limits, indexes, can_divert = self._limits.of(code, access)
            if self._is_harmless_if_unused(access):
                self._reports.add_where_needed(code, instruction, limits, access.path.pointer)
            else:
                self._reports.add(code, instruction, limits, access.path.pointer)
            conditions += [limit.holds for limit in limits]
        if not conditions:
            return False
        is_bound_matrix = instruction.opcode in MATRIX_ACCESSES and self._bindings.behind(
            path.pointer
        )
        if is_bound_matrix and self.inspection.has_robust_buffers:
            # The driver keeps the elements that are within the buffer.
            self._emitter.editor.insert_before(instruction, code.words)
        elif instruction.opcode == Op.Load and path.pointee and can_divert:
            self._guard_load(code, instruction, path, code.all(conditions), indexes)
        else:
            self._guards.skip_unless(instruction, code, code.all(conditions))
        return True

    def _is_harmless_if_unused(self, access: Access) -> bool:
        """Robust access defines a load past a buffer, but not a buffer past an array of them."""
        path = access.path
        return (
            self.inspection.is_every_buffer_robust
            and access.instruction.opcode == Op.Load
            and path.storage in (StorageClass.Uniform, StorageClass.StorageBuffer)
            and path.root.opcode == Op.Variable
            and not is_in_array_of_buffers(path)
        )

    def _guard_load(
        self, code: Code, load: Instruction, path: Path, holds: int, indexes: list[int]
    ) -> None:
        # A branch alone is not enough: lavapipe may load in one that no invocation takes.
        if path.storage == _ADDRESS:
            safe = self._limits.diverted(code, path, holds)
        else:
            safe = self._limits.chain(code, path, indexes, path.pointee)
        self._guards.load_or_zero(load, code, holds, safe)

    def _test_component(self, instruction: Instruction) -> bool:
        module, code = self.shader.module, Code(self._emitter.editor)
        type_id, result, vector, *_, index = instruction.operands
        declaration = module.types[module.type_of(vector)]
        if declaration.opcode != Op.TypeVector:
            return False
        is_read = instruction.opcode == Op.VectorExtractDynamic
        text = f"{'read' if is_read else 'wrote'} component %_ of a vector"
        limit = self._limits.limit(code, index, code.editor.u32(declaration.operands[2]), text)
        self._reports.add(code, instruction, [limit], vector)
        safe = code.value(
            Op.Select,
            module.type_of(index),
            limit.holds,
            index,
            code.editor.null(module.type_of(index)),
        )
        value = code.value(instruction.opcode, type_id, *instruction.operands[2:-1], safe)
        if is_read:
            code.do(Op.Select, type_id, result, limit.holds, value, code.editor.null(type_id))
        else:
            holds = code.splat(limit.holds, code.editor.bool, declaration.operands[2])
            code.do(Op.Select, type_id, result, holds, value, vector)
        code.editor.replace(instruction, code.words)
        return True

    def _report_gaps(self, report: PassReport) -> None:
        module, accesses = self.shader.module, self.shader.accesses
        unsized, clamped, unknown, small = [], [], [], []
        for access in accesses.all:
            path, instruction = access.path, access.instruction
            is_image_atomic = path.root.opcode == Op.ImageTexelPointer
            image = accesses.path(path.root.operands[2]) if is_image_atomic else path
            if has_unsized_descriptors(image):
                unsized.append(instruction)
            if any(self._is_clamp(step.index) for step in path.steps):
                clamped.append(instruction)
            is_matrix = instruction.opcode in MATRIX_ACCESSES
            if not path.pointee or (is_matrix and not self._limits.extents.has_lines(access)):
                unknown.append(instruction)
            elif path.storage == _ADDRESS and not has_known_address(module, path.pointee):
                small.append(instruction)
        for instruction, path in accesses.escapes:
            if is_descriptor_argument(instruction, path):
                if has_unsized_descriptors(path):
                    unsized.append(instruction)
                continue
            is_address = path.storage == _ADDRESS
            # An address that is only passed on is checked where it is used.
            if is_address and instruction.opcode not in TAKES_POINTER - set(_DERIVING):
                continue
            has_open_index = not all(is_surely_inside(module, step) for step in path.steps)
            moves = instruction.opcode not in _DERIVING and path.storage in _BUFFERS
            if has_open_index or moves or instruction.opcode == Op.PtrAccessChain:
                unknown.append(instruction)
        for opcode in TEXEL_ACCESSES:
            texels = ((each, accessed_texel(module, each)) for each in module.all(opcode))
            clamped += [each for each, texel in texels if self._is_clamp(texel.coordinate)]
        for missed, noun, reason in (
            (unsized, "descriptor index", "their array has no length in the shader"),
            (clamped, "index", "naga has clamped them, so a wrong one takes the last element"),
            (
                small,
                "address",
                "an address of 8- or 16-bit values needs a shader with 64-bit integers",
            ),
            (unknown, "access", "gpusonde cannot tell which memory they reach"),
        ):
            report.miss(self.shader, BOUNDS, missed, noun, reason)

    def _is_clamp(self, index: int) -> bool:
        module = self.shader.module
        definition = module.values[index]
        is_minimum = definition.opcode == Op.ExtInst and definition.operands[3] == Glsl.UMin
        return is_minimum and module.words[2] == _NAGA
