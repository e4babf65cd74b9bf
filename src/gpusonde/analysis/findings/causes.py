"""Tells the sites where a bug arises from those that only show what follows from it.

The device knows where a NaN was made, loaded or passed on, but not whose NaN a load got. So a site
follows from an earlier one if that one's value could have reached it: by the order of their
launches, and by the ranges that those had bound for writing. Where the load's range is not known,
it goes by the sort of memory that each stage writes. In doubt a site is an origin, since that hides
nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from gpusonde.analysis.findings.fired_sites import FiredSite
from gpusonde.events.arithmetic_problems import NAN_OPERAND
from gpusonde.events.firings import Firing
from gpusonde.events.sightings import Sighting
from gpusonde.events.site_kinds import ARITHMETIC, BARRIER, INF, NAN, RACES, UNINIT, SiteKind
from gpusonde.spirv.ir.spec import Op
from gpusonde.wire.ring import Stage

_BUFFER, _IMAGE, _SHARED = "buffer", "image", "shared"
_FROM_EARLIER_STAGE = ("input", "payload")
# Where a stage usually leaves its results for later launches.
_OUTPUTS: dict[int, set[str]] = {
    Stage.COMPUTE: {_BUFFER, _IMAGE},
    Stage.RAY_GENERATION: {_BUFFER, _IMAGE},
    Stage.FRAGMENT: {_IMAGE},
}
_PIPELINE_ORDER = (
    *(Stage.TASK, Stage.MESH, Stage.VERTEX, Stage.TESSELLATION_CONTROL),
    *(Stage.TESSELLATION_EVALUATION, Stage.GEOMETRY, Stage.FRAGMENT),
)
# A kind may follow only from those before it.
_KIND_ORDER = (BARRIER, RACES, INF, NAN)
# These make a NaN from no finite operands, so the infinity need not be among the values shown.
_NAN_ONLY_FROM_INFINITY = (
    *(Op.FAdd, Op.FSub, Op.FMul, Op.VectorTimesScalar),
    *(Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul),
)
# A clamp turns a NaN or an infinity into the largest float, which overflows again later. No sound
# data comes this near to it.
_HUGE, _PAST_FLOATS = 2.0**120, 2.0**128
_IN_SHARED_MEMORY = {RACES: (BARRIER,), UNINIT: (BARRIER, RACES)}


@dataclass
class Chain:
    """An origin, and what follows from it."""

    origin: FiredSite
    consequences: list[FiredSite] = field(default_factory=list)
    twins: list[FiredSite] = field(default_factory=list)  # of its sites; see `twins_of`

    @property
    def sites(self) -> list[FiredSite]:
        return [self.origin, *self.consequences]


def in_causal_order(sites: Iterable[FiredSite]) -> list[FiredSite]:
    """By launch. Within one, whatever may be a cause comes before what may follow from it."""

    def key(fired: FiredSite) -> tuple[int, ...]:
        site, first = fired.site, fired.first
        if first is None:
            return (1, fired.number)
        stage = _index(_PIPELINE_ORDER, first.stage)
        is_derived = site.is_shared or bool(_bad_operands(fired))
        role = 2 if is_derived else int(site.is_load)
        kind = _index(_KIND_ORDER, site.kind)
        return (0, first.process, first.order, stage, role, kind, site.instruction, fired.number)

    return sorted(sites, key=key)


def _index(order: tuple[object, ...], item: object) -> int:
    return order.index(item) if item in order else len(order)


def chains_of(sites: Iterable[FiredSite]) -> list[Chain]:
    """In the order of their origins."""
    chains: list[Chain] = []
    ordered = in_causal_order(sites)
    twins = twins_of(ordered)
    merged = {each for own in twins.values() for each in own}
    for fired in (each for each in ordered if each not in merged):
        if chain := cause_among(chains, fired):
            chain.consequences.append(fired)
        else:
            chains.append(chain := Chain(fired))
        chain.twins += twins.get(fired, ())
    return chains


def twins_of(sites: Sequence[FiredSite]) -> dict[FiredSite, list[FiredSite]]:
    """Returns, for a site that made a NaN or an infinity, those of `arithmetic` at its operation.

    `sqrt(-1)` is one bug, though it fails two checks. The trap's site stands for it, since what
    follows is chained to that.
    """
    traps: dict[tuple[str, int], FiredSite] = {}
    for each in sites:
        if each.site.kind in (NAN, INF) and not each.site.is_load:
            traps.setdefault((each.site.shader, each.site.instruction), each)
    twins = defaultdict(list)
    for each in sites:
        trap = traps.get((each.site.shader, each.site.instruction))
        if trap and each.site.kind == ARITHMETIC and not _bad_operands(each):
            twins[trap].append(each)
    return dict(twins)


def cause_among(
    chains: Iterable[Chain], fired: FiredSite, accepts: Callable[[Chain], bool] = bool
) -> Chain | None:
    """Returns the first chain that leads to the site. All must come before it in causal order."""
    site = fired.site
    if not (
        site.is_load or site.is_shared or site.kind in _IN_SHARED_MEMORY or _bad_operands(fired)
    ):
        return None
    for chain in chains:
        if any(_leads_to(each, fired) for each in chain.sites) and accepts(chain):
            return chain
    return None


def may_be_own_input(chain: Chain, fired: FiredSite) -> bool:
    """Whether it is a load in the origin's own launch, which may as well have read the input."""
    first, own = chain.origin.first, fired.first
    is_from_memory = fired.site.is_load and fired.site.memory not in _FROM_EARLIER_STAGE
    return bool(is_from_memory and first and own and first.order == own.order)


