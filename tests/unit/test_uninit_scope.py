"""The scope of `uninit` is that of the release which made the trace."""

import pytest

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.scope import scope_of
from gpusonde.events.coverage import Coverage, OutOfScope


@pytest.mark.parametrize(
    ("blind_spot", "has_buffers"),
    [("buffers that nothing has written", False), ("images that nothing has written", True)],
)
def test_a_trace_that_left_buffers_out_does_not_claim_them(blind_spot, has_buffers):
    record = RunRecord(Coverage(out_of_scope=[OutOfScope("uninit", "shader", blind_spot)]))
    assert ("new buffers" in scope_of(record, "uninit").within) == has_buffers
