"""A workgroup's shadow memory: words in the workspace that only its own invocations use.

One invocation takes a free shadow and tells the others, all clear it, and the last to end frees it.
So nothing is mixed up when launches overlap. Each check asks for its own regions of the shadow,
which is only as large as they make it:

    | rows: a word for each invocation | count | planes: a word for each cell of shared memory |

The count is of the invocations that have yet to leave. Rows are numbered downwards from it, so that
no region's place depends on what a later check asks for.
"""

from contextlib import AbstractContextManager
from dataclasses import replace

from gpusonde.events.site_kinds import FOLLOWED, PASSED_OVER, UNDECIDED, UNFOLLOWED, SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.device.broadcast import Broadcast
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.control_barriers import workgroup_barriers
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.entry import WORKGROUP_STAGES, Prologue
from gpusonde.passes.device.memory import SharedWord
from gpusonde.passes.device.sampling import Sample
from gpusonde.passes.device.shadow_pool import NUMBER_BITS, ShadowPool
from gpusonde.passes.device.sizes import Sizes
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import BuiltIn, MemorySemantics, Op, Scope
from gpusonde.spirv.ir.values import Bool, UInt, Word
from gpusonde.wire.workspace import MOST_SHADOW_WORDS

INVOCATION_BITS = 11
MOST_INVOCATIONS = 1 << INVOCATION_BITS
# Subgroups need not be full, so a row with a word for each of their lanes is longer.
_MOST_LANES_PER_INVOCATION = 4
_ORDERS_BUFFERS = MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory


def gap_at(shader: Shader, kind: SiteKind, at: Instruction, reason: str) -> Site:
    """A site that makes a check incomplete if it fires, for a reason that lies at one place."""
    return replace(shader.site(UNDECIDED, at, reason, ()), missed_check=kind.name)


