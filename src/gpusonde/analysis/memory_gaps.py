"""What a capture's memory events leave open, though none of them is missing."""

from collections.abc import Iterable, Iterator

from gpusonde.analysis.record import Peak
from gpusonde.events.notices import Code, Missed, Notice, Weight

PEAK_UNSEEN = Code(
    "peak_unseen",
    Weight.PROBLEM,
    "{locality} on device {device} may have peaked at up to {size:,} B, over the limit of "
    "{limit:,} B: the device gives only totals, and an earlier peak hides this one; use a new "
    "device",
    (Missed.ALLOCATIONS,),
)
LEAK_OR_POOL = Code(
    "leak_or_pool",
    Weight.PROBLEM,
    "{size:size} in {count:count block}{place} is still live, and gpusonde cannot tell a leak "
    "from a pool's spare block; let the pool grow in a fixture, or trim it in the test",
    (Missed.ALLOCATIONS,),
)


def unseen_peaks(bounds: Iterable[Peak], limit: int) -> Iterator[Notice]:
    for device, locality, size in bounds:
        if size > limit:
            yield PEAK_UNSEEN(device=device.number, locality=locality.value, size=size, limit=limit)
