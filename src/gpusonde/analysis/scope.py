"""What a check looked at. A clean verdict holds only within that."""

from dataclasses import dataclass

from gpusonde.analysis.record import RunRecord
from gpusonde.events.checks import LEAK
from gpusonde.events.coverage import Coverage
from gpusonde.events.site_kinds import (
    CHECK_KINDS,
    FINDING_KINDS,
    HAZARDS,
    LOOPS,
    PRECISION,
    RACES,
    SAMPLE,
    TRAP_KINDS,
    UNINIT,
)
from gpusonde.text import counted, one_line, share

# Each ends with what is looked at only in the workgroups that are followed, if anything is.
_MEMORY = {
    RACES.name: "each launch's buffers and images, and shared memory",
    HAZARDS.name: "what launches, transfers and indirect arguments access",
    UNINIT.name: "local and private variables, new buffers, and shared memory",
}
# In a trace that does not count workgroups, which is from before these looked at buffers.
_EARLIER_MEMORY = {
    RACES.name: "shared memory",
    UNINIT.name: "local and private variables, and shared memory",
}


@dataclass(frozen=True)
class Scope:
    # The user's filters, and the limits of the check itself.
    within: str = ""
    # What the run's shaders hold and the check does not look at, and processes that ran none.
    outside: tuple[str, ...] = ()
    suppressed: str = ""  # how many of its sites and gaps

    def __bool__(self) -> bool:
        return bool(self.within or self.outside or self.suppressed)

    def __str__(self) -> str:
        return "; ".join(filter(None, (self.within, self.suppressed, self._outside_text)))

    @property
    def clause(self) -> str:
        """The end of a sentence that says that a check found nothing."""
        text = f", within {self.within}" if self.within else ""
        return "; ".join([text, *filter(None, (self.suppressed, self._outside_text))])

    @property
    def _outside_text(self) -> str:
        return f"not looked at: {', '.join(self.outside)}" if self.outside else ""


def scope_of(record: RunRecord, check: str) -> Scope:
    if check == LEAK and any(each.device.lacks_resources for each in record.live):
        return Scope("allocations, since the trace lacks resources")
    if check not in FINDING_KINDS:
        return Scope()
    outside = (*_outside(record, check), *_idle_processes(record))
    return Scope(_within(record.coverage, check), outside, _suppressed(record, check))


def followed_text(coverage: Coverage, check: str) -> str:
    """Which workgroups the check kept a shadow of. Empty if there is nothing to say of that."""
    plan, entry = coverage.plan_or_default, coverage.followed.get(check)
    if not plan.counts_workgroups:
        is_sampled = FINDING_KINDS[check].follows_workgroups and not plan.invocation_filters
        return SAMPLE if is_sampled else ""
    return share_text(entry.workgroups, entry.launched) if entry else ""


def share_text(followed: int, launched: int) -> str:
    return f"{followed:,} of {counted(launched, 'workgroup')} ({share(followed, launched)})"


def _suppressed(record: RunRecord, check: str) -> str:
    sites = [record.sites[n] for n in record.suppressed_sites if n in range(len(record.sites))]
    counts = {
        "site": sum(each.kind.name == check for each in sites),
        "gap": sum(own == check for own, _ in record.suppressed_gaps),
    }
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"{' and '.join(parts)} suppressed" if parts else ""


def _within(coverage: Coverage, check: str) -> str:
    plan = coverage.plan_or_default
    options = list(plan.filters)
    if plan.outputs_only and check in TRAP_KINDS.keys() - CHECK_KINDS.keys():
        options.append("--trap-outputs")
    if check == LOOPS.name and plan.loop_limit:
        options.append(f"--loop-limit {plan.loop_limit}")
    if check == PRECISION.name and plan.precision_limit:
        options.append(f"--precision-limit {100 * plan.precision_limit:g}%")
    memory = _MEMORY if plan.counts_workgroups else _EARLIER_MEMORY
    own = [memory[check]] if check in memory else []
    if followed := followed_text(coverage, check):
        own += ["shaders that round into shared memory"] if check == PRECISION.name else []
        own.append(followed)
    return ", ".join(filter(None, (" ".join(options), " in ".join(own))))


def _outside(record: RunRecord, check: str) -> tuple[str, ...]:
    entries = record.coverage.out_of_scope
    subjects = {one_line(each.subject) for each in entries if each.check == check}
    if check == HAZARDS.name:
        subjects.add("the host's accesses")
    return tuple(sorted(subjects))


def _idle_processes(record: RunRecord) -> tuple[str, ...]:
    """Each may have fallen back to the CPU. If no process launched, a gap says so instead."""
    uses, plan = record.coverage.uses, record.coverage.plan_or_default
    launched = {use.process for use in uses if use.has_launched}
    idle = {use.process for use in uses if use.runs_shaders} - launched
    if not launched or not idle:
        return ()
    # A capture also counts a device from before it, if that was used during it.
    verb = "used" if plan.is_capture else "made"
    return (f"{counted(len(idle), 'process')} that {verb} a device and launched nothing",)
