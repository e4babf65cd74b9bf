"""Findings as a SARIF 2.1.0 log, which code hosts show beside the source."""

from collections.abc import Sequence

from gpusonde.analysis.saved_run import SavedRun


def sarif_log(runs: Sequence[SavedRun]) -> bytes:
    raise NotImplementedError
