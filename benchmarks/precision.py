"""What the precision check costs a model that computes in halves."""

from pathlib import Path

import llama
from running import GPUSONDE

from benchmarks.measuring import execute, medians, report


def measured_llama(folder: Path) -> None:
    """The status of a check is 0 only if it was complete and found nothing."""
    command = [*llama.ENV_COMMAND, *llama.command()]
    checked = [GPUSONDE, "check", "--checks", "precision", "--", *command]
    # The median of three leaves out the run that fills the cache.
    times = medians(
        3,
        alone=lambda: execute(command, folder).seconds,
        checked=lambda: execute(checked, folder).seconds,
    )
    basis = f"{times['checked']:.2f} s against {times['alone']:.2f} s"
    report("llama.cpp, precision, warm", times["checked"] / times["alone"], "x", basis, most=2.5)
