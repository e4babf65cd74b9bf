"""Reports a device address, a cooperative matrix or a tensor that is not aligned as it must be.

A load, a store or a copy must have the alignment that it claims, and an atomic that of its size. A
matrix's pointer and stride must be multiples of 16 bytes, or of a row's or a column's size if that
is less. A tensor's pointer must be a multiple of 16 bytes.

A shader cannot learn the address of a binding or of a shared array, only an offset within it. The
driver aligns a shared array. A binding is aligned to the device's minStorageBufferOffsetAlignment.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd

from gpusonde.events.site_kinds import BOUNDS, MISALIGNED
from gpusonde.passes.base import PassReport
from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.checks.bounds.limits import Limit
from gpusonde.passes.device.addresses import address_of, has_known_address
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.locating import with_locator
from gpusonde.passes.device.matrix_lines import has_lines, line_bytes
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.device.words import WORD, declared_length, index_word, to_words
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.analysis.alignment import (
    claimed_alignment,
    distances,
    required_alignment,
    scalar_alignment,
)
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, Path
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES, tensor_access
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Word

_MOST_BYTES = 16  # no matrix needs more
_POINTER = ValueType(Scalar.POINTER)
_OVERSTATED = "claims of alignment that the compiler may have overstated"
_DECODED = "the alignment of tensors that a function decodes"
_BINDING_OFFSET = "the alignment of the binding that holds a matrix"
_UNKNOWN_BINDING = "a matrix is misaligned within its binding, whose own offset may make up for it"


class AlignmentTests:
    def __init__(
        self,
        shader: Shader,
        inspection: Inspection,
        emitter: Emitter,
        report: PassReport,
        guards: Guards,
    ) -> None:
        self._guards = guards
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._code = emitter.code
        self._report = report
        self._layouts = Layouts.of(shader.module)
        self._binding_alignment = next(
            (n for n in (16, 8, 4, 2) if f"bindings aligned to {n}" in inspection.features), 1
        )

    def test(self, access: Access, is_inside: Sequence[Bool]) -> list[Bool]:
        """Adds the reports, and returns what must hold for the access to be carried out.

        Only an access's first fault is reported, so none is unless `is_inside` holds.
        """
        limits = self._limits(access)
        if not limits:
            return []
        earlier, reports = list(is_inside), []
        binding = self._shader.pointers.binding(access.path.pointer)
        for limit in limits:
            text, types = MISALIGNED + limit.format, tuple(limit.types)
            site = replace(
                self._shader.site(BOUNDS, access.instruction, text, types), binding=binding
            )
            site, words = with_locator(
                self._code, site, limit.words, access.instruction, access.path.pointer
            )
            reports.append(Report(self._code.all([*earlier, ~limit.holds]), site, words))
            earlier.append(limit.holds)
        self._emitter.defer(*reports)
        if self._is_plain_address(access):
            return self._carry_out_if_possible(access)
        return [each.holds for each in limits]

    def _is_plain_address(self, access: Access) -> bool:
        is_address = access.path.storage == StorageClass.PhysicalStorageBuffer
        return is_address and access.instruction.opcode in (Op.Load, Op.Store)

    def _carry_out_if_possible(self, access: Access) -> list[Bool]:
        """A false claim often does no harm alone, so to skip the access would change the result.

        With the claim lowered to what its scalars need, it is valid on every device.
        """
        needed = scalar_alignment(self._module, access.path.pointee)
        if needed < claimed_alignment(access):
            self._guards.lower_claim(access.instruction, needed)
        return [_is_multiple(self._address(access.path)[0], needed)]

    def _limits(self, access: Access) -> list[Limit]:
        instruction, path = access.instruction, access.path
        is_tensor = instruction.opcode in TENSOR_ACCESSES
        if is_tensor and tensor_access(instruction).decoders:
            # The driver reads no memory itself, and gives the function no true address.
            self._note_blind_spot(_DECODED)
            return []
        if not path.pointee or BlockPointers.of(self._module).may_lead_to(path):
            return []
        if is_tensor:
            return self._of_start(access, "tensor", self._code.word(_MOST_BYTES))
        if instruction.opcode in MATRIX_ACCESSES:
            return self._of_matrix(access) if has_lines(self._module, access) else []
        if path.storage == StorageClass.PhysicalStorageBuffer:
            return self._of_address(access)
        return []

    def _of_address(self, access: Access) -> list[Limit]:
        path, claim = access.path, claimed_alignment(access)
        required = required_alignment(self._module, access)
        if required < claim:
            self._note_blind_spot(_OVERSTATED)
        if required == 1 or not has_known_address(self._module, path.pointee):
            return []
        address, size = self._address(path), self._layouts.size(path.pointee)
        reason = "the shader claims" if required == claim else "they need"
        text = f"{access.mode.verb} {size} bytes at %_, but {reason} an alignment of {required}"
        return [Limit(_is_multiple(address[0], required), text, [_POINTER], address)]

    def _of_matrix(self, access: Access) -> list[Limit]:
        code, stride = self._code, access.instruction.stride
        # The lowest bit that is set. A matrix's size may be a specialisation constant.
        bits = line_bytes(code, access) | _MOST_BYTES
        alignment = bits & (0 - bits)
        limits, element = [], self._layouts.size(access.path.pointee)
        known = self._module.known_constant(stride)
        if (element if known is None else element * known) % _MOST_BYTES:
            stride_bytes = index_word(code.value(stride)) * element
            text = (
                f"{access.mode.verb} a matrix with a stride of %_ bytes, "
                "but it needs an alignment of %_"
            )
            holds = _is_multiple(stride_bytes, alignment)
            limits.append(Limit(holds, text, [WORD, WORD], [stride_bytes, alignment]))
        return limits + self._of_start(access, "matrix", alignment)

    def _of_start(self, access: Access, noun: str, alignment: UInt) -> list[Limit]:
        """Returns the limit of the pointer to the first element, unless it surely holds."""
        path, start = access.path, f"{access.mode.verb} a {noun}"
        need = "but it needs an alignment of %_"
        if path.storage == StorageClass.PhysicalStorageBuffer:
            if not has_known_address(self._module, path.pointee):
                return []
            address = self._address(path)
            holds, text = _is_multiple(address[0], alignment), f"{start} at %_, {need}"
            return [Limit(holds, text, [_POINTER, WORD], [*address, alignment])]
        is_shared = path.storage == StorageClass.Workgroup
        known = _MOST_BYTES if is_shared else self._binding_alignment
        if known < _MOST_BYTES:
            self._note_blind_spot(_BINDING_OFFSET)
        offset = self._offset(path)
        if offset is None:
            return []
        holds = _is_multiple(offset, alignment)
        if known < _MOST_BYTES:
            may_hold = holds | _is_multiple(offset, known)
            gap = gap_at(self._shader, BOUNDS, access.instruction, _UNKNOWN_BINDING)
            self._emitter.defer(Report(may_hold & ~holds, gap))
            holds = may_hold
        text = f"{start} from {self._shader.place_format(path)} at byte %_, {need}"
        return [Limit(holds, text, [WORD, WORD], [offset, alignment])]

    def _offset(self, path: Path) -> UInt | None:
        """Returns the bytes from the start of the binding or of the shared array.

        It is None if that is surely aligned, or if the pointer was made in an unknown way.
        """
        if not path.steps or path.steps[-1].container.opcode not in ARRAYS:
            return None
        if not self._layouts.array_stride(path.steps[-1].container.result):
            return self._offset_without_layout(path)
        code, moves = self._code, distances(self._module, path)
        if gcd(*moves) % _MOST_BYTES == 0:
            return None
        offset = code.word(0)
        for step, distance in zip(path.steps, moves, strict=True):
            if self._module.known_constant(step.index) is None:
                # An index may have 64 bits, of which only the lowest decide the alignment.
                offset += to_words(code.value(step.index))[0] * distance
            else:
                offset += distance % (1 << WORD_BITS)
        return offset

    def _offset_without_layout(self, path: Path) -> UInt | None:
        """Where the members of a shared struct lie is the driver's choice, so it skips those."""
        code, size = self._code, self._layouts.size(path.pointee)
        if size % _MOST_BYTES == 0:
            return None
        offset, stride = code.word(0), code.word(size)
        for container, index in reversed(path.steps):
            if container.opcode != Op.TypeArray:
                break
            offset += index_word(code.value(index)) * stride
            stride *= declared_length(code, container)
        return offset

    def _address(self, path: Path) -> list[UInt]:
        return self._code.components(address_of(self._code.value(path.pointer)), 2)

    def _note_blind_spot(self, subject: str) -> None:
        if (BOUNDS, subject) not in self._report.out_of_scope:
            self._report.out_of_scope.append((BOUNDS, subject))


def _is_multiple(number: UInt, power_of_two: Word) -> Bool:
    return number & (power_of_two - 1) == 0
