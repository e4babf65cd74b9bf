"""Reports the use of a value that nothing has set.

To copy such a value, or to compute with it, is no bug. So each value that may be unset gets a mark,
which follows it until it decides a branch or an index, or leaves the shader.
"""

from functools import cached_property

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.uninit.blind_spots import BLIND_SPOTS, UNJUDGED_READS
from gpusonde.passes.checks.uninit.buffer_marks import BufferMarks
from gpusonde.passes.checks.uninit.buffer_reads import BufferReads
from gpusonde.passes.checks.uninit.declarations import Declarations
from gpusonde.passes.checks.uninit.shared_marks import SharedMarks
from gpusonde.passes.checks.uninit.unset_taint import UnsetTaint
from gpusonde.passes.checks.uninit.unset_uses import UnsetUses
from gpusonde.passes.device.buffer_lengths import BufferLengths
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks.following import MarkFollower
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import StorageClass


class UninitPass(CheckPass):
    kind = UNINIT
    blind_spots = BLIND_SPOTS

    def add_tests(self) -> int:
        cells = self.emitter.helper(Cells, self.shader)
        cells.report_gaps(self.report, UNINIT)
        lengths = self.emitter.helper(BufferLengths, self.inspection)
        reads = BufferReads(self.shader, may_alias=not lengths.may_be_mapped)
        if reads.has_unjudged:
            self.report.out_of_scope.append((UNINIT, UNJUDGED_READS))
        taint = UnsetTaint(self.shader, cells.accesses, reads)
        return _UnsetValues(self.shader, self.emitter, taint, lengths).add_tests()


class _UnsetValues(MarkFollower):
    def __init__(
        self, shader: Shader, emitter: Emitter, taint: UnsetTaint, lengths: BufferLengths
    ) -> None:
        super().__init__(shader, emitter, taint)
        self._reads = taint.reads
        self._buffers = BufferMarks(emitter, self.marks, taint, lengths)
        self._uses = UnsetUses(shader, emitter, taint, self.flow, self._buffers)

    def add_tests(self) -> int:
        # Even a shader that only copies must get zeros in place of the pattern.
        for result, read in self._reads.judged.items():
            self.flow.known[result] = self._buffers.follow(read)
            self.emitter.has_records = True
        if self._uses.tainted:
            self._reset_in_loops()
            self.follow_module()
        return self._uses.count

    def _reset_in_loops(self) -> None:
        storage = self.shader.pointers.storage
        local = [each for each in self.taint.origins if storage(each) == StorageClass.Function]
        for variable, loop in Declarations(self.shader).in_loops(local):
            with self.code.before(loop.start):
                self.reset([variable])

    def test_uses(self, instruction: Instruction) -> None:
        self._uses.test(instruction)

    @cached_property
    def shared_memory(self) -> SharedMarks:
        return SharedMarks(self.shader, self.emitter, self.marks, self.taint)
