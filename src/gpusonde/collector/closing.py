"""What to tell the user at the end: what was lost, what was found, and why nothing printed."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import asdict

from gpusonde.collector.naming_advice import naming_advice
from gpusonde.collector.shaders.service import ROBUST_BUFFERS, ROBUST_IMAGES
from gpusonde.collector.site_notices import unshown_finding
from gpusonde.collector.state import CollectorState
from gpusonde.collector.tally import Tally
from gpusonde.events import codes
from gpusonde.events.notices import Notice
from gpusonde.events.origins import origin_text
from gpusonde.events.sightings import Sighting
from gpusonde.events.site_kinds import (
    BEGUN,
    BOUNDS,
    CHOSEN,
    CUT_SHORT,
    DIGEST,
    ENDED,
    FINDING_KINDS,
    NEVER_ROBUST,
    PRECISION,
    RACES,
    ROUNDED,
    SAME_WRITES,
    UNDECIDED,
    UNFOLLOWED,
    SiteKind,
)
from gpusonde.events.sites import Site
from gpusonde.request.options import Options
from gpusonde.request.parsers import round_up_slots
from gpusonde.runtimes.registry import RUNTIMES
from gpusonde.wire import ring


def closing_notices(collector: CollectorState) -> Iterator[Notice]:
    tally, options, sites = collector.tally, collector.options, collector.context.sites.sites
    yield from collector.shaders.replacer.unmatched()
    if tally.has_creation_failure and not tally.devices:
        # Its notice has said it all.
        return
    for runtime in RUNTIMES.values():
        if runtime in tally.devices or not tally.devices:
            yield from runtime.explain_environment(collector.environment, runtime in tally.devices)
    yield from _losses(tally, sites)
    if tally.devices and not any(runtime.runs_shaders for runtime in tally.devices):
        if options.inspection:
            yield codes.NOTHING_TO_INSPECT()
        return
    keeps_nothing = options.launch_filter and tally.devices and not tally.has_wanted_launch
    if keeps_nothing:
        yield _no_launch_kept(collector)
    elif tally.launched_kernels:
        yield from _unmatched_globs(collector)
    yield from collector.shaders.watches.unmatched(
        list(collector.context.kernels.by_number.values())
    )
    if not keeps_nothing and not tally.damaged:
        yield from _absences(tally, sites, options)
    findings = [*_findings(tally, sites, _sightings(collector)), *_hazards(collector)]
    findings += _precision_findings(collector)
    if findings:
        # A site may have been counted and have had no record.
        collector.sink.sites(sites)
    yield from findings
    yield from _remarks(tally, sites, collector.shaders.enabled)
    yield from naming_advice(tally, sites, options)
    has_tensors = any(not site.kind.is_in_shader for site in sites)
    is_silent = options.messages and not tally.saw_messages and not has_tensors
    if is_silent and not keeps_nothing and (reason := _why_silent(collector)):
        yield reason


def _no_launch_kept(collector: CollectorState) -> Notice:
    options, tally = collector.options, collector.tally
    kernels = list(collector.context.kernels.by_number.values())
    return codes.NO_LAUNCH_KEPT(
        filters=[" ".join(each) for each in options.launch_options()],
        kernels=sorted({each.name for each in kernels if options.launch_filter.kernels}),
        launches=tally.last_launch,
        frames=tally.last_frame,
    )


def _unmatched_globs(collector: CollectorState) -> Iterator[Notice]:
    by_number = collector.context.kernels.by_number
    launched = [by_number[number] for number in collector.tally.launched_kernels]
    for glob in collector.options.launch_filter.unmatched(launched):
        names = sorted({each.name for each in launched})
        yield codes.KERNEL_UNMATCHED(glob=shlex.quote(glob), kernels=names)


def _losses(tally: Tally, sites: Sequence[Site]) -> Iterator[Notice]:
    if tally.lost_events:
        yield codes.EVENTS_LOST(count=tally.lost_events)
    if tally.damaged:
        yield codes.RING_DAMAGED()
    elif tally.uncopied:
        yield codes.RING_UNCOPIED()
    if tally.lost_slots:
        yield codes.SLOTS_LOST(count=tally.lost_slots)
    if tally.damaged:
        # The device's counts cannot be trusted.
        return
    for number, count in sorted(tally.dropped.items()):
        yield codes.MESSAGES_DROPPED(site=number, location=sites[number].location, count=count)
    for number, count in sorted(tally.unattributed.items()):
        yield codes.FINDINGS_UNATTRIBUTED(site=number, location=sites[number].location, count=count)
    if tally.dropped:
        yield _ring_was_full(tally.largest_burst, tally.full_ring_slots)
    for number, count in sorted(tally.over_limit.items()):
        site = sites[number]
        if site.kind == UNFOLLOWED:
            yield codes.GROUPS_UNFOLLOWED(
                checks=[site.missed_check], shader=site.shader, count=count, reason=site.format
            )
        elif site.kind == UNDECIDED:
            yield codes.INVOCATIONS_UNDECIDED(
                checks=[site.missed_check], location=site.location, count=count, reason=site.format
            )
        elif site.kind == DIGEST:
            yield codes.DIGESTS_LOST(checks=[DIGEST.name], shader=site.shader, count=count)
        elif site.kind == ROUNDED:
            yield codes.ERRORS_LOST(checks=[PRECISION.name], shader=site.shader, count=count)
        elif not (site.kind.finding or site.kind.is_trap):
            yield codes.PAST_LIMIT(site=number, location=site.location, count=count)


def _absences(tally: Tally, sites: Sequence[Site], options: Options) -> Iterator[Notice]:
    """See passes/completion.py."""
    counts: defaultdict[SiteKind, Counter[str]] = defaultdict(Counter)
    for number, count in tally.over_limit.items():
        counts[sites[number].kind][sites[number].shader] += count
    checks = [kind.name for kind in options.inspection.traps]
    if options.inspection.digests:
        checks.append(DIGEST.name)
    for shader, count in (counts[BEGUN] - counts[ENDED]).items():
        yield codes.INVOCATIONS_UNENDED(checks=checks, shader=shader, count=count)
    for shader, count in counts[CUT_SHORT].items():
        yield codes.LOOPS_CUT_SHORT(shader=shader, count=count)
    if not counts[CHOSEN] and tally.last_launch and any(site.kind == CHOSEN for site in sites):
        filters = " ".join(map(" ".join, options.filter_options()))
        yield codes.NO_INVOCATION_KEPT(checks=checks, filters=filters)


def _ring_was_full(largest_burst: int, slots: int) -> Notice:
    # A burst may begin while a little of the one before is still unread.
    with_margin = largest_burst + largest_burst // (ring.NEARLY_EMPTY_DIVISOR - 1)
    needed = max(round_up_slots(with_margin), slots * 2)
    code = codes.RING_FULL if needed <= ring.MAX_SLOTS else codes.RING_FULL_AT_ANY_SIZE
    return code(size=slots * ring.SLOT_BYTES, needed=needed * ring.SLOT_BYTES)


def _sightings(collector: CollectorState) -> Mapping[int, list[Sighting]]:
    """By site, with the lines that made their resources."""
    sightings = collector.tally.sightings
    if not sightings:
        return {}
    # Slow to import.
    from gpusonde.collector.creating_calls import with_creating_calls

    return with_creating_calls(sightings, collector.context)


def _hazards(collector: CollectorState) -> list[Notice]:
    if not collector.tally.hazards:
        return []
    # Slow to import.
    from gpusonde.collector.hazard_notices import hazard_notices

    return hazard_notices(collector.tally.hazards.values(), collector.context)


def _precision_findings(collector: CollectorState) -> Iterator[Notice]:
    context = collector.context
    for number, losses in sorted(collector.tally.losses.by_site.items()):
        site, firing = context.sites.sites[number], losses.first.firing
        yield unshown_finding(number, site)(
            checks=[PRECISION.name],
            count=losses.launches,
            first=origin_text(firing.origin, context.kernels.by_number),
            firing=asdict(firing),
            text=f"{site.format}: {losses}",
        )


def _findings(
    tally: Tally, sites: Sequence[Site], sightings: Mapping[int, list[Sighting]]
) -> Iterator[Notice]:
    counts = Counter(tally.delivered)
    if not tally.damaged:
        counts += tally.dropped + tally.over_limit
    for kind in FINDING_KINDS.values():
        own = {n: count for n, count in sorted(counts.items()) if sites[n].kind == kind}
        for number, count in own.items():
            if not _only_relays(tally, sites, number, own):
                yield _site_findings(tally, sites, number, count, sightings.get(number, []))
    for number, count in sorted(counts.items()):
        site = sites[number]
        if site.kind.note_of:
            yield codes.UNUSED_VALUE(
                checks=[site.kind.note_of],
                shader=site.shader,
                location=site.location,
                file=site.file,
                line=site.line,
                what=site.format.replace("%%", "%"),
                count=count,
            )


def _only_relays(tally: Tally, sites: Sequence[Site], number: int, fired: Collection[int]) -> bool:
    """Whether it is a store, and another site of its shader had reported the value by then."""
    if not sites[number].is_relayed:
        return False
    own = tally.first_findings.get(number)
    for other in fired:
        if sites[other].shader == sites[number].shader and not sites[other].is_relayed:
            first = tally.first_findings.get(other)
            if not (own and first and own.is_before(first)):
                return True
    return False


def _remarks(
    tally: Tally, sites: Sequence[Site], enabled: Mapping[str, Set[str]]
) -> Iterator[Notice]:
    fired = [sites[number] for number in sorted({*tally.delivered, *tally.over_limit})]
    # Where a line has a true race, as `sum += 1` has, equal values are no comfort.
    racing = {site.location for site in fired if site.kind == RACES}
    for location in dict.fromkeys(site.location for site in fired if site.kind == SAME_WRITES):
        if location not in racing:
            yield codes.SAME_WRITES(location=location)
    features: set[str] = set()
    for site in fired:
        if site.kind == BOUNDS and site.binding and not site.format.startswith(NEVER_ROBUST):
            features |= enabled[site.shader] & (ROBUST_IMAGES if site.is_texel else ROBUST_BUFFERS)
    if features:
        yield codes.ROBUST_ACCESS(features=sorted(features))


def _site_findings(
    tally: Tally, sites: Sequence[Site], number: int, count: int, sightings: list[Sighting]
) -> Notice:
    site, first = sites[number], tally.first_findings.get(number)
    unshown, shown = tally.first_unshown.get(number), tally.delivered[number]
    if unshown and (first is None or unshown.is_before(first)):
        first = unshown
    return codes.SITE_FINDINGS(
        checks=[site.kind.name],
        site=number,
        shader=site.shader,
        instruction=site.instruction,
        location=site.location,
        count=count,
        shown=shown,
        source=site.source,
        first=first.origin if first else "",
        is_load=site.is_load,
        firing=asdict(first.firing) if first and first.firing else None,
        sightings=[asdict(each) for each in sightings],
    )


def _why_silent(collector: CollectorState) -> Notice | None:
    tally, options, shaders = collector.tally, collector.options, collector.shaders
    if not tally.devices:
        for runtime in RUNTIMES.values():
            if reason := runtime.explain_silence(collector.environment, runtime in tally.probes):
                return reason
        return codes.SILENT_WITHOUT_PROBE()
    has_sites = bool(collector.context.sites.sites)
    if collector.sink.missed_shader_work:
        # A trap is silent when all is well, and its verdict says what it missed.
        if options.inspection.watches or shaders.printing or not options.inspection:
            return codes.SILENT_WITH_GAPS()
        return None
    filters = list(dict(options.filter_options()))
    if options.filters.limit == 0:
        filters.append("--limit")
    if options.inspection.when and shaders.watches.is_watching:
        filters.append("--when")
    if has_sites and filters and (shaders.printing or shaders.watches.is_watching):
        return codes.SILENT_BY_FILTER(filters=filters)
    if shaders.watches.is_watching:
        return codes.SILENT_WATCH()
    if options.inspection:
        # Each watch and trap gives its own reason, unless it had nothing to look at.
        return None if shaders.has_instrumented else codes.SILENT_WITHOUT_PIPELINE()
    if not shaders.printing:
        return codes.SILENT_WITHOUT_PRINTF() if options.expects_prints else None
    if not has_sites:
        return codes.SILENT_UNUSED_SHADERS(count=len(shaders.printing))
    return codes.SILENT_UNREACHED(count=len(shaders.printing))
