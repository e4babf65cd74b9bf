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
from gpusonde.passes.device.control_barriers import workgroup_barriers
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.entry import WORKGROUP_STAGES
from gpusonde.passes.device.matrix_lines import Lines, has_lines, lines_of, matrix_type
from gpusonde.passes.device.sizes import Sizes
from gpusonde.passes.device.words import declared_length, index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.spec import BuiltIn, Capability, Decoration, Op, Scope, StorageClass
from gpusonde.spirv.ir.values import UInt, Variable

_SHARED = StorageClass.Workgroup


class _Span(NamedTuple):
    """The cells of one variable. Both numbers are `Sizes`."""

    first: UInt
    count: UInt  # type: ignore[assignment]
    splits_vectors: bool


class Part(NamedTuple):
    cell: UInt
    indexes: list[UInt]  # from the value that is accessed to this part of it
    type_id: int


class Cells:
    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        self._module = shader.module
        self._shader = shader
        self._emitter = emitter
        self._code = emitter.code
        self._sizes = Sizes(emitter.code)
        # For loops over cells, by their depth.
        self._counters: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        # By scope: the invocation's place in its subgroup or workgroup, and the size of that.
        self._lanes: dict[int, list[Variable[UInt]]] = {}
        self.total = self._sizes.number(0)
        self._spans: dict[int, _Span] = {}
        # An access is in one of these two.
        self.accesses: list[Access] = []
        self._unknown = [each for each, path in shader.accesses.escapes if path.storage == _SHARED]
        by_variable = defaultdict(list)
        for access in shader.accesses.all:
            if access.path.storage == _SHARED:
                by_variable[access.path.variable].append(access)
        for variable, accesses in by_variable.items():
            is_plain = variable in shader.accesses.by_variable and not self._may_alias()
            if is_plain and all(map(self._is_known, accesses)):
                self._add(variable, accesses)
            else:
                self._unknown += [each.instruction for each in accesses]

    def report_gaps(self, report: PassReport, kind: SiteKind) -> None:
        reason = "gpusonde cannot tell which shared memory they reach"
        report.miss(self._shader, kind, list(dict.fromkeys(self._unknown)), "access", reason)

    def _may_alias(self) -> bool:
        """Shared blocks with an explicit layout all lie in the same memory."""
        module, blocks = self._module, Decorations.of(self._module).targets(Decoration.Block)
        shared = (each for each in module.all(Op.Variable) if each.storage_class == _SHARED)
        return sum(module.pointee(each.result_type) in blocks for each in shared) > 1

    def _is_known(self, access: Access) -> bool:
        module = self._module
        if access.instruction.opcode in MATRIX_ACCESSES:
            scope = self.scope_of(access)
            # Such a barrier would seem to order a cell for the subgroup that happens to stamp it.
            is_whole = scope == Scope.Workgroup and all(
                each.scope == scope for each in workgroup_barriers(module)
            )
            return (is_whole or scope == Scope.Subgroup) and has_lines(module, access)
        return bool(access.path.pointee)

    def scope_of(self, access: Access) -> int:
        return self._module.known_constant(matrix_type(self._module, access).scope) or 0

    def _add(self, variable: int, accesses: list[Access]) -> None:
        steps = (step for each in accesses for step in each.path.steps)
        splits = any(step.container.opcode == Op.TypeVector for step in steps)
        count = self._count(self._module.pointee(self._module.type_of(variable)), splits)
        self._spans[variable] = _Span(self.total, count, splits)
        self.total = self._sizes.sum(self.total, count)
        self.accesses += accesses

    def _count(self, type_id: int, splits_vectors: bool) -> UInt:
        sizes, kind = self._sizes, self._module.types[type_id]
        if kind.opcode == Op.TypeStruct:
            return self._count_all(kind.member_types, splits_vectors)
        if kind.opcode == Op.TypeArray:
            parts = sizes.of(kind.length)
        elif kind.opcode == Op.TypeMatrix or (kind.opcode == Op.TypeVector and splits_vectors):
            parts = sizes.number(kind.part_count)
        else:
            return sizes.number(1)
        return sizes.product(parts, self._count(kind.part_type, splits_vectors))

    def _count_all(self, types: Sequence[int], splits_vectors: bool) -> UInt:
        total = self._sizes.number(0)
        for each in types:
            total = self._sizes.sum(total, self._count(each, splits_vectors))
        return total

    def splits_vectors(self, access: Access) -> bool:
        return self._spans[access.path.variable].splits_vectors

    def type_of_one(self, access: Access) -> int:
        """Returns the type of the cells that a cooperative matrix's access reaches."""
        kind = self._module.types[access.path.pointee]
        is_split = kind.opcode == Op.TypeVector and self.splits_vectors(access)
        return kind.part_type if is_split else access.path.pointee

    def locate(self, access: Access) -> list[UInt]:
        """Returns the words that `each` needs. Its code goes just before the access."""
        code, splits = self._code, self.splits_vectors(access)
        first = code.word(0)
        for container, index in access.path.steps:
            if container.opcode == Op.TypeStruct:
                first += self._count_all(
                    container.member_types[: self._module.constant(index)], splits
                )
            else:
                first += index_word(code.value(index)) * self._count(container.part_type, splits)
        if access.instruction.opcode in MATRIX_ACCESSES:
            return [first, *lines_of(code, access)]
        return [first]

    @contextmanager
    def each(self, access: Access, located: Sequence[UInt]) -> Iterator[UInt]:
        """Repeats what the block adds for each cell of the access that is inside its variable."""
        if access.instruction.opcode in MATRIX_ACCESSES:
            with self.each_of_matrix(access, located, is_shared_out=True) as (cell, _, _):
                yield cell
            return
        count = self._count(access.path.pointee, self.splits_vectors(access))
        with ExitStack() as blocks:
            (place,) = located
            if self._sizes.known(count) != 1:
                self._counters[0].store(0)
                place += blocks.enter_context(self._code.count_up(self._counters[0], count))
            yield blocks.enter_context(self.if_inside(access, place))

    @contextmanager
    def each_of_matrix(
        self, access: Access, located: Sequence[UInt], *, is_shared_out: bool
    ) -> Iterator[tuple[UInt, UInt, UInt]]:
        """Like `each`. Gives the cell, its line, and its place along that line.

        The lanes may share out the cells, which says nothing of who really accesses each.
        """
        first, lines = located[0], Lines(*located[1:])
        count = self._count(access.path.pointee, self.splits_vectors(access))
        if is_shared_out:
            lane, lanes = self._load_lane(self.scope_of(access))
        else:
            lane, lanes = map(self._code.word, (0, 1))
        length, stride = lines.length * count, lines.stride * count
        self._counters[0].store(lane)
        with self._code.count_up(self._counters[0], lines.count * length, step=lanes) as number:
            line, along = number // length, number % length
            with self.if_inside(access, first + line * stride + along) as cell:
                yield cell, line, along

    def parts(self, access: Access, first: UInt) -> Iterator[Part]:
        """Yields each cell of a plain access. For an array, it yields from within a loop."""
        return self._parts(access, Part(first, [], access.path.pointee))

    def _parts(self, access: Access, whole: Part) -> Iterator[Part]:
        code, kind, splits = (
            self._code,
            self._module.types[whole.type_id],
            self.splits_vectors(access),
        )

        def within(offset: UInt, index: UInt, type_id: int) -> Iterator[Part]:
            return self._parts(access, Part(whole.cell + offset, [*whole.indexes, index], type_id))

        if kind.opcode == Op.TypeStruct:
            for place, member in enumerate(kind.member_types):
                offset = self._count_all(kind.member_types[:place], splits)
                yield from within(offset, code.word(place), member)
        elif kind.opcode == Op.TypeVector and splits:
            for index in map(code.word, range(kind.part_count)):
                yield from within(index, index, kind.part_type)
        elif kind.opcode in (Op.TypeArray, Op.TypeMatrix):
            counter, stride = (
                self._counters[len(whole.indexes)],
                self._count(kind.part_type, splits),
            )
            counter.store(0)
            with code.count_up(counter, declared_length(code, kind)) as index:
                yield from within(index * stride, index, kind.part_type)
        else:
            with self.if_inside(access, whole.cell) as cell:
                yield whole._replace(cell=cell)

    @contextmanager
    def if_inside(self, access: Access, place: UInt) -> Iterator[UInt]:
        """Gives the cell at a place in the access's variable."""
        span = self._spans[access.path.variable]
        with self._code.when(place < span.count):
            yield place + span.first

    def _load_lane(self, scope: int) -> list[UInt]:
        if scope not in self._lanes:
            self._lanes[scope] = [self._emitter.variable() for _ in range(2)]
            self._emitter.at_start.append(partial(self._note_lane, scope))
            if scope == Scope.Subgroup:
                self._code.editor.require_capability(Capability.GroupNonUniform)
        return [each.load() for each in self._lanes[scope]]

    def _note_lane(self, scope: int, start: Start) -> None:
        prologue, (lane, lanes) = start.prologue, self._lanes[scope]
        if prologue.stage not in WORKGROUP_STAGES:
            return
        if scope == Scope.Subgroup:
            lane.store(*prologue.load(BuiltIn.SubgroupLocalInvocationId))
            lanes.store(*prologue.load(BuiltIn.SubgroupSize))
        else:
            x, y, z = self._sizes.of_workgroup(prologue.entry)
            lane.store(*prologue.load(BuiltIn.LocalInvocationIndex))
            lanes.store(x * y * z)
