"""What the checks for differences between GPUs cost llama.cpp."""

from pathlib import Path

import llama
from running import GPUSONDE

from benchmarks.measuring import execute, medians, report


def portable_llama(folder: Path) -> None:
    """The status of a check is 0 only if it was complete and found nothing."""
    command = [*llama.ENV_COMMAND, *llama.command()]

    def checked(checks: str) -> float:
        return execute([GPUSONDE, "check", "--checks", checks, "--", *command], folder).seconds

    # The median leaves out the run that fills the driver's cache.
    times = medians(
        5,
        alone=lambda: execute(command, folder).seconds,
        precision=lambda: checked("precision"),
        others=lambda: checked("arithmetic,subgroups"),
    )
    for key, title, most in (
        ("precision", "precision", 2.5),
        ("others", "arithmetic and subgroups", 1.5),
    ):
        basis = f"{times[key]:.2f} s against {times['alone']:.2f} s"
        report(f"llama.cpp, {title}, warm", times[key] / times["alone"], "x", basis, most=most)
