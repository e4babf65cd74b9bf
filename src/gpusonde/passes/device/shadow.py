"""A workgroup's shadow: words in the workspace that only its own invocations use.

One invocation takes a free shadow and tells the others, all clear it, and the last to end frees it.
So nothing is mixed up when launches overlap. A shadow has rows, with a word for each invocation,
and then planes, with a word for each cell of shared memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from gpusonde.events.site_kinds import UNDECIDED, UNFOLLOWED, SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.device.broadcast import Mailbox
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.control_barriers import workgroup_barriers
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.entry import WORKGROUP_STAGES, Prologue
from gpusonde.passes.device.sampling import is_sampled
from gpusonde.passes.device.sizes import Sizes
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import BuiltIn, MemorySemantics, Op, Scope
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.workspace import SHADOW_WORDS, SHADOWS, SHADOWS_OFFSET, Workspace

INVOCATION_BITS = 11
MOST_INVOCATIONS = 1 << INVOCATION_BITS
_MOST_ROWS = 6
_PLANES_START = _MOST_ROWS * MOST_INVOCATIONS
_TENANTS = Workspace.tenants.offset // WORD_BYTES
_ORDERS_BUFFERS = MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory


def gap_at(shader: Shader, kind: SiteKind, at: Instruction, reason: str) -> Site:
    """A site that makes a check incomplete if it fires, for a reason that lies at one place."""
    return replace(shader.site(UNDECIDED, at, reason, ()), missed_check=kind.name)


class Shadow:
    """Get it with `Emitter.helper`. Code that uses it must lie in a `when_followed` block."""

    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        editor = self._editor = emitter.editor
        self._emitter = emitter
        self._shader = shader
        self._workspace = emitter.helper(WorkspaceMemory)
        self._cells = emitter.helper(Cells, shader)
        self._rows = self._planes = 0
        # The shadow's number, from 1, or 0 if the workgroup has none.
        self._number = emitter.variable(editor.uint)
        self._counter = emitter.variable(editor.uint)
        self._index = emitter.variable(editor.uint)
        self._count = emitter.variable(editor.uint)
        self._sizes = [emitter.variable(editor.uint) for _ in range(3)]
        self._corner = [emitter.variable(editor.uint) for _ in range(3)]
        self._gap_reports: list[int] = []
        for barrier in workgroup_barriers(shader):
            barrier.order_buffers(editor)
        emitter.at_start.append(self._enter)
        emitter.at_end.append(self._leave)

    def serve(self, kind: SiteKind) -> None:
        """Makes the check incomplete whenever a workgroup of the sample gets no shadow."""
        too_large = "they have too many invocations or too much shared memory"
        busy = f"over {SHADOWS} ran at once; choose fewer with --group"
        with Function(self._editor, [self._editor.bool] * 2) as code:
            pairs = zip(code.parameters, (too_large, busy), strict=True)
            self._emitter.defer(code, [Report(c, self.gap(kind, text), []) for c, text in pairs])
        self._gap_reports.append(code.id)

    def gap(self, kind: SiteKind, reason: str) -> Site:
        """Some invocation of each workgroup that the check has missed must report this."""
        site = self._shader.site(UNFOLLOWED, self._shader.module.all(Op.Label)[0], reason, ())
        return replace(site, missed_check=kind.name)

    def new_row(self) -> int:
        assert self._rows < _MOST_ROWS
        self._rows += 1
        return self._rows - 1

    def new_planes(self, count: int) -> range:
        self._planes += count
        return range(self._planes - count, self._planes)

    def is_followed(self, code: Code) -> int:
        return code.is_set(code.uint(Op.Load, self._number))

    @contextmanager
    def when_followed(self, code: Function) -> Iterator[None]:
        with code.when(self.is_followed(code)):
            yield

    def own_index(self, code: Code) -> int:
        return code.uint(Op.Load, self._index)

    def invocations(self, code: Code) -> int:
        return code.uint(Op.Load, self._count)

    def global_id(self, code: Code, index: int) -> list[int]:
        """Of the invocation of this workgroup that has this local index."""
        axes = []
        for size_variable, corner in zip(self._sizes, self._corner, strict=True):
            size = code.uint(Op.Load, size_variable)
            axes.append(
                code.uint(Op.IAdd, code.uint(Op.Load, corner), code.uint(Op.UMod, index, size))
            )
            index = code.uint(Op.UDiv, index, size)
        return axes

    def in_row(self, code: Code, row: int, index: int) -> int:
        """Returns a pointer. `row` is a word."""
        return self._word(code, code.uint(Op.IAdd, code.by(Op.IMul, row, MOST_INVOCATIONS), index))

    def in_plane(self, code: Code, plane: int, cell: int) -> int:
        """Returns a pointer."""
        start = code.by(Op.IAdd, code.by(Op.IMul, self._cells.total, plane), _PLANES_START)
        return self._word(code, code.uint(Op.IAdd, start, cell))

    def load(self, code: Code, pointer: int) -> int:
        return self._emitter.atomic(code, Op.AtomicLoad, pointer)

    def store(self, code: Code, pointer: int, word: int) -> None:
        relaxed = self._editor.u32(MemorySemantics.Relaxed)
        code.do(Op.AtomicStore, pointer, self._emitter.device_scope, relaxed, word)

    def clear(self, code: Function, planes: range) -> None:
        """All invocations must do this together, and `wait` afterwards."""
        code.do(Op.Store, self._counter, self.own_index(code))
        end = code.by(Op.IMul, self._cells.total, len(planes))
        with code.count_up(self._counter, end, step=self.invocations(code)) as place:
            self.store(code, self.in_plane(code, planes.start, place), self._editor.u32(0))

    def wait(self, code: Code) -> None:
        u32, semantics = self._editor.u32, _ORDERS_BUFFERS | MemorySemantics.WorkgroupMemory
        code.do(Op.ControlBarrier, u32(Scope.Workgroup), u32(Scope.Workgroup), u32(semantics))

    def _word(self, code: Code, index: int) -> int:
        start = code.by(
            Op.IMul, code.by(Op.ISub, code.uint(Op.Load, self._number), 1), SHADOW_WORDS
        )
        start = code.by(Op.IAdd, start, SHADOWS_OFFSET // WORD_BYTES)
        return self._workspace.word(code, code.uint(Op.IAdd, start, index))

    def _enter(self, start: Start) -> None:
        prologue, code, u32 = start.prologue, start.prologue.code, self._editor.u32
        code.do(Op.Store, self._number, u32(0))
        if prologue.stage not in WORKGROUP_STAGES:
            return
        sizes = Sizes(self._editor).of_workgroup(prologue.entry)
        self._note_place(prologue, sizes)
        mailbox = Mailbox(self._shader, self._emitter, prologue)
        is_leader = code.test(Op.IEqual, self.own_index(code), u32(0))
        is_chosen = code.all(
            [is_sampled(prologue, start.filters, sizes), self._workspace.exists(code)]
        )
        with code.when(is_chosen):
            # Either of two invocations may be the one that reports, so --only keeps both.
            code.do(Op.Store, start.keeps_traps, start.is_launch_kept)
            with code.when(is_leader):
                mailbox.put(code, self._take(code, start.is_launch_kept))
            self._order_tenants(code)
            self.wait(code)
            code.do(Op.Store, self._number, mailbox.get(code))
            self.wait(code)
            with code.when(is_leader):
                mailbox.put(code, u32(0))
            with self.when_followed(code):
                self.clear(code, range(self._planes))
                for row in range(self._rows):
                    self.store(code, self.in_row(code, u32(row), self.own_index(code)), u32(0))
            self.wait(code)

    def _note_place(self, prologue: Prologue, sizes: list[int]) -> None:
        code = prologue.code
        code.do(Op.Store, self._index, *prologue.load(BuiltIn.LocalInvocationIndex))
        code.do(Op.Store, self._count, code.uint(Op.IMul, code.uint(Op.IMul, *sizes[:2]), sizes[2]))
        for axis, group in enumerate(prologue.load(BuiltIn.WorkgroupId)):
            code.do(Op.Store, self._sizes[axis], sizes[axis])
            code.do(Op.Store, self._corner[axis], code.uint(Op.IMul, group, sizes[axis]))

    def _take(self, code: Function, is_wanted: int) -> int:
        """Returns the number of a shadow that was free, or 0."""
        u32, count = self._editor.u32, self.invocations(code)
        most_cells = (SHADOW_WORDS - _PLANES_START) // max(self._planes, 1)
        fits = code.test(Op.ULessThanEqual, count, u32(MOST_INVOCATIONS))
        if self._planes:
            fits = code.all(
                [fits, code.test(Op.ULessThanEqual, self._cells.total, u32(most_cells))]
            )
        code.do(Op.Store, self._counter, u32(0))

        def goes_on() -> int:
            has_more = code.test(Op.ULessThan, code.uint(Op.Load, self._counter), u32(SHADOWS))
            return code.all([is_wanted, fits, has_more, code.negated(self.is_followed(code))])

        with code.repeat(goes_on):
            number = code.by(Op.IAdd, code.uint(Op.Load, self._counter), 1)
            relaxed = u32(MemorySemantics.Relaxed)
            tenants = self._emitter.atomic(
                code, Op.AtomicCompareExchange, self._tenants(code, number), relaxed, count, u32(0)
            )
            code.do(
                Op.Store, self._number, code.uint(Op.Select, code.is_set(tenants), u32(0), number)
            )
            code.do(Op.Store, self._counter, number)
        is_busy = code.all([fits, code.negated(self.is_followed(code))])
        for function in self._gap_reports:
            code.call(function, code.negated(fits), is_busy)
        return code.uint(Op.Load, self._number)

    def _leave(self, code: Function) -> None:
        with self.when_followed(code):
            self._order_tenants(code)
            tenants = self._tenants(code, code.uint(Op.Load, self._number))
            self._emitter.atomic(code, Op.AtomicISub, tenants, self._editor.u32(1))

    def _tenants(self, code: Code, number: int) -> int:
        return self._workspace.word(code, code.by(Op.IAdd, number, _TENANTS - 1))

    def _order_tenants(self, code: Code) -> None:
        """Puts all that one workgroup did in a shadow before all that the next one does."""
        code.do(Op.MemoryBarrier, self._emitter.device_scope, self._editor.u32(_ORDERS_BUFFERS))
