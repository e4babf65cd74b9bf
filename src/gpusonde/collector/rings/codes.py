"""The notices about counters that lie in a device's own memory."""

from gpusonde.events.notices import Code, Missed, Weight

COUNTS_UNCOPIED = Code(
    "counts_uncopied",
    Weight.PROBLEM,
    "the last counts may be too low: they were still on the device when its work was cut off, so "
    "messages that were dropped or past a limit may be uncounted",
    (Missed.SHADER_WORK,),
)
UPLOADS_UNORDERED = Code(
    "uploads_unordered",
    Weight.PROBLEM,
    "counts and findings may be wrong: one queue was held up for seconds with gpusonde's own data "
    "still on it, and another had to go ahead; turn on Resizable BAR, or use one queue",
    (Missed.SHADER_WORK,),
    lasts=True,
)
