"""Finds each instruction that moves values to or from a target, and records those values."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from gpusonde.events.site_kinds import DIGEST
from gpusonde.passes.base import Pass
from gpusonde.passes.device.buffer_lengths import BufferLengths, is_in_bound_buffer
from gpusonde.passes.device.emitter import Report, Start
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.device.texels import accessed_texel, pointed_texel
from gpusonde.passes.digest.elements import Run, declared_run, run_of_words, runs_of
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.matrices import Matrices
from gpusonde.passes.digest.outputs import FragmentOutputs
from gpusonde.passes.digest.places import Places
from gpusonde.passes.digest.recorder import Place, Recorder
from gpusonde.spirv.analysis.accesses import BUFFERS, MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.layouts import Layout
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES, TensorAccess, tensor_accesses
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import (
    OPCODES,
    Dim,
    ExecutionModel,
    ImageFormat,
    Op,
    StorageClass,
    opcode_name,
)
from gpusonde.spirv.ir.values import Bool, Value

_TARGETS = (*BUFFERS, StorageClass.Image, StorageClass.PushConstant)
_EXCHANGES = (Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak)
# The words of what each adds, low first.
_STEPS = {Op.AtomicIIncrement: (1, 0), Op.AtomicIDecrement: (0xFFFFFFFF, 0xFFFFFFFF)}
# By the names of instructions that take a pointer and are no plain access.
_MAY_WRITE = re.compile("Store|CopyMemory|Accumulate|ExtInst")
_MAY_READ = re.compile("Load|CopyMemory|VectorMatrixMul")
_CHANNELS = {
    number: len(re.findall("[RGBA]", name.upper().replace("SNORM", "")))
    for name, number in vars(ImageFormat).items()
    if name.startswith("R")
}
_UNKNOWN = "gpusonde cannot tell which memory they reach"
_TOO_LARGE = "a value is dumped from a buffer of 4 GiB or more, where its offset may wrap"


class DigestPass(Pass):
    def rewrite(self) -> None:
        shader, emitter, with_loads = self.shader, self.emitter, self.inspection.dumps_loads
        self._recorder = Recorder(shader, emitter, self.inspection.dumps)
        self._places = Places(shader, emitter)
        self._matrices = Matrices(emitter, self._recorder)
        self._recorded_once: set[tuple[int, tuple[int, ...]]] = set()
        # By their noun and the reason.
        self._missed: defaultdict[tuple[str, str], list[Instruction]] = defaultdict(list)
        for access in shader.accesses.all:
            is_wanted = access.mode.writes or (with_loads and access.mode is Mode.READ)
            if is_wanted and access.path.storage in _TARGETS:
                with self._beside(access.instruction, is_load=not access.mode.writes):
                    self._record_access(access)
        self._record_tensors()
        for opcode in (Op.ImageWrite, Op.ImageRead, Op.ImageFetch):
            is_load = opcode != Op.ImageWrite
            for each in self.module.all(opcode) if with_loads or not is_load else ():
                with self._beside(each, is_load):
                    self._record_texel(each, is_load)
        unseen = FragmentOutputs(shader, emitter, self._recorder).record()
        self._missed["store", _UNKNOWN] += unseen + self._others(_MAY_WRITE, Op.TensorWriteARM)
        if with_loads:
            self._missed["load", _UNKNOWN] += self._others(_MAY_READ, Op.TensorReadARM)
        for (noun, reason), instructions in self._missed.items():
            self.report.miss(shader, DIGEST, instructions, noun, reason)
        self.report.digest_targets = self._recorder.target_count

    @contextmanager
    def _beside(self, instruction: Instruction, is_load: bool) -> Iterator[None]:
        """Puts the block's code by the instruction. If it cannot be covered, that is a gap."""
        # An exchange's result tells whether it stored anything.
        comes_after = is_load or instruction.opcode in _EXCHANGES
        place = self.shader.blocks.after(instruction) if comes_after else instruction
        try:
            with self.code.before(place):
                yield
        except UncoveredError as error:
            self._missed["load" if is_load else "store", str(error)].append(instruction)

    def _others(self, names: re.Pattern[str], of_tensors: int) -> list[Instruction]:
        return self.module.all(of_tensors) + [
            each
            for each, path in self.shader.accesses.escapes
            if path.storage in BUFFERS
            and each.opcode not in TENSOR_ACCESSES
            and (each.opcode not in OPCODES or names.search(opcode_name(each.opcode)))
            and not self._only_prints(each)
        ]

    def _only_prints(self, instruction: Instruction) -> bool:
        return instruction.opcode == Op.ExtInst and not self.module.is_glsl(instruction)

    def _record_tensors(self) -> None:
        for access in filter(self._is_wanted, tensor_accesses(self.module)):
            with self._beside(access.instruction, is_load=not access.is_store):
                path = self.shader.pointers.path(access.pointer)
                self._matrices.record_tensor(access, self._place_of(access.instruction, path)[0])

    def _is_wanted(self, access: TensorAccess) -> bool:
        """A load with a decode function reads only what that function does."""
        is_dumped = self.inspection.dumps_loads and not access.decoders
        is_target = self.shader.pointers.storage(access.pointer) in BUFFERS
        return is_target and (access.is_store or is_dumped)

    def _place_of(self, at: Instruction, path: Path) -> tuple[Place, Layout]:
        if BlockPointers.of(self.module).may_lead_to(path):
            raise UncoveredError("each goes through the pointer of a decode function")
        lengths = self.emitter.helper(BufferLengths, self.inspection)
        place, layout = self._places.of_pointer(path.pointer)
        # A digest hashes an offset that has wrapped as well as any other, but a dump shows it.
        if self.inspection.dumps and lengths.may_be_large and is_in_bound_buffer(self.module, path):
            if lengths.may_be_mapped:
                raise UncoveredError("with descriptor heaps their buffer's length is not known")
            is_large = lengths.overflows(path, place.indexes[-1], 1)
            self.emitter.defer(Report(is_large, gap_at(self.shader, DIGEST, at, _TOO_LARGE)))
        return place, layout

    def _record_texel(self, access: Instruction, is_load: bool) -> None:
        texel = accessed_texel(self.code, access)
        if texel.image_type.dimension in (Dim.SubpassData, Dim.TileImageDataEXT):
            return
        run = declared_run(self.code.value(access.result if is_load else access.texel))
        # The components that the format lacks are ignored, and may be undefined.
        run = run._replace(values=run.values[: _CHANNELS.get(texel.image_type.image_format)])
        self._recorder.add(access, self._places.of_texel(texel, access.image), run, is_load)

    def _record_access(self, access: Access) -> None:
        instruction, path = access.instruction, access.path
        if self._is_same_for_all(access):
            self.emitter.has_records = True
            self.emitter.at_start.append(partial(self._record_once, access))
            return
        if path.root.opcode == Op.ImageTexelPointer:
            place = self._places.of_texel(pointed_texel(self.code, path.root), path.pointer)
            layout = Layout(path.pointee)
        else:
            place, layout = self._place_of(instruction, path)
        if instruction.opcode in MATRIX_ACCESSES:
            self._matrices.record(access, place)
            return
        value = self._moved_value(access)
        for run in runs_of(value, layout._replace(type_id=value.type)):
            if instruction.opcode in _EXCHANGES:
                self._record_if_exchanged(instruction, place, run)
            else:
                self._recorder.add(instruction, place, run, not access.mode.writes)

    def _moved_value(self, access: Access) -> Value:
        """Returns what is loaded or stored. Of an atomic operation, that is its operand."""
        code, instruction = self.code, access.instruction
        if instruction.opcode in _STEPS:
            type_id = instruction.result_type
            words = _STEPS[instruction.opcode][: self.module.types[type_id].width // 32]
            return code.value(code.editor.constant(Op.Constant, type_id, *words), type_id)
        if instruction.opcode == Op.CopyMemory:
            source = self.shader.pointers.path(instruction.source)
            if not source.pointee or not access.path.pointee:
                raise UncoveredError(_UNKNOWN)
            if source.storage == StorageClass.PhysicalStorageBuffer:
                raise UncoveredError("each copies straight from a device address")
            return code.op(Op.Load, source.pointee, source.pointer)
        if instruction.opcode == Op.Load:
            return code.value(instruction.result)
        return code.value(
            instruction.object if instruction.opcode == Op.Store else instruction.value
        )

    def _record_if_exchanged(self, exchange: Instruction, place: Place, run: Run) -> None:
        code, bits = self.code, [word for value in run.values for word in value]
        with code.function() as record, code.when(record.parameter(Bool)):
            own_run = run_of_words(run.element, record.words(len(bits)))
            own_place = place._replace(indexes=record.words(len(place.indexes)))
            self._recorder.add(exchange, own_place, own_run, is_load=False)
        *_, expected = exchange.inputs
        record(code.test(Op.IEqual, exchange.result, expected), *bits, *place.indexes)

    def _is_same_for_all(self, access: Access) -> bool:
        """Whether every invocation of a dispatch would load the same push constant."""
        module, path = self.module, access.path
        return (
            path.storage == StorageClass.PushConstant
            and [each.model for each in module.entry_points] == [ExecutionModel.GLCompute]
            and access.instruction.opcode == Op.Load
            and path.root.opcode == Op.Variable
            and self.shader.leaf_type(path.pointee) is not None
            and module.types[path.pointee].opcode != Op.TypePointer
            and all(module.known_constant(step.index) is not None for step in path.steps)
        )

    def _record_once(self, access: Access, start: Start) -> None:
        code, path = self.code, access.path
        indexes = tuple(step.index for step in path.steps)
        if (path.variable, indexes) in self._recorded_once:
            return
        self._recorded_once.add((path.variable, indexes))
        is_first = ~code.any(axis != 0 for axis in self.emitter.identity())
        # A filter may leave out the first invocation.
        is_narrowed = start.filters.only or start.filters.group
        with nullcontext() if is_narrowed else code.when(is_first):
            pointer_type = code.editor.pointer(StorageClass.PushConstant, path.pointee)
            pointer = code.op(Op.AccessChain, pointer_type, path.variable, *indexes)
            place, layout = self._places.of_pointer(path.pointer)
            for run in runs_of(code.op(Op.Load, path.pointee, pointer), layout):
                self._recorder.add(access.instruction, place, run, is_load=True)
