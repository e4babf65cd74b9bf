"""Divides shared memory into cells: the least parts that any access of the module tells apart.

A cell is a vector if nothing takes that variable's vectors apart, and otherwise a scalar.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.base import PassReport
from gpusonde.passes.emitter import Emitter, Start
from gpusonde.passes.entry import WORKGROUP_STAGES
from gpusonde.passes.sanitizer.accesses import (
    MATRIX_ACCESSES,
    Access,
    accesses_of,
    index_word,
)
from gpusonde.passes.sanitizer.extents import Extents, Lines
from gpusonde.passes.sanitizer.sizes import Sizes
from gpusonde.passes.shader import Shader
from gpusonde.spirv.code import Code, Function
from gpusonde.spirv.module import Instruction
from gpusonde.spirv.spec import BuiltIn, Capability, Decoration, Op, Scope, StorageClass


class _Variable(NamedTuple):
    first: int  # a size, as is the next
    count: int  # type: ignore[assignment]
    splits_vectors: bool


class Cells:
    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        module = self._module = shader.module
        self._shader = shader
        self._emitter = emitter
        self._sizes = Sizes(emitter.editor)
        self._extents = Extents(module)
        self._counter = emitter.variable(emitter.editor.uint)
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
            if not (is_of_subgroup and self._extents.has_lines(access)):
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

    def is_one(self, access: Access) -> bool:
        splits = self._variables[access.path.variable].splits_vectors
        is_matrix = access.instruction.opcode in MATRIX_ACCESSES
        return not is_matrix and self._sizes.known(self._count(access.path.pointee, splits)) == 1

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
            return [first, *self._extents.lines(code, access)]
        return [first]

    @contextmanager
    def each(self, code: Function, access: Access, located: Sequence[int]) -> Iterator[int]:
        """Repeats what the block adds for each cell of the access that is inside its variable."""
        variable, (first, *lines) = self._variables[access.path.variable], located
        with self._offsets(code, access, lines) as offset:
            cell = code.uint(Op.IAdd, first, offset)
            with code.when(code.test(Op.ULessThan, cell, variable.count)):
                yield code.uint(Op.IAdd, cell, variable.first)

    @contextmanager
    def _offsets(self, code: Function, access: Access, lines: Sequence[int]) -> Iterator[int]:
        zero = code.editor.u32(0)
        count = self._count(
            access.path.pointee, self._variables[access.path.variable].splits_vectors
        )
        if self.is_one(access):
            yield zero
        elif not lines:
            code.do(Op.Store, self._counter, zero)
            with code.count_up(self._counter, count) as offset:
                yield offset
        else:
            # The lanes share out the cells, which says nothing of who really accesses each.
            matrix, (lane, lanes) = Lines(*lines), self._load_lane(code)
            length, stride = (code.uint(Op.IMul, e, count) for e in (matrix.length, matrix.stride))
            code.do(Op.Store, self._counter, lane)
            end = code.uint(Op.IMul, matrix.count, length)
            with code.count_up(self._counter, end, step=lanes) as number:
                start = code.uint(Op.IMul, code.uint(Op.UDiv, number, length), stride)
                yield code.uint(Op.IAdd, start, code.uint(Op.UMod, number, length))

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
