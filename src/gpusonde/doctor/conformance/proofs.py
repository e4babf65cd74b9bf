"""Each check finds the bug that a run plants before it trusts a driver."""

import time

from gpusonde.collector.proofs.proving import MOST_SECONDS, prove
from gpusonde.doctor.conformance.bench import Bench, NotOffered, OutOfTime, require
from gpusonde.doctor.identities import own_target
from gpusonde.doctor.proof.plants import CHECKS


def renew(bench: Bench) -> str:
    """The results take the place of those that were remembered."""
    if bench.device.compute_family is None:
        raise NotOffered("the device has no compute queue")
    start = time.monotonic()
    answer = prove(
        own_target(bench.device), CHECKS, seconds=min(MOST_SECONDS, bench.deadline - start)
    )
    if answer.obstacle and time.monotonic() > bench.deadline:
        raise OutOfTime
    missed = [check for check, is_found in answer.results.items() if not is_found]
    require(not missed, f"the planted bug was missed by {', '.join(missed)}")
    require(not answer.obstacle, answer.obstacle)
    return f"all {len(CHECKS)} found in {time.monotonic() - start:.1f} s, and remembered"
