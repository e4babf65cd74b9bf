"""The memory report: what grows, what leaked, and what held the memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpusonde.analysis.memory.call_sites import CallSites
from gpusonde.analysis.memory.device import Contents, DeviceMemory
from gpusonde.analysis.memory.holders import Holder, Holders
from gpusonde.analysis.memory.moments import Moment, moment_text
from gpusonde.events.accounting import Account
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.origins import Detail, Device, Locality
from gpusonde.report.holders import (
    LEFT_OUT,
    frame_texts,
    holder_text,
    rate_text,
    resource_texts,
    verb_of,
)
from gpusonde.report.totals import totals_text
from gpusonde.text import counted, one_line, readable_size, share, some_of

LACKS_RESOURCES = (
    "This trace lacks resources, and has only allocations with all that they ever held. "
    "Save the run again to see which buffers and images were live."
)
APART = "Outside the table, or inside a buffer"
_INDENT = " " * 13


def limits_text(device: Device) -> str:
    """Programs refuse a request by these, without calling the runtime."""
    limits = (device.largest_allocation, device.largest_buffer)
    return ", ".join(
        f"{e.name} {readable_size(e.value)} ({e.value:,} B)" for e in limits if e.value
    )


@dataclass(frozen=True)
class MemoryReport:
    memory: DeviceMemory
    start_ns: int
    top: int
    frames: int | None
    is_filtered: bool

    def text(self, moment: Moment | None = None) -> str:
        """The device's totals, and then each list, or with `moment` only what was live then."""
        memory, device = self.memory, self.memory.device
        if device.detail is Detail.TOTALS:
            return totals_text(memory.account) + (
                "This source gives totals, not single allocations, so it names no holders.\n"
            )
        lines = []
        if device.lacks_resources:
            lines.append(LACKS_RESOURCES)
        if self.is_filtered:
            lines.append("The lists cover only what passes the filter.")
        lines += self._at(moment) if moment else self._whole_run()
        lines += [
            "\nThe table has the sizes that the program asked its runtime for. Imported memory,",
            "the driver's own and gpusonde's are left out, so a system monitor will show more.",
        ]
        return totals_text(memory.account) + "\n".join(lines) + "\n"

    def _at(self, moment: Moment) -> Iterator[str]:
        yield f"\nLive {self._when(moment)}"
        yield from self._contents(self.memory.contents(moment.position))
        yield from self._apart(moment.position)

    def _whole_run(self) -> Iterator[str]:
        memory, device = self.memory, self.memory.device
        yield from self._failures()
        yield from self._growth()
        leaks = memory.leaks()
        ending = "destroyed or freed" if device.has_resources else "freed"
        yield f"\nLeaked (not {ending} when the trace ends)"
        yield from self._contents(leaks)
        for peak in memory.peaks:
            size, when = readable_size(peak.size), self._when(peak.moment)
            yield f"\nLive at the {peak.locality.value} peak of {size}, {when}"
            contents = memory.contents(peak.moment.position, peak.locality)
            if contents and contents == leaks:
                yield "  all that leaked, and nothing else"
            else:
                yield from self._contents(contents)
        yield from self._apart(None)
        if device.detail is Detail.BINDINGS:
            if not device.has_resources:
                yield from self._never_bound()
            yield from self._within_one_frame()
            yield from self._heaps(memory.account)

    def _when(self, moment: Moment) -> str:
        return moment_text(self.memory.survey, moment, self.memory.device.process, self.start_ns)

    def _sites(self, stacks: list[int]) -> CallSites:
        return CallSites(self.memory.survey.journal, stacks, self.frames)

    def _growth(self) -> Iterator[str]:
        found = self.memory.growth()
        if found:
            yield "\nGrowing steadily"
        sites = self._sites([each.holder.stack for each in found])
        for each in found[: self.top]:
            yield from _entry(each.holder, rate_text(each), sites)
        if len(found) > self.top:
            yield f"{_INDENT}and {len(found) - self.top:,} more; --top shows them"

    def _apart(self, position: int | None) -> Iterator[str]:
        found = self.memory.apart(position)
        if found.largest:
            yield f"\n{APART}{', at its most' if position is None else ''}"
            yield from self._entries(found)

    def _heaps(self, account: Account) -> Iterator[str]:
        yield "\nHeaps (size and budget are the driver's; the budget is from the device's creation"
        yield "or the last failed allocation)"
        for index, heap in sorted(account.heaps.items()):
            budget = readable_size(heap.budget) if heap.budget else "not reported"
            locality = Locality.of(heap.local)
            line = (
                f"  heap {index}, {locality.value}: size {readable_size(heap.size)}, "
                f"budget {budget}; peak {readable_size(heap.peak)}, "
                f"{share(heap.peak, heap.size)} of the size"
            )
            if heap.budget:
                line += f" and {share(heap.peak, heap.budget)} of the budget"
            yield line
        if limits := limits_text(account.device):
            yield f"  {one_line(limits)}"

    def _never_bound(self) -> Iterator[str]:
        bound, size, found = self.memory.ever_bound()
        yield (
            f"\nEver bound to a buffer or image: {readable_size(bound)} of {readable_size(size)}, "
            f"{share(bound, size)} (by the driver's memory"
        )
        yield "requirements; aliased ranges count once). The most that was never bound:"
        yield from self._entries(found) if found.largest else self._nothing()

    def _within_one_frame(self) -> Iterator[str]:
        marks = len(self.memory.survey.marks(self.memory.device.process, MemoryEvent.FRAME))
        if marks:
            found = self.memory.within_one_frame()
            yield f"\nCame and went within one frame ({counted(marks, 'present')} mark them)"
            yield from self._entries(found) if found.largest else self._nothing()

    def _failures(self) -> Iterator[str]:
        count, failed = self.memory.failures()
        if count:
            yield f"\n{counted(count, 'allocation')} failed"
        sites = self._sites(failed["stack"].tolist())
        for row in failed:
            error = one_line(row["name"].decode())
            if self.memory.device.detail is Detail.BINDINGS:
                error = f"from heap {row['heap']}: {error}"
            yield f"{readable_size(int(row['size'])):>11}  {error}"
            yield from _origin(sites, int(row["stack"]), "allocated")

    def _nothing(self) -> Iterator[str]:
        yield "  nothing that passes the filter" if self.is_filtered else "  nothing"

    def _contents(self, contents: Contents) -> Iterator[str]:
        if not contents:
            yield from self._nothing()
        yield from self._entries(contents.held)
        if contents.slack.largest:
            yield "  The pools' slack, which no live resource is bound to:"
            yield from self._entries(contents.slack)

    def _entries(self, found: Holders) -> Iterator[str]:
        sites = self._sites([each.stack for each in found.largest])
        for holder in found.largest:
            held = some_of(resource_texts(holder), self.top)
            yield from _entry(holder, f"holds {held}" if holder.resources else "", sites)
        if found.others:
            rest = readable_size(found.other_bytes)
            yield f"{rest:>11}  in {found.others:,} more; --top shows them"


def _entry(holder: Holder, detail: str, sites: CallSites) -> Iterator[str]:
    yield f"{readable_size(holder.size):>11}  {holder_text(holder)}"
    if detail:
        yield f"{_INDENT}{detail}"
    yield from _origin(sites, holder.stack, verb_of(holder))


def _origin(sites: CallSites, stack: int, verb: str) -> Iterator[str]:
    for depth, text in enumerate(frame_texts(sites, stack)):
        lead = f"{verb} in " if not depth else "" if text == LEFT_OUT else "from "
        yield f"{_INDENT}{lead}{text}"