def may_be_copied(load: FiredSite, others: Iterable[FiredSite]) -> bool:
    """Whether it would follow from one of them, had a transfer or an address taken it there."""
    after = load.first
    return bool(after and _first_sightings(load)) and any(
        each.first and after and each.first.is_before(after) for each in others
    )


def _leads_to(cause: FiredSite, effect: FiredSite) -> bool:
    before, after = cause.first, effect.first
    if not (before and after and before.process == after.process):
        return False
    # What first shows several frames later has another cause.
    if after.origin.frame > before.origin.frame + 1:
        return False
    is_same_launch = before.order == after.order
    kind, site = cause.site.kind, effect.site
    if site.is_load:
        return kind == site.kind and _reaches_load(cause, before, effect, after)
    if kind == site.kind == RACES:
        return cause.site.shader == site.shader and _is_same_race(cause, effect)
    if site.kind in _IN_SHARED_MEMORY:
        return is_same_launch and _disorders_shared_memory(cause, effect)
    if kind in _bad_operands(effect):
        if is_same_launch and before.stage == after.stage:
            return effect.may_come_from(cause)
        return kind == NAN or site.kind == INF or _may_be_same_infinity(cause, effect)
    # Two lanes' infinities of opposite signs make a NaN.
    passed_on = (NAN, INF) if site.kind == NAN else (site.kind,)
    return site.is_shared and is_same_launch and kind in passed_on and effect.may_come_from(cause)


def _is_same_race(first: FiredSite, second: FiredSite) -> bool:
    """Either access of a race may report it, and its message names the other."""
    if texts := [each.text for each in second.samples if each.text]:
        return all(f" at {first.site.location}: " in text for text in texts)
    return any(f" at {second.site.location}: " in each.text for each in first.samples)


def _disorders_shared_memory(cause: FiredSite, effect: FiredSite) -> bool:
    kind, site = cause.site.kind, effect.site
    if cause.site.shader != site.shader or kind not in _IN_SHARED_MEMORY[site.kind]:
        return False
    if site.kind == RACES:
        return True
    return site.memory == _SHARED and (kind == BARRIER or effect.may_read_memory_of(cause))


def _may_be_same_infinity(cause: FiredSite, effect: FiredSite) -> bool:
    """A load of an infinity is no finding, so only the sign tells an overflow from a mask."""
    made, used = ({v for each in e.samples for v in each.infinities} for e in (cause, effect))
    return not (made and used) or not made.isdisjoint(used)


def _reaches_load(cause: FiredSite, before: Firing, load: FiredSite, after: Firing) -> bool:
    # The sites of an older trace do not say where they load from.
    memory = load.site.memory or _BUFFER
    if memory in _FROM_EARLIER_STAGE and after.stage != Stage.VERTEX:
        return before.order == after.order and (
            before.stage != after.stage or load.may_come_from(cause)
        )
    if before.order == after.order:
        if cause.site.shader != load.site.shader:
            return False
        return _loads_alike(cause, load) or load.may_come_from(cause)
    # What a draw writes to its attachments has no range.
    may_be_drawn = memory == _IMAGE and before.stage == Stage.FRAGMENT
    if (sightings := _first_sightings(load)) and not may_be_drawn:
        return all(_has_stored(cause, e) or _has_loaded(cause, e) for e in sightings)
    if cause.site.is_load and cause.site.memory == memory and memory in (_BUFFER, _IMAGE):
        # The input still has its NaN.
        return True
    # A vertex's input is read from a buffer.
    return (_BUFFER if memory == "input" else memory) in _OUTPUTS.get(before.stage, ())


def _first_sightings(load: FiredSite) -> list[Sighting]:
    """Those of the launch in which it first fired."""
    first = load.first
    own = (e for e in load.sightings if first and e.firing.process == first.process)
    return [each for each in own if first and each.firing.order == first.order]


def _loads_alike(cause: FiredSite, load: FiredSite) -> bool:
    """Whether two sites of one launch load from the same memory."""
    if cause.sightings and (sightings := _first_sightings(load)):
        reaches = [each.reach for each in cause.sightings if cause.site.is_load]
        return all(any(each.spot.overlaps(own) for own in reaches) for each in sightings)
    binding = load.site.binding
    return cause.site.is_load and bool(binding) and cause.site.binding == binding


def _has_stored(cause: FiredSite, loaded: Sighting) -> bool:
    return any(
        cause.may_have_fired_in(kernel, launch)
        for kernel, launches in loaded.writers
        for launch in launches
    )


def _has_loaded(cause: FiredSite, loaded: Sighting) -> bool:
    """Then the input still has its NaN."""
    spans = (each.spot if cause.is_sampled_whole else each.reach for each in cause.sightings)
    return cause.site.is_load and any(each.overlaps(loaded.spot) for each in spans)


def _bad_operands(fired: FiredSite) -> frozenset[SiteKind]:
    """Which of NaN and infinity every report of it may owe its operands to."""
    shown = [each.non_finite for each in fired.samples if each.text]
    # An assertion's values are only its message.
    if not fired.site.kind.is_trap or fired.site.is_load:
        return frozenset()
    if fired.site.kind == ARITHMETIC and fired.site.format.startswith(NAN_OPERAND):
        return frozenset([NAN])
    if fired.site.kind == INF:
        is_clamped = shown and all(
            _HUGE <= e.largest < _PAST_FLOATS for e in fired.samples if e.text
        )
        return frozenset([NAN, INF] if is_clamped else [])
    is_made_nan = fired.site.kind == NAN and not fired.site.is_relayed
    if is_made_nan and fired.opcode in _NAN_ONLY_FROM_INFINITY:
        return frozenset([INF])
    return frozenset.intersection(*shown) - {fired.site.kind} if shown else frozenset()