class Shadow:
    """Get it with `Emitter.helper`. Code that uses it must lie in a `when_followed` block."""

    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._shader = shader
        self._workspace = emitter.helper(WorkspaceMemory)
        self._cells = emitter.helper(Cells, shader)
        self._rows = self._planes = 0
        # The shadow's number, from 1, or 0 if the workgroup has none.
        self._number = emitter.variable()
        self._origin = emitter.variable()  # the word of the workspace that has its count
        self._row_length = emitter.variable()
        self._has_lanes = False
        self._counter = emitter.variable()
        self._index = emitter.variable()
        self._count = emitter.variable()
        self._sizes = [emitter.variable() for _ in range(3)]
        self._corner = [emitter.variable() for _ in range(3)]
        self._gap_reports: list[Function] = []
        self._checks: set[str] = set()
        for barrier in workgroup_barriers(shader.module):
            barrier.order_buffers(emitter.editor)
        emitter.at_start.append(self._enter)
        emitter.at_end.append(self._leave)

    def serve(self, kind: SiteKind) -> None:
        """Makes the check incomplete whenever a required workgroup gets no shadow."""
        self._checks.add(kind.name)
        too_large = self.gap(kind, "they have too many invocations or too much shared memory")
        busy = self.gap(kind, "too many ran at once; choose fewer with --group")
        with self._code.function() as function:
            self._emitter.defer(*(Report(function.parameter(Bool), e) for e in (too_large, busy)))
        self._gap_reports.append(function)

    def gap(self, kind: SiteKind, reason: str) -> Site:
        """Some invocation of each workgroup that the check has missed must report this."""
        return replace(self._shader.whole_site(UNFOLLOWED, reason), missed_check=kind.name)

    def new_rows(self, count: int, has_lanes: bool = False) -> range:
        """With `has_lanes`, a row has room for the unused lanes of subgroups too."""
        self._rows += count
        self._has_lanes |= has_lanes
        return range(self._rows - count, self._rows)

    def new_planes(self, count: int) -> range:
        self._planes += count
        return range(self._planes - count, self._planes)

    def is_followed(self) -> Bool:
        return self._number.load() != 0

    def when_followed(self) -> AbstractContextManager[None]:
        return self._code.when(self.is_followed())

    def own_index(self) -> UInt:
        return self._index.load()

    def invocations(self) -> UInt:
        return self._count.load()

    def row_length(self) -> UInt:
        return self._row_length.load()

    def global_id(self, index: UInt) -> list[UInt]:
        """Returns that of the invocation of this workgroup which has this local index."""
        axes = []
        for size_variable, corner in zip(self._sizes, self._corner, strict=True):
            size = size_variable.load()
            axes.append(corner.load() + index % size)
            index //= size
        return axes

    def in_row(self, row: Word, index: UInt) -> SharedWord:
        return self._word(index - self.row_length() * (row + 1))

    def in_plane(self, plane: Word, cell: UInt) -> SharedWord:
        return self._word(self._cells.total * plane + 1 + cell)

    def clear(self, planes: range) -> None:
        """All invocations must do this together, and `wait` afterwards."""
        self._counter.store(self.own_index())
        end = self._cells.total * len(planes)
        with self._code.count_up(self._counter, end, step=self.invocations()) as place:
            self.in_plane(planes.start, place).atomic_store(0)

    def wait(self) -> None:
        operands = (
            Scope.Workgroup,
            Scope.Workgroup,
            _ORDERS_BUFFERS | MemorySemantics.WorkgroupMemory,
        )
        self._code.do(Op.ControlBarrier, *map(self._code.word, operands))

    def _word(self, index: Word) -> SharedWord:
        return self._workspace.word(self._origin.load() + index)

    def _enter(self, start: Start) -> None:
        prologue, code = start.prologue, self._code
        self._number.store(0)
        if prologue.stage not in WORKGROUP_STAGES:
            return
        sizes = Sizes(code).of_workgroup(prologue.entry)
        self._note_place(prologue, sizes)
        broadcast, is_leader = Broadcast(prologue), self.own_index() == 0
        sample = Sample(self._emitter, start, sizes)
        # Only a leader can tell whether its workgroup is an extra one, so then all must ask theirs.
        may_be_followed = code.boolean(True) if sample.has_extras else sample.is_required
        with code.when(may_be_followed & self._workspace.exists()):
            # Either of two invocations may be the one that reports, so --only keeps both.
            start.keeps_traps.store(start.is_launch_kept)
            pool = self._pool()
            with code.when(is_leader & start.is_launch_kept):
                self._take(pool, sample)
            self._fence()
            number = broadcast.send(self._number.load(), NUMBER_BITS, is_leader, self.wait)
            self._number.store(number)
            self._origin.store(pool.start_of(number) + self.row_length() * self._rows)
            with self.when_followed():
                with code.when(is_leader):
                    self._word(0).atomic_store(self.invocations())
                self.clear(range(self._planes))
                for row in range(self._rows):
                    self.in_row(row, self.own_index()).atomic_store(0)
            self.wait()
        with code.when(is_leader & start.is_launch_kept):
            sites = self._counting_site(FOLLOWED), self._counting_site(PASSED_OVER)
            self._emitter.count(self.is_followed().select(*sites))

    def _counting_site(self, kind: SiteKind) -> int:
        return self._emitter.number(self._shader.whole_site(kind, " ".join(sorted(self._checks))))

    def _note_place(self, prologue: Prologue, sizes: list[UInt]) -> None:
        self._index.store(*prologue.load(BuiltIn.LocalInvocationIndex))
        count = sizes[0] * sizes[1] * sizes[2]
        self._count.store(count)
        length = count * _MOST_LANES_PER_INVOCATION if self._has_lanes else count
        self._row_length.store((length < MOST_INVOCATIONS).select(length, MOST_INVOCATIONS))
        for axis, group in enumerate(prologue.load(BuiltIn.WorkgroupId)):
            self._sizes[axis].store(sizes[axis])
            self._corner[axis].store(group * sizes[axis])

    def _size(self) -> UInt:
        return self.row_length() * self._rows + 1 + self._cells.total * self._planes

    def _pool(self) -> ShadowPool:
        return ShadowPool(self._emitter, self._size())

    def _take(self, pool: ShadowPool, sample: Sample) -> None:
        fits = self.invocations() <= MOST_INVOCATIONS
        if self._planes:
            room = MOST_SHADOW_WORDS - 1 - self.row_length() * self._rows
            fits &= self._cells.total <= room // self._planes
        is_wanted, is_extra = sample.is_required, None
        if sample.has_extras:
            # A site's number in the run belongs to one module.
            shader = self._emitter.number_in_run(self._counting_site(FOLLOWED))
            is_extra = sample.is_extra(shader, self._size()) & ~sample.is_required
            is_wanted |= is_extra
        self._number.store(pool.take(is_wanted & fits, is_extra))
        is_missed = sample.is_required & ~self.is_followed()
        for report in self._gap_reports:
            report(is_missed & ~fits, is_missed & fits)

    def _leave(self) -> None:
        with self.when_followed():
            self._fence()
            with self._code.when(self._word(0).atomic_subtract(1) == 1):
                self._fence()
                self._pool().free(self._number.load())

    def _fence(self) -> None:
        """Puts all that one workgroup did in a shadow before all that the next one does."""
        self._code.do(
            Op.MemoryBarrier, self._emitter.memory.scope, self._code.word(_ORDERS_BUFFERS)
        )
