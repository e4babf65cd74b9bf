"""The table of cases. A new check adds its rows here.

A case runs a job with `Bench.observe`, and returns what it proved. Otherwise it raises
`CaseFailed`, usually through `require`, or `NotOffered`. No shader may loop without a bound.
"""

from collections.abc import Callable
from functools import partial

from gpusonde.doctor.conformance import (
    bindings,
    checks,
    cutting,
    digests,
    findings,
    floods,
    formats,
    launches,
    proofs,
    stages,
    traps,
)
from gpusonde.doctor.conformance.bench import Bench
from gpusonde.spirv.ir.spec import ExecutionModel
from gpusonde.wire.control import Sharing

Case = Callable[[Bench], str]

CASES: dict[str, Case] = {
    # First, since the runs of the other cases go by what it remembers.
    "planted bugs": proofs.renew,
    "formats: bool, 32-bit": partial(formats.prints, formats.BASIC),
    "formats: 8-bit": partial(formats.prints, formats.INT8),
    "formats: 16-bit": partial(formats.prints, formats.INT16),
    "formats: 64-bit": partial(formats.prints, formats.INT64),
    "formats: half": partial(formats.prints, formats.HALF),
    "formats: double": partial(formats.prints, formats.DOUBLE),
    "flood": floods.flood_that_fits,
    "flood: NaNs": floods.flood_of_nans,
    "sharing: import": partial(floods.overflow, Sharing.IMPORT),
    "sharing: dma-buf": partial(floods.overflow, Sharing.DMA_BUF),
    "sharing: copy": partial(floods.overflow, Sharing.COPY),
    "kill": floods.kill,
    "trap: a NaN": traps.finds_nan,
    "trap: made NaNs": traps.finds_made_nans,
    "trap: clean": traps.calls_clean,
    "check: bugs": checks.finds_bugs,
    "check: unwritten": checks.finds_unwritten,
    "check: clean": checks.calls_clean,
    "check: buffer races": checks.finds_buffer_races,
    "check: hazards": checks.finds_hazards,
    "check: precision": checks.measures_precision,
    "check: findings": findings.origin_and_suppression,
    "stage: vertex": partial(stages.prints_and_traps, ExecutionModel.Vertex),
    "stage: fragment": partial(stages.prints_and_traps, ExecutionModel.Fragment),
    "digests": digests.summarise_and_dump,
    "bindings": bindings.at_offsets,
    "cut and replay": cutting.cut_and_replay,
    "launch numbers": launches.numbers,
    "timing": launches.timing,
}
