"""Divides shared memory into cells: the least parts that any access of the module tells apart.

A cell is a vector if nothing takes that variable's vectors apart, and otherwise a scalar.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.base import PassReport
from gpusonde.passes.device.accesses import (
    MATRIX_ACCESSES,
    Access,
    accesses_of,
    declared_length,
    index_word,
)
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.entry import WORKGROUP_STAGES
from gpusonde.passes.device.extents import Extents, Lines
from gpusonde.passes.device.sizes import Sizes
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import BuiltIn, Capability, Decoration, Op, Scope, StorageClass


class _Variable(NamedTuple):
    first: int  # a size, as is the next
    count: int  # type: ignore[assignment]
    splits_vectors: bool


class Part(NamedTuple):
    cell: int
    indexes: list[int]  # from the value that is accessed to this part of it
    type_id: int


class Cells:
    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        module = self._module = shader.module
        self._shader = shader
        self._emitter = emitter
        self._sizes = Sizes(emitter.editor)
        self.extents = Extents(module)
        # For loops over cells, by their depth.
        self._counters: defaultdict[int, int] = defaultdict(
            partial(emitter.variable, emitter.editor.uint)
        )
        self._lane: list[int] = []  # variables for the place in the subgroup, and for its size
        self.total = self._sizes.number(0)
        # An access is in one of these two.
        self.accesses: list[Access] = []
        self._unknown: list[Instruction] = []
        self._variables: dict[int, _Variable] = {}
        everything, by_variable = accesses_of(shader), defaultdict(list)
        for access in everything.all:
            if access.path.storage == StorageClass.Workgroup:
                by_variable[access.path.variable].append(access)
        escapes = [each for each in everything.escapes if each[1].storage == StorageClass.Workgroup]
        escaped = {path.variable for _, path in escapes}
        self._unknown += [instruction for instruction, _ in escapes]
        for variable, accesses in by_variable.items():
            if variable in escaped or self._may_alias() or not all(map(self._is_known, accesses)):
                self._unknown += [each.instruction for each in accesses]
            else:
                self._add(variable, accesses)

    def report_gaps(self, report: PassReport, kind: SiteKind) -> None:
        reason = "gpusonde cannot tell which shared memory they reach"
        report.miss(self._shader, kind, list(dict.fromkeys(self._unknown)), "access", reason)

    def _may_alias(self) -> bool:
        """Shared blocks with an explicit layout all lie in the same memory."""
        module = self._module
        blocks = {
            e.operands[0] for e in module.all(Op.Decorate) if e.operands[1] == Decoration.Block
        }
        shared = (e for e in module.all(Op.Variable) if e.operands[2] == StorageClass.Workgroup)
        return sum(module.pointee(each.operands[0]) in blocks for each in shared) > 1

    def _is_known(self, access: Access) -> bool:
        if access.instruction.opcode in MATRIX_ACCESSES:
            matrix = self._module.types[self._module.type_of(access.instruction.operands[1])]
            is_of_subgroup = self._module.known_constant(matrix.operands[2]) == Scope.Subgroup
            if not (is_of_subgroup and self.extents.has_lines(access)):
                return False
        return access.path.root.opcode == Op.Variable and bool(access.path.pointee)

    def _add(self, variable: int, accesses: list[Access]) -> None:
        steps = (step for each in accesses for step in each.path.steps)
        splits = any(step.container.opcode == Op.TypeVector for step in steps)
        count = self._count(self._module.pointee(self._module.type_of(variable)), splits)
        self._variables[variable] = _Variable(self.total, count, splits)
        self.total = self._sizes.sum(self.total, count)
        self.accesses += accesses

    def _count(self, type_id: int, splits_vectors: bool) -> int:
        sizes, declaration = self._sizes, self._module.types[type_id]
        opcode, (_, *operands) = declaration.opcode, declaration.operands
        if opcode == Op.TypeStruct:
            return self._count_all(operands, splits_vectors)
        if opcode == Op.TypeArray:
            return sizes.product(sizes.of(operands[1]), self._count(operands[0], splits_vectors))
        if opcode == Op.TypeMatrix or (opcode == Op.TypeVector and splits_vectors):
            return sizes.product(
                sizes.number(operands[1]), self._count(operands[0], splits_vectors)
            )
        return sizes.number(1)

    def _count_all(self, types: Sequence[int], splits_vectors: bool) -> int:
        total = self._sizes.number(0)
        for each in types:
            total = self._sizes.sum(total, self._count(each, splits_vectors))
        return total

    def type_of_one(self, access: Access) -> int:
        """Returns the type of the cells that a cooperative matrix's access reaches."""
        declaration = self._module.types[access.path.pointee]
        is_split = self._variables[access.path.variable].splits_vectors
        if is_split and declaration.opcode == Op.TypeVector:
            return declaration.operands[1]
        return access.path.pointee

    def locate(self, code: Code, access: Access) -> list[int]:
        """Returns the words that `each` needs. `code` goes just before the access."""
        splits, first = self._variables[access.path.variable].splits_vectors, code.editor.u32(0)
        for container, index in access.path.steps:
            if container.opcode == Op.TypeStruct:
                members = container.operands[1 : 1 + self._module.constant(index)]
                offset = self._count_all(members, splits)
            else:
                stride = self._count(container.operands[1], splits)
                offset = code.uint(Op.IMul, index_word(code, index), stride)
            first = code.uint(Op.IAdd, first, offset)
        if access.instruction.opcode in MATRIX_ACCESSES:
            return [first, *self.extents.lines(code, access)]
        return [first]

    @contextmanager
    def each(self, code: Function, access: Access, located: Sequence[int]) -> Iterator[int]:
        """Repeats what the block adds for each cell of the access that is inside its variable."""
        if access.instruction.opcode in MATRIX_ACCESSES:
            with self.each_of_matrix(code, access, located, is_shared_out=True) as (cell, _, _):
                yield cell
            return
        count = self._count_of(access, access.path.pointee)
        with ExitStack() as blocks:
            (place,) = located
            if self._sizes.known(count) != 1:
                code.do(Op.Store, self._counters[0], code.editor.u32(0))
                offset = blocks.enter_context(code.count_up(self._counters[0], count))
                place = code.uint(Op.IAdd, place, offset)
            yield blocks.enter_context(self._if_inside(code, access, place))

    @contextmanager
    def each_of_matrix(
        self, code: Function, access: Access, located: Sequence[int], *, is_shared_out: bool
    ) -> Iterator[tuple[int, int, int]]:
        """Like `each`. Gives the cell, its line, and its place along that line.

        The lanes may share out the cells, which says nothing of who really accesses each.
        """
        first, *lines = located
        matrix, count, u32 = (
            Lines(*lines),
            self._count_of(access, access.path.pointee),
            code.editor.u32,
        )
        lane, lanes = self._load_lane(code) if is_shared_out else (u32(0), u32(1))
        length, stride = (code.uint(Op.IMul, e, count) for e in (matrix.length, matrix.stride))
        code.do(Op.Store, self._counters[0], lane)
        end = code.uint(Op.IMul, matrix.count, length)
        with code.count_up(self._counters[0], end, step=lanes) as number:
            line, along = code.uint(Op.UDiv, number, length), code.uint(Op.UMod, number, length)
            start = code.uint(Op.IAdd, first, code.uint(Op.IMul, line, stride))
            with self._if_inside(code, access, code.uint(Op.IAdd, start, along)) as cell:
                yield cell, line, along

    def parts(self, code: Function, access: Access, first: int) -> Iterator[Part]:
        """Yields each cell of a plain access. For an array, it yields from within a loop."""
        return self._parts(code, access, Part(first, [], access.path.pointee))

    def _parts(self, code: Function, access: Access, whole: Part) -> Iterator[Part]:
        u32, declaration = code.editor.u32, self._module.types[whole.type_id]
        opcode, (_, *operands) = declaration.opcode, declaration.operands
        splits = self._variables[access.path.variable].splits_vectors

        def within(offset: int, index: int, type_id: int) -> Iterator[Part]:
            part = Part(code.uint(Op.IAdd, whole.cell, offset), [*whole.indexes, index], type_id)
            return self._parts(code, access, part)

        if opcode == Op.TypeStruct:
            for index, member in enumerate(operands):
                yield from within(self._count_all(operands[:index], splits), u32(index), member)
        elif opcode == Op.TypeVector and splits:
            for index in range(operands[1]):
                yield from within(u32(index), u32(index), operands[0])
        elif opcode in (Op.TypeArray, Op.TypeMatrix):
            counter, stride = self._counters[len(whole.indexes)], self._count(operands[0], splits)
            code.do(Op.Store, counter, u32(0))
            with code.count_up(counter, declared_length(code, declaration)) as index:
                yield from within(code.uint(Op.IMul, index, stride), index, operands[0])
        else:
            with self._if_inside(code, access, whole.cell) as cell:
                yield whole._replace(cell=cell)

    def _count_of(self, access: Access, type_id: int) -> int:
        return self._count(type_id, self._variables[access.path.variable].splits_vectors)

    @contextmanager
    def _if_inside(self, code: Function, access: Access, place: int) -> Iterator[int]:
        """Gives the cell at a place in the access's variable."""
        variable = self._variables[access.path.variable]
        with code.when(code.test(Op.ULessThan, place, variable.count)):
            yield code.uint(Op.IAdd, place, variable.first)

    def _load_lane(self, code: Code) -> list[int]:
        if not self._lane:
            self._lane = [self._emitter.variable(code.editor.uint) for _ in range(2)]
            self._emitter.at_start.append(self._note_lane)
            code.editor.require_capability(Capability.GroupNonUniform)
        return [code.uint(Op.Load, each) for each in self._lane]

    def _note_lane(self, start: Start) -> None:
        prologue = start.prologue
        if prologue.stage in WORKGROUP_STAGES:
            built_ins = (BuiltIn.SubgroupLocalInvocationId, BuiltIn.SubgroupSize)
            for variable, built_in in zip(self._lane, built_ins, strict=True):
                prologue.code.do(Op.Store, variable, *prologue.load(built_in))
