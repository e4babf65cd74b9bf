"""Finds each instruction that moves values to or from a target, and notes those values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial

from gpusonde.events.site_kinds import DIGEST
from gpusonde.passes.base import Pass, PassReport
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.offsets import Layout, Layouts
from gpusonde.passes.device.texels import accessed_texel, pointed_texel
from gpusonde.passes.digest.elements import Elements, Run, declared_run
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.matrices import Matrices
from gpusonde.passes.digest.notes import Notes, Place
from gpusonde.passes.digest.outputs import FragmentOutputs
from gpusonde.passes.digest.places import Places
from gpusonde.passes.digest.small_types import is_limited
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.ir.code import Code, Function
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

_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PhysicalStorageBuffer)
_TARGETS = (*_BUFFERS, StorageClass.Image, StorageClass.PushConstant)
_EXCHANGES = (Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak)
_STEPS = {Op.AtomicIIncrement: 1, Op.AtomicIDecrement: -1}
# By the names of instructions that take a pointer and are no plain access.
_MAY_WRITE = re.compile("Store|CopyMemory|Accumulate|ExtInst")
_MAY_READ = re.compile("Load|CopyMemory|VectorMatrixMul")
_CHANNELS = {
    number: len(re.findall("[RGBA]", name.upper().replace("SNORM", "")))
    for name, number in vars(ImageFormat).items()
    if name.startswith("R")
}
_UNKNOWN = "gpusonde cannot tell which memory they reach"

# An instruction, whether it loads, and what adds the code for it.
_Job = tuple[Instruction, bool, Callable[[Code], None]]


class DigestPass(Pass):
    name = "digest"

    def concerns_module(self) -> bool:
        return self.inspection.digests

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        shader, layouts = self.shader, Layouts(self.shader.module)
        self._emitter = emitter
        self._notes = Notes(shader, emitter, self.inspection.dumps)
        self._places = Places(shader, emitter, layouts)
        self._elements = Elements(shader.module, layouts)
        self._matrices = Matrices(emitter, layouts, self._notes)
        self._noted_once: set[tuple[int, tuple[int, ...]]] = set()
        missed: defaultdict[tuple[str, str], list[Instruction]] = defaultdict(list)
        for instruction, is_load, add_code in self._jobs():
            code = Code(emitter.editor)
            try:
                add_code(code)
            except UncoveredError as error:
                missed["load" if is_load else "store", str(error)].append(instruction)
                continue
            # An exchange's result tells whether it stored anything.
            comes_after = is_load or instruction.opcode in _EXCHANGES
            place = shader.blocks.after(instruction) if comes_after else instruction
            emitter.editor.insert_before(place, code.words)
        outputs = FragmentOutputs(shader, emitter, self._notes)
        outputs.note()
        missed["store", _UNKNOWN] += [*outputs.missed, *self._others(_MAY_WRITE, Op.TensorWriteARM)]
        if self.inspection.dumps_loads:
            missed["load", _UNKNOWN] += self._others(_MAY_READ, Op.TensorReadARM)
        for (noun, reason), instructions in missed.items():
            report.miss(shader, DIGEST, instructions, noun, reason)
        report.digest_targets = self._notes.target_count

    def _jobs(self) -> Iterator[_Job]:
        module, with_loads = self.shader.module, self.inspection.dumps_loads
        for access in self.shader.accesses.all:
            is_load = not access.mode.writes
            is_wanted = access.mode.writes or (with_loads and access.mode is Mode.READ)
            if is_wanted and access.path.storage in _TARGETS:
                yield access.instruction, is_load, partial(self._note_access, access)
        for opcode in (Op.ImageWrite, Op.ImageRead, Op.ImageFetch):
            is_load = opcode != Op.ImageWrite
            for each in module.all(opcode) if with_loads or not is_load else ():
                yield each, is_load, partial(self._note_texel, each, is_load)

    def _others(self, names: re.Pattern[str], of_tensors: int) -> list[Instruction]:
        return self.shader.module.all(of_tensors) + [
            each
            for each, path in self.shader.accesses.escapes
            if path.storage in _BUFFERS
            and (each.opcode not in OPCODES or names.search(opcode_name(each.opcode)))
            and not self._only_prints(each)
        ]

    def _only_prints(self, instruction: Instruction) -> bool:
        return instruction.opcode == Op.ExtInst and not self.shader.module.is_glsl(instruction)

    def _note_texel(self, instruction: Instruction, is_load: bool, code: Code) -> None:
        module = self.shader.module
        texel = accessed_texel(module, instruction)
        _, _, dim, _, _, _, _, image_format, *_ = texel.image_type.operands
        if dim in (Dim.SubpassData, Dim.TileImageDataEXT):
            return
        value = instruction.operands[1 if is_load else 2]
        run = declared_run(code, value, module.type_of(value))
        # The components that the format lacks are ignored, and may be undefined.
        run = run._replace(values=run.values[: _CHANNELS.get(image_format)])
        place = self._places.of_texel(code, texel, texel.image)
        self._notes.add(code, instruction, place, run, is_load)

    def _note_access(self, access: Access, code: Code) -> None:
        instruction, path = access.instruction, access.path
        if self._is_same_for_all(access):
            self._emitter.has_records = True
            self._emitter.at_start.append(partial(self._note_once, access))
            return
        if path.root.opcode == Op.ImageTexelPointer:
            place = self._places.of_texel(code, pointed_texel(code, path.root), path.pointer)
            layout = Layout(path.pointee)
        else:
            place, layout = self._places.of_pointer(code, path.pointer)
        if instruction.opcode in MATRIX_ACCESSES:
            self._matrices.note(code, access, place)
            return
        runs = self._runs(code, access, layout)
        if instruction.opcode in _EXCHANGES:
            self._note_if_exchanged(code, instruction, place, runs[0])
            return
        for run in runs:
            self._notes.add(code, instruction, place, run, not access.mode.writes)

    def _runs(self, code: Code, access: Access, layout: Layout) -> list[Run]:
        """Of the value that is moved. Of an atomic operation, that is its operand."""
        module, editor = self.shader.module, code.editor
        opcode, operands = access.instruction.opcode, access.instruction.operands
        if opcode in _STEPS:
            size = module.types[operands[0]].operands[1] // 32
            words = [_STEPS[opcode] % (1 << 32), min(_STEPS[opcode], 0) % (1 << 32)][:size]
            return [
                declared_run(code, editor.constant(Op.Constant, operands[0], *words), operands[0])
            ]
        if opcode == Op.CopyMemory:
            return self._elements.runs(code, self._copied(code, access), layout)
        if opcode in (Op.Load, Op.Store):
            value = operands[1]
        else:
            value = operands[-2 if opcode in _EXCHANGES else -1]
        return self._elements.runs(code, value, layout._replace(type_id=module.type_of(value)))

    def _copied(self, code: Code, access: Access) -> int:
        source = self.shader.accesses.path(access.instruction.operands[1])
        if not source.pointee or not access.path.pointee:
            raise UncoveredError(_UNKNOWN)
        if source.storage == StorageClass.PhysicalStorageBuffer:
            raise UncoveredError("each copies straight from a device address")
        return code.value(Op.Load, source.pointee, source.pointer)

    def _note_if_exchanged(self, code: Code, exchange: Instruction, place: Place, run: Run) -> None:
        editor, size = code.editor, run.element.words
        bits = [word for value in run.values for word in value]
        with Function(editor, [editor.bool, *[editor.uint] * len([*bits, *place.indexes])]) as own:
            has_stored, *words = own.parameters
            with own.when(has_stored):
                own_place = place._replace(indexes=words[len(bits) :])
                own_run = run._replace(
                    values=[words[at : at + size] for at in range(0, len(bits), size)]
                )
                self._notes.add(own, exchange, own_place, own_run, is_load=False)
        is_expected = code.test(Op.IEqual, exchange.operands[1], exchange.operands[-1])
        code.call(own.id, is_expected, *bits, *place.indexes)

    def _is_same_for_all(self, access: Access) -> bool:
        """Whether every invocation of a dispatch would load the same push constant."""
        module, path = self.shader.module, access.path
        is_compute = [each.model for each in module.entry_points] == [ExecutionModel.GLCompute]
        is_matrix = bool(path.pointee) and module.types[path.pointee].opcode == Op.TypeMatrix
        return (
            is_compute
            and access.instruction.opcode == Op.Load
            and path.storage == StorageClass.PushConstant
            and path.root.opcode == Op.Variable
            and self.shader.leaf_type(path.pointee) is not None
            and module.types[path.pointee].opcode != Op.TypePointer
            and not (is_matrix and is_limited(module, path.pointee))
            and all(module.known_constant(step.index) is not None for step in path.steps)
        )

    def _note_once(self, access: Access, start: Start) -> None:
        code, editor, path = start.prologue.code, self._emitter.editor, access.path
        indexes = tuple(step.index for step in path.steps)
        if (path.variable, indexes) in self._noted_once:
            return
        self._noted_once.add((path.variable, indexes))
        is_first = code.negated(code.any([*map(code.is_set, self._emitter.identity(code))]))
        # A filter may leave out the first invocation.
        is_narrowed = start.filters.only or start.filters.group
        with nullcontext() if is_narrowed else code.when(is_first):
            pointer_type = editor.pointer(StorageClass.PushConstant, path.pointee)
            pointer = code.value(Op.AccessChain, pointer_type, path.variable, *indexes)
            place, layout = self._places.of_pointer(code, path.pointer)
            for run in self._elements.runs(
                code, code.value(Op.Load, path.pointee, pointer), layout
            ):
                self._notes.add(code, access.instruction, place, run, is_load=True)
