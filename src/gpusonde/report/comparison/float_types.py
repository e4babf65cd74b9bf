"""What a comparison across float types adds, as text and as a record."""

import math
from collections.abc import Iterator
from typing import Any

from gpusonde.analysis.comparison.result import Comparison, Jump
from gpusonde.report.comparison.bindings import launch_text


def jump_headline(both: str, jump: Jump) -> str:
    """`both` names the runs."""
    if not math.isfinite(jump.after):
        change = "where their counts of values, NaNs or infinities, or their places, differ"
    elif jump.before:
        change = f"where the error jumps from {jump.before:.2g} to {jump.after:.2g}"
    else:
        change = f"where the error jumps to {jump.after:.2g}"
    return f"{both} part at {launch_text(jump.launch)}, {change}."


def jump_lines(result: Comparison) -> Iterator[str]:
    """For the verdict, after its first line."""
    jump = result.jump
    if jump is None:
        return
    if rounding := jump.rounding:
        if not result.parting:
            yield f"But precision is lost at {launch_text(jump.launch)}, and the error then rises."
        yield (
            f"Its values lie near {rounding.mean:.3g} with a standard deviation of "
            f"{rounding.spread:.2g}, and {rounding.type} has steps of {rounding.step:.2g} there, "
            f"so rounding them makes an error of {jump.after:.2g} of that deviation."
        )
    if jump.first_beyond and jump.first_beyond != jump.launch:
        yield f"The tolerance is first exceeded at {launch_text(jump.first_beyond)}."


def jump_record(jump: Jump) -> dict[str, Any]:
    return {
        "record": "jump",
        "launch": jump.launch["launch"],
        "kernel": jump.launch["kernel"],
        "before": jump.before,
        "after": jump.after if math.isfinite(jump.after) else None,
        "rounding": jump.rounding and jump.rounding._asdict(),
        "first_beyond": jump.first_beyond and jump.first_beyond["launch"],
    }
