"""Gives a read of unwritten memory a mark, and the value zero, which most drivers would give."""

from collections.abc import Iterator
from dataclasses import replace

from gpusonde.events.locators import Locator, Sum, Term
from gpusonde.events.sites import Site
from gpusonde.passes.checks.uninit.buffer_reads import part_types
from gpusonde.passes.checks.uninit.neighbours import Neighbours
from gpusonde.passes.checks.uninit.padding import Padding
from gpusonde.passes.checks.uninit.pattern_tests import PatternTests, Verdict
from gpusonde.passes.checks.uninit.unset_taint import UnsetTaint
from gpusonde.passes.device.addresses import has_known_address
from gpusonde.passes.device.buffer_lengths import BufferLengths
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.marks.marks import ALL_BITS, UNSURE, Marks
from gpusonde.passes.device.small_types import conversion, wide_type
from gpusonde.printf.types import Scalar
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.analysis.positions import derive_position
from gpusonde.spirv.ir.spec import MemorySemantics, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value, Variable


class BufferMarks:
    def __init__(
        self, emitter: Emitter, marks: Marks, taint: UnsetTaint, lengths: BufferLengths
    ) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.code.module
        self._marks = marks
        self._taint = taint
        self._neighbours = Neighbours(emitter, lengths)
        self._tests = PatternTests(emitter.code, taint.reads, self._neighbours)
        self.padding = Padding(emitter, taint.reads, self._tests)
        # For a group whose buffer varies: the `Place` where it last read something unwritten.
        self._places = {
            number: [emitter.variable(), emitter.variable()]
            for number, group in enumerate(taint.reads.groups)
            if self._varies(group[0].path)
        }
        emitter.at_start.append(self._forget_places)

    def follow(self, read: Access) -> Value:
        """Returns the mark of its result."""
        code, instruction = self._code, read.instruction
        is_integer = self._module.types[instruction.result_type].opcode == Op.TypeInt
        if read.mode is Mode.ATOMIC and is_integer:
            return self._follow_atomic(read)
        loaded = code.value(code.editor.new_id(), instruction.result_type)
        with code.into([]) as words:
            value, mark = self._judged(read, loaded)
            code.do(Op.CopyObject, loaded.type, instruction.result, value)
        code.editor.amend_result(instruction, loaded.id, words)
        return mark

    def _follow_atomic(self, read: Access) -> Value:
        """The pattern is cleared first, so that a counter starts from zero for every invocation."""
        code, atomic = self._code, read.instruction
        pointer, scope, *_ = atomic.inputs
        relaxed, kept = code.word(MemorySemantics.Relaxed), self._marks.scratch(atomic.result_type)
        with code.before(atomic):
            kept.store(0)
        with code.into([]) as words:
            seen = code.op(Op.AtomicLoad, atomic.result_type, pointer, scope, relaxed)
            value, mark = self._judged(read, seen)
            code.op(
                Op.AtomicCompareExchange, seen.type, pointer, scope, relaxed, relaxed, value, seen
            )
            kept.store(mark)
        code.editor.precede(atomic, words)
        with code.after(atomic):
            return kept.load()

    def _judged(self, read: Access, loaded: Value) -> tuple[Value, Value]:
        """Returns the value with zeros for what is unwritten, and its mark."""
        verdicts = self._tests.judge(read, loaded)
        self._note_place(read, self._code.any(each.is_unwritten for each in verdicts))
        self.padding.note_read(read, verdicts)
        origin = self._taint.mark_bit(read.instruction.result)
        return self._rebuilt(loaded, iter(verdicts), origin)

    def _rebuilt(
        self, value: Value, verdicts: Iterator[Verdict], origin: int
    ) -> tuple[Value, Value]:
        code, marks, kind = self._code, self._marks, self._module.types[value.type]
        if kind.opcode in (Op.TypeStruct, Op.TypeArray, Op.TypeMatrix):
            types = enumerate(part_types(self._module, value.type))
            parts = [self._rebuilt(value.part(*each), verdicts, origin) for each in types]
            return (
                code.op(Op.CompositeConstruct, value.type, *(part for part, _ in parts)),
                code.op(
                    Op.CompositeConstruct, marks.type(value.type), *(mark for _, mark in parts)
                ),
            )
        own = [next(verdicts) for _ in marks.scalars(value.type)]
        words = [e.is_unwritten.select(origin, e.is_doubtful.select(UNSURE, 0)) for e in own]
        # There is no null device address, and it would fault just the same.
        if kind.opcode != Op.TypePointer:
            value = self._zeroed(value, [each.is_unwritten for each in own])
        return value, marks.of_words(words)

    def _zeroed(self, value: Value, where: list[Bool]) -> Value:
        code, own = self._code, value.type
        wide = wide_type(code.editor, own)
        if wide != own:
            value = code.op(conversion(self._module, own), wide, value)
        condition = code.vector(where) if where[1:] else where[0]
        value = code.op(Op.Select, wide, condition, code.null(wide), value)
        return value if wide == own else code.op(conversion(self._module, own), own, value)

    def _varies(self, path: Path) -> bool:
        if path.storage == StorageClass.PhysicalStorageBuffer:
            return True
        return bool(derive_position(self._module, path.pointer).descriptor)

    def _forget_places(self, _: Start) -> None:
        """No buffer is at this address or this index."""
        for place in self._places.values():
            for each in place:
                each.store(ALL_BITS)

    def _note_place(self, read: Access, is_unwritten: Bool) -> None:
        path, group = read.path, self._taint.reads.group_of[read.instruction.result]
        is_address = path.storage == StorageClass.PhysicalStorageBuffer
        if group not in self._places or (
            is_address and not has_known_address(self._module, path.pointee)
        ):
            return
        for variable, word in zip(self._places[group], self._neighbours.place(path), strict=True):
            variable.store(is_unwritten.select(word, variable.load()))

    def located(self, site: Site, group: int) -> tuple[Site, list[UInt]]:
        """Returns the site with a locator of the buffer that the group reads, and its words."""
        path = self._taint.reads.groups[group][0].path
        place: list[Variable[UInt]] = self._places.get(group, [])
        words = [each.load() for each in place]
        if path.storage == StorageClass.PhysicalStorageBuffer:
            locator = Locator(None, byte=Sum(0, (Term(0, Scalar.POINTER),)), extra_words=2)
        elif binding := Pointers.of(self._module).binding(path.pointer):
            element = Sum(0, (Term(1, Scalar.UINT32),)) if words else None
            locator = Locator(binding, element, extra_words=len(words))
        else:
            return site, []
        return replace(site, locator=locator), words
