"""The scopes of `uninit` and `races` are those of the release which made the trace."""

import pytest

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.scope import scope_of
from gpusonde.events.coverage import Coverage, Plan


@pytest.mark.parametrize("check", ["uninit", "races"])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_trace_that_left_buffers_out_does_not_claim_them(check, is_new):
    record = RunRecord(Coverage(Plan(counts_workgroups=is_new)))
    assert ("buffers" in scope_of(record, check).within) == is_new
