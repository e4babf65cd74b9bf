"""What two runs may still differ in when a comparison finds them the same."""

from collections.abc import Iterator

from gpusonde.analysis.comparison.result import Comparison

_LAST_STORE = (
    "which of several stores to one element came last, and which operation an atomic does; "
    "--dump in both runs compares these"
)
_RACING_STORES = (
    "which of two racing stores came last, and the order of several invocations' atomics"
)
_NOT_STORED = "copies, fills and the host's writes, where a buffer is bound, and stored pointers"
_NOT_BOUND = (
    "copies, fills, the host's writes, where the host reads, attachments, and stored pointers"
)
_DRAWS = "blending, depth and stencil tests, and vertex outputs that no fragment shows"
_BARRIERS = "a barrier that is missing between two launches, since digests run them one at a time"
_ORDER = "whether launches that changed places write the same memory"
_ORDER_IN_DUMPS = "--dump in both runs tells if they leave different values at one binding"
FEW_ELEMENTS = (
    "a few wrong elements among many, or small ones beside far larger ones, under a tolerance; "
    "--dump in both runs compares each element"
)


def blind_spots(result: Comparison, has_final_values: bool, has_draws: bool) -> Iterator[str]:
    """Only those that apply to these runs, the likeliest to matter first."""
    if result.admitted and not all(run.plan.dumps for run in result.runs):
        yield FEW_ELEMENTS
    if result.moved:
        yield _ORDER if has_final_values else f"{_ORDER}; {_ORDER_IN_DUMPS}"
    yield _RACING_STORES if has_final_values else _LAST_STORE
    if has_draws:
        yield _DRAWS
    yield _NOT_BOUND if result.bindings.is_compared else _NOT_STORED
    yield _BARRIERS
