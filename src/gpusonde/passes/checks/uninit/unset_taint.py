"""The taint whose origins are unset variables and reads of buffers."""

from collections.abc import Sequence

from gpusonde.passes.checks.uninit.buffer_reads import BufferReads
from gpusonde.passes.device.marks.taint import Taint
from gpusonde.passes.device.unset_origins import UnsetOrigins
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access


class UnsetTaint(Taint):
    def __init__(self, shader: Shader, shared: Sequence[Access], reads: BufferReads) -> None:
        self.reads = reads
        unset = UnsetOrigins(shader, shared)
        first = len(unset.origins)
        of_reads = {result: first + group for result, group in reads.group_of.items()}
        super().__init__(shader, unset.origins | of_reads, unset.followed, reads.judged)
