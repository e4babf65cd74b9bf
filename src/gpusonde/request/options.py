"""What to collect, and what a trace and a probe are told of that."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from gpusonde.errors import Error
from gpusonde.events.checks import Checks
from gpusonde.events.coverage import Plan
from gpusonde.events.cuts import CutRequest
from gpusonde.events.launch_filter import LaunchFilter, Span
from gpusonde.events.site_kinds import BOUNDS, HAZARDS, LOOPS, PRECISION, RACES, UNINIT
from gpusonde.passes.filters import ANY, Box, Filters
from gpusonde.passes.inspection import Inspection
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.runtime import Runtime
from gpusonde.wire import ring
from gpusonde.wire.control import Settings, Sharing

if TYPE_CHECKING:
    from gpusonde.request.replacement import Replacement

SHARING_VARIABLE = "GPUSONDE_SHARING"
# A launch stores far more values than a shader prints messages.
_DUMP_SLOTS = 1 << 23
_DRIVER_VARIABLES = (
    *("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT"),
    *("VK_LOADER_DRIVERS_DISABLE", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"),
    *("__NV_PRIME_RENDER_OFFLOAD", "GGML_VK_VISIBLE_DEVICES"),
)


def _first_sharing() -> Sharing:
    ways = {way.name.lower().replace("_", "-"): way for way in Sharing}
    name = os.environ.get(SHARING_VARIABLE) or "import"
    if name not in ways:
        raise Error(f"{SHARING_VARIABLE} is {name!r}; choose from {', '.join(ways)}")
    return ways[name]


@dataclass(frozen=True)
class Options:
    messages: bool = True
    filters: Filters = field(default_factory=Filters)
    ring_slots: int | None = None  # if the user gives none, a device may get fewer than is usual
    launch_filter: LaunchFilter = field(default_factory=LaunchFilter)
    sync: bool = False
    dispatch_ids: bool = False
    subgroup_size: int = 0  # or else the usual one
    selection: EventSelection = field(default_factory=EventSelection)
    inspection: Inspection = field(default_factory=Inspection)
    replacements: tuple[Replacement, ...] = ()
    lists_shaders: bool = False
    checks: Checks = field(default_factory=Checks)  # those that may fail the run
    has_other_purpose: bool = False  # than messages: the log, or a check of memory
    first_sharing: Sharing = field(default_factory=_first_sharing)
    proves_drivers: bool = True  # only the run of a proof does not
    cutting: CutRequest | None = None  # then nothing else is collected

    @property
    def needs_events(self) -> bool:
        """Otherwise host events matter only once a shader can print."""
        selection = self.selection
        is_shown = selection.memory or selection.log or selection.launches
        is_asked = self.inspection or self.replacements or self.launch_filter
        return bool(is_shown or is_asked or self.checks)

    @property
    def expects_prints(self) -> bool:
        """Whether a run in which no shader has a printf is likely to be a disappointment."""
        is_changed = self.replacements or self.subgroup_size
        return not (is_changed or self.selection.timing or self.has_other_purpose)

    @property
    def shows_launches(self) -> bool:
        """Whether a print's line ends with its launch, as a finding's always does."""
        return self.launch_filter.needs_numbers or self.dispatch_ids

    @property
    def records_bindings(self) -> bool:
        is_checked = self.inspection.traps or self.inspection.digests or self.checks.of_shaders
        return self.messages and bool(is_checked)

    @property
    def numbers_launches(self) -> bool:
        """Whether shaders learn which launch they are, at the price of a barrier before each."""
        return self.records_bindings or (self.messages and self.shows_launches)

    @property
    def full_ring_slots(self) -> int:
        return self.ring_slots or (_DUMP_SLOTS if self.inspection.dumps else ring.DEFAULT_SLOTS)

    @property
    def ring_slots_without_printf(self) -> int:
        """The slots that a device needs until it gets a shader with a printf."""
        inspection = self.inspection
        has_only_traps = inspection.traps and not (inspection.watches or inspection.dumps)
        return self.ring_slots or (ring.TRAP_SLOTS if has_only_traps else self.full_ring_slots)

    @property
    def shows_kernels(self) -> bool:
        """Whether their names are worth a search."""
        is_listed = self.selection.launches or self.selection.log
        is_chosen = self.launch_filter or self.inspection.watches or self.replacements
        return bool(is_listed or self.numbers_launches or is_chosen or self.cutting)

    @property
    def _precision_limit(self) -> float:
        return self.inspection.precision_limit if PRECISION in self.inspection.traps else 0

    @property
    def full_selection(self) -> EventSelection:
        work = self.messages or bool(self.replacements)
        return replace(
            self.selection,
            work=work,
            numbers=self.numbers_launches,
            digests=self.inspection.digests,
            precision_limit=self._precision_limit,
            bindings=self.records_bindings,
        )

    def filter_options(self) -> list[tuple[str, str]]:
        """The filters that leave invocations out, as the user would write them."""
        return self._invocation_options() + self.launch_options()

    def _invocation_options(self) -> list[tuple[str, str]]:
        boxes = {"--only": self.filters.only, "--group": self.filters.group}
        return [(name, _box_text(box)) for name, box in boxes.items() if box]

    def launch_options(self) -> list[tuple[str, str]]:
        wanted = self.launch_filter
        spans = {"--launch": wanted.launches, "--frame": wanted.frames}
        chosen = [("--kernel", shlex.quote(glob)) for glob in wanted.kernels]
        return chosen + [(name, _box_text((span,))) for name, span in spans.items() if span]

    def plan(self, environment: Mapping[str, str], is_capture: bool = False) -> Plan:
        """`environment` is the program's."""
        chooses_driver = (name for name in _DRIVER_VARIABLES if name in environment)
        options = [("--replace", f"{each.name}={each.file}") for each in self.replacements]
        options += [("--subgroup-size", str(self.subgroup_size))] if self.subgroup_size else []
        options += self._invocation_options()
        digests = self.inspection.digests
        return Plan(
            traps=tuple(kind.name for kind in self.inspection.traps),
            outputs_only=self.inspection.outputs_only,
            filters=tuple(map(" ".join, self.filter_options())),
            invocation_filters=tuple(map(" ".join, self._invocation_options())),
            counts_workgroups=True,
            is_capture=is_capture,
            timing=self.selection.timing,
            numbers_launches=self.numbers_launches,
            shows_launches=self.shows_launches,
            loop_limit=self.inspection.loop_limit if LOOPS in self.inspection.traps else 0,
            precision_limit=self._precision_limit,
            digests=digests,
            bindings=self.records_bindings,
            dumps=self.inspection.dumps,
            dumps_loads=self.inspection.dumps_loads,
            launch_filter=self.launch_filter,
            environment=tuple(f"{name}={environment[name]}" for name in chooses_driver if digests),
            options=tuple(word for option in options for word in option),
        )

    @property
    def _wanted_launches(self) -> Span | None:
        if self.cutting:
            return None if self.cutting.unforeseen else self.cutting.wanted.launches
        return self.launch_filter.launches

    def settings(self, runtime: Runtime) -> Settings:
        wanted = runtime.wanted_events(self.full_selection)
        first_launch, last_launch = _within_markers(self._wanted_launches)
        cuts = self.cutting is not None and runtime.runs_shaders
        first_frame, last_frame = _within_markers(self.launch_filter.frames)
        is_detailed = self.selection.timing or self.numbers_launches
        names_resources = self.records_bindings and runtime.runs_shaders
        checks = set(self.inspection.traps if self.records_bindings else ())
        return Settings(
            ring_slots=self.full_ring_slots,
            ring_slots_without_printf=self.ring_slots_without_printf,
            is_ring_size_given=self.ring_slots is not None,
            first_sharing=self.first_sharing,
            connected=True,
            messages=self.messages,
            shares_memory=self.messages or cuts,
            cuts=cuts,
            subgroup_size=self.subgroup_size,
            tells_shapes=bool({RACES, HAZARDS} & checks) or cuts,
            first_launch=first_launch,
            last_launch=last_launch,
            first_frame=first_frame,
            last_frame=last_frame,
            launches="launch" in wanted or cuts,
            numbers=self.numbers_launches,
            selects_kernels=bool(self.launch_filter.kernels),
            launch_stacks=is_detailed and self.selection.memory_detail,
            instrument_every_shader=bool(self.inspection),
            replaces=bool(self.replacements),
            fills_memory=UNINIT in self.inspection.traps,
            lists_buffers=BOUNDS in self.inspection.traps or self.inspection.digests,
            bindings=self.records_bindings or cuts,
            guards_descriptors=BOUNDS in self.inspection.traps and self.records_bindings,
            has_tables=bool({BOUNDS, RACES, HAZARDS} & checks),
            watches_memory=bool({RACES, HAZARDS} & checks),
            hazards=HAZARDS in checks,
            stamps=RACES in checks,
            digests=self.inspection.digests or PRECISION in checks,
            follows_workgroups=any(kind.follows_workgroups for kind in self.inspection.traps),
            sync=self.sync and self.messages,
            timing=self.selection.timing,
            stacks=self.selection.memory_detail or names_resources,
            callers="library" in wanted,
            durations=bool(self.selection.log),
            budgets=self.selection.memory or bool(self.selection.log),
            any_event=bool(wanted),
            events=tuple(event.name in wanted for event in runtime.events),
        )


def _within_markers(span: Span | None) -> Span:
    low, high = span or (1, ring.LAST_NUMBER)
    return min(low, ring.LAST_NUMBER), min(high, ring.LAST_NUMBER)


def _box_text(box: Box) -> str:
    axes = []
    for low, high in box:
        if (low, high) == ANY:
            axes.append("")
        elif low == high:
            axes.append(str(low))
        else:
            axes.append(f"{low}.." if high == ANY[1] else f"{low}..{high}")
    return ",".join(axes)
