"""Each notice's code, weight and sentence, and what it means that the run has missed.

A gap's sentence says what was missed and how to get it. Names are stored in traces.
"""

import signal
from collections.abc import Collection, Mapping
from typing import Any

from gpusonde.events.notices import Code, Missed, Weight, sentence_of
from gpusonde.events.site_kinds import DIGEST, kind_named
from gpusonde.text import counted, readable_size, some_of

_ADVICE, _PROBLEM, _LOSS = Weight.ADVICE, Weight.PROBLEM, Weight.LOSS
_SHADER_WORK = (Missed.SHADER_WORK,)
_A_PROCESS = (Missed.SHADER_WORK, Missed.ALLOCATIONS)
_THE_END = (Missed.SHADER_WORK, Missed.ENDING)
_CRASHES = {
    e for e in signal.Signals if e.name[3:] in ("ABRT", "SEGV", "BUS", "ILL", "FPE", "TRAP")
}
_ADD_DEBUG_INFO = (
    "compile with -g or -gVS (glslang), -g (Slang) or -Zi (DXC); with wgpu, first call "
    'wgpu.backends.wgpu_native.extras.set_instance_extras(flags=["Debug"])'
)


def _silence(name: str, reason: str, weight: Weight = _ADVICE) -> Code:
    return Code(name, weight, f"no messages: {reason}", explains_silence=True)


def _killed(number: int, process: int | None = None) -> str:
    cause = f"signal {number} ({signal.strsignal(number)})"
    if process is None:
        return f"the program was killed by {cause} before its end"
    text = f"process {process} was killed by {cause} while it had a device"
    if number in _CRASHES:
        return text
    return f"{text}; let it end by itself (for a pool of workers, close and join it)"


def _findings(
    checks: list[str], location: str, count: int, shown: int, source: str, first: str, **more: int
) -> str:
    kind = kind_named(checks[0])
    text = f"{location}: {counted(count, kind.noun, kind.plural)}"
    if kind.counts == "invocation":
        how = "loaded by" if more["is_load"] else "in"
        text = f"{location}: {kind.noun} {how} {counted(count, 'invocation')}"
    if kind.judges_launches:
        text = f"{location}: {kind.noun} in {counted(count, 'launch')}"
    elif shown < count and "hazard" not in more:
        text += f" ({shown:,} shown)"
    if source:
        text += f": {source}"
    if first:
        text += f" (first in {first})"
    return text


def _trap_is_clean(checks: list[str], count: int, shaders: int, stores: bool, scope: str) -> str:
    kind = kind_named(checks[0])
    if not count:
        return f"the {kind.name} check had nothing to test in {counted(shaders, 'shader')}{scope}"
    tested = counted(count, "store" if stores else "operation")
    text = f"no {kind.noun} in {tested} of {counted(shaders, 'shader')}{scope}"
    if kind.advice and not stores:
        text += f"; {kind.advice}"
    return text


def _code_unchecked(
    location: str, count: int, instruction: str, checks: list[str], reason: str, **_: object
) -> str:
    missed = (
        "left out of the digests" if checks == [DIGEST.name] else f"not checked for {checks[0]}"
    )
    return f"{location}: {counted(count, instruction)} {missed}: {reason}"


def _no_launch_kept(filters: list[str], kernels: list[str], launches: int, frames: int) -> str:
    text = f"no launch passes {' '.join(filters)}; the last was launch {launches} in frame {frames}"
    return f"{text}, and the kernels are {some_of(kernels)}" if kernels else text


def _watch_without_code(watch: str, shader: str, nearest: list[str], **_: int) -> str:
    text = f"{watch}: shader {shader} has no code with a value on that line"
    if nearest and nearest[0].startswith("#"):
        return f"{watch}: shader {shader} has no value there; the nearest are {', '.join(nearest)}"
    if nearest:
        text += f"; the nearest lines are {', '.join(nearest)}"
    return text


def _watch_without_variable(watch: str, shader: str, name: str, known: list[str], **_: int) -> str:
    in_scope = some_of(known, 30) or "none (they may have been optimised away)"
    return f"{watch}: shader {shader} has no variable {name} there; in scope: {in_scope}"


def _watch_without_shader(watch: str, files: list[str], without_lines: int) -> str:
    reasons = []
    if files:
        reasons.append(f"no such file; these were seen: {some_of(files)}")
    if without_lines:
        reasons.append(f"{counted(without_lines, 'shader')} had no debug info; {_ADD_DEBUG_INFO}")
        reasons.append("a line of a shader's decompiled text is watched as ID.glsl:LINE")
    if not reasons:
        reasons.append("the program made no pipeline that could be watched")
    return f"{watch}: {'; also, '.join(reasons)}"


def _replacement_unmatched(option: str, reasons: list[str], seen: list[str]) -> str:
    if reasons:
        return f"{option} replaced nothing: {some_of(reasons)}"
    if not seen:
        return f"{option} replaced nothing: the program made no Vulkan pipeline from SPIR-V"
    return f"{option} replaced nothing: no shader has that name; these were used: {some_of(seen)}"


def _unrounded(template: str, compared: Collection[int], fields: Mapping[str, Any]) -> str:
    """Sizes are in bytes where rounding would make two of those that are compared look equal."""
    if len({*map(readable_size, compared)}) < len({*compared}):
        template = template.replace(":size}", ":,} B")
    return sentence_of(template, fields)


def _allocation_failure(name: str, cause: str) -> Code:
    def sentence(**fields: Any) -> str:
        template = (
            f"{_ALLOCATION_FAILED}: {cause}; "
            "heap {heap} held {live:size} of {heap_size:size} in {blocks:count allocation}"
        )
        if "other_heap" in fields:
            template += (
                "; the larger heap {other_heap} held {other_live:size} of {other_size:size}, so "
                "try one of its memory types"
            )
        if "limit" in fields:
            return _unrounded(template, (fields["size"], fields["limit_value"]), fields)
        wanted = fields["size"] + fields["live"]
        return _unrounded(template, (wanted, fields.get("budget", fields["heap_size"])), fields)

    return Code(name, _PROBLEM, sentence)


def _past_limit(name: str, limit: str, outcome: str) -> Code:
    template = f"heap {{heap}} of device {{device}} holds {{live:size}}, over {limit}; {outcome}"

    def sentence(**fields: Any) -> str:
        return _unrounded(template, (fields["live"], fields["limit_value"]), fields)

    return Code(name, _PROBLEM, sentence)


def _leak(device: int, size: int, blocks: int, resources: int, largest: str, **_: int) -> str:
    parts = []
    if resources:
        parts.append(f"{counted(resources, 'resource')} never destroyed ({largest})")
    if blocks:
        parts.append(f"{readable_size(size)} live in {counted(blocks, 'allocation')}")
    elif not parts:
        parts.append(f"{readable_size(size)} live")
    return f"device {device} ended with {', and '.join(reversed(parts))}"


# fmt: off
# The program and its processes.
PROGRAM_KILLED = Code("program_killed", _PROBLEM, _killed, _THE_END)
PROGRAM_FAILED = Code("program_failed", _PROBLEM,
    "the program failed with status {status}, so it may not have done all its work", _SHADER_WORK)
PROCESS_KILLED = Code("process_killed", _PROBLEM, _killed, _THE_END)
PROCESS_VANISHED = Code("process_vanished", _PROBLEM,
    "process {process} was killed, or called _exit or exec, while it had a device; let it destroy "
    "the device or call exit", _THE_END)
DIED_IN_COMPILER = Code("died_in_compiler", _PROBLEM,
    "process {process} died while the driver may have been compiling {kernels:list} with "
    "gpusonde's code in it, so gpusonde may be the cause; to leave that out, add {option}")
PROCESS_DISCONNECTED = Code("process_disconnected", _PROBLEM,
    "process {process} lost its connection to gpusonde, so later shaders ran unchanged; it must "
    "not close descriptors that it did not open, and gpusonde must not be stopped", _SHADER_WORK)
PROCESS_UNOBSERVED = Code("process_unobserved", _LOSS,
    "process {process} runs on unobserved: {cause}", _THE_END, lasts=True)
PROCESS_OF_OTHER_USER = Code("process_of_other_user", _PROBLEM,
    "a process of user {user} is not observed; run gpusonde as that user", _A_PROCESS)
PROCESS_OF_INNER_RUN = Code("process_of_inner_run", _PROBLEM,
    "process {process} was observed by an inner gpusonde run, capture or pytest plugin instead, "
    "and a process can have only one observer; check it there, or remove that one",
    _A_PROCESS, lasts=True)
PROCESS_OF_OUTER_RUN = Code("process_of_outer_run", _PROBLEM,
    "process {process} is observed by an outer gpusonde run instead, since it began to use its "
    "device outside a capture; begin inside the first one", _A_PROCESS)
STARTED_BEFORE_CAPTURE = Code("started_before_capture", _PROBLEM, "{reason}", _A_PROCESS)
LEFT_IN_BACKGROUND = Code("left_in_background", _ADVICE,
    "the program left processes in the background, which are no longer observed; make it wait "
    "for them", _A_PROCESS)
STILL_FOLLOWING = Code("still_following", _ADVICE,
    "the program has ended; still following process {processes:list} (Ctrl-C stops)",
    is_urgent=True)
STOPPED_FOLLOWING = Code("stopped_following", _PROBLEM,
    "process {process} was still running when gpusonde was stopped; let it end first", _THE_END)
STILL_RUNNING = Code("still_running", _PROBLEM,
    "process {process} still had a device when the capture ended; wait for it", _THE_END)
NO_EVENT_RING = Code("no_event_ring", _LOSS,
    "there are no memory statistics and no log: process {process} could not make shared memory "
    "({error}); check ulimit -f and ulimit -n", _A_PROCESS, lasts=True)
EVENTS_LOST = Code("events_lost", _LOSS,
    "{count:count host event} lost, so the log and the memory figures are incomplete; gpusonde "
    "was stopped, or the program was killed", (Missed.SHADER_WORK, Missed.EVENTS))
SIMULATOR_SENT_NOTHING = Code("simulator_sent_nothing", _PROBLEM,
    "{simulator} ended before the firmware sent a frame")

# Traces.
TRACE_UNFINISHED = Code("trace_unfinished", _LOSS,
    "the trace is unfinished: its run is still going, or was cut short", _THE_END)
TRACE_ABANDONED = Code("trace_abandoned", _LOSS,
    "the trace was cut short: its caller stopped", _THE_END)
TRACE_NOT_WRITTEN = Code("trace_not_written", _LOSS, "{folder} keeps nothing from here on: {error}")
TRACE_WITHOUT_COVERAGE = Code("trace_without_coverage", _PROBLEM,
    "the trace is from a release that did not save what it checked; repeat the run", _SHADER_WORK)

# What a check lacked from the start.
NOTHING_OBSERVED = Code("nothing_observed", _PROBLEM,
    "no device was observed, so there was nothing to check; gpusonde doctor tests the set-up",
    _A_PROCESS)
NO_SHADERS = Code("no_shaders", _PROBLEM,
    "it is a check of shaders, and no Vulkan device was seen", _SHADER_WORK)
NOTHING_LAUNCHED = Code("nothing_launched", _PROBLEM,
    "the program made a Vulkan device but submitted no launch to it, so no shader was checked; it "
    "may have fallen back to the CPU, or may load a driver without the Vulkan loader", _SHADER_WORK)
KERNELS_UNCHECKED = Code("kernels_unchecked", _PROBLEM,
    "it is a check of Vulkan's shaders, and the program also used {component}", _SHADER_WORK)
TRAP_WAS_OFF = Code("trap_was_off", _PROBLEM,
    "its trap was off; repeat the run with {option}", _SHADER_WORK)
DIGESTS_WERE_OFF = Code("digests_were_off", _PROBLEM,
    "it has no digests; repeat the run with --digest", _SHADER_WORK)
NO_MEMORY_EVENTS = Code("no_memory_events", _PROBLEM,
    "there are no memory events: the program made no device, or the run had --no-memory",
    (Missed.ALLOCATIONS,))
NOTHING_TO_INSPECT = Code("nothing_to_inspect", _PROBLEM,
    "watches, traps and digests are for Vulkan, which was not used")
PLANTED_BUG_MISSED = Code("planted_bug_missed", _PROBLEM,
    "a bug that gpusonde planted for {checks:list} went unseen on {device} with {driver}, so yours "
    "may too; use another driver or version, and report what gpusonde doctor --full prints",
    _SHADER_WORK)
DRIVER_UNPROVED = Code("driver_unproved", _PROBLEM,
    "the test with a planted bug for {checks:list} could not run on {device}, so its driver may "
    "hide yours: {obstacle}; the next run tries again, and so does gpusonde doctor --full",
    _SHADER_WORK)

# Shaders.
SHADER_UNCHANGED = Code("shader_unchanged", _PROBLEM,
    "{shader} goes to the driver unchanged: {error}", _SHADER_WORK, lasts=True)
INSTRUCTIONS_UNTESTED = Code("instructions_untested", _PROBLEM,
    "{location}: {count:count instruction} of the kind {instruction} cannot be tested for "
    "{checks:list}; --trap-outputs tests what the shader stores", _SHADER_WORK, lasts=True)
CODE_UNCHECKED = Code("code_unchecked", _PROBLEM, _code_unchecked, _SHADER_WORK, lasts=True)
GROUPS_UNFOLLOWED = Code("groups_unfollowed", _PROBLEM,
    "shader-{shader}: up to {count:count workgroup} not checked for {checks:list}: {reason}",
    _SHADER_WORK)
INVOCATIONS_UNDECIDED = Code("invocations_undecided", _PROBLEM,
    "{location}: {count:count invocation} not checked for {checks:list}: {reason}", _SHADER_WORK)
INVOCATIONS_UNENDED = Code("invocations_unended", _PROBLEM,
    "shader-{shader}: at least {count:count invocation} never got to the end, where checks report: "
    "a loop is endless, or the driver dropped them at a barrier", _SHADER_WORK)
LOOPS_CUT_SHORT = Code("loops_cut_short", _PROBLEM,
    "shader-{shader}: the driver ended the loops of {count:count invocation} early, so their "
    "results are wrong; lavapipe 22.3 does after 65,535 turns, gpusonde's own included; use a "
    "newer one", _SHADER_WORK)
NO_INVOCATION_KEPT = Code("no_invocation_kept", _PROBLEM,
    "no invocation of a checked shader passes {filters}", _SHADER_WORK)
DIGESTS_LOST = Code("digests_lost", _LOSS,
    "shader-{shader}: what {count:count invocation} stored is in no digest: the launch had no "
    "number, as in a render pass that spans command buffers; or its command buffer had too many "
    "digests, and --kernel or --launch keeps fewer", _SHADER_WORK)
ERRORS_LOST = Code("errors_lost", _LOSS,
    "shader-{shader}: the rounding errors of {count:count invocation} were not summed: the launch "
    "had no number, as in a render pass that spans command buffers; or its command buffer had too "
    "many launches, and --kernel or --launch keeps fewer", _SHADER_WORK)
SAME_WRITES = Code("same_writes", _ADVICE,
    "{location}: note: several invocations write the same value to one place, with no barrier "
    "between; Vulkan calls that a race too, but no order changes the result, so it is not counted")
UNUSED_VALUE = Code("unused_value", _ADVICE, "{location}: note: {what}")
NOTES = (SAME_WRITES, UNUSED_VALUE)
ROBUST_ACCESS = Code("robust_access", _ADVICE,
    "the program turned on {features:list}, so an access past the end of a buffer or an image may "
    "be meant")
FORMAT_WARNING = Code("format_warning", _ADVICE, "{warning}")
NO_LAUNCH_KEPT = Code("no_launch_kept", _PROBLEM, _no_launch_kept, _SHADER_WORK)
KERNEL_UNMATCHED = Code("kernel_unmatched", _PROBLEM,
    "--kernel {glob} names no kernel that was launched; those are {kernels:list}", _SHADER_WORK)
FINDINGS_UNATTRIBUTED = Code("findings_unattributed", _PROBLEM,
    "{location}: {count:count report} only counted, and a kernel that --kernel leaves out shares "
    "the shader, so whose they are is not known; run without --kernel, or narrow it with --launch",
    _SHADER_WORK)
SITE_FINDINGS = Code("site_findings", Weight.FINDING, _findings)
SITE_FINDINGS_SO_FAR = Code("site_findings_so_far", Weight.FINDING,
    "{location}: at least {count:,}")
DEVICE_LIMIT_PASSED = Code("device_limit_passed", Weight.FINDING, "{location}: {what}")
DEVICE_LIMITS_UNCHECKED = Code("device_limits_unchecked", _PROBLEM,
    "shader-{shader}: its workgroup was not held against the device's limits: {error}",
    _SHADER_WORK)
TRAP_IS_CLEAN = Code("trap_is_clean", _ADVICE, _trap_is_clean)
WATCH_WITHOUT_LINES = Code("watch_without_lines", _PROBLEM,
    "{watch}: shader {shader} has no debug info; " + _ADD_DEBUG_INFO + "; or watch a line of its "
    "decompiled text, as {shader}.glsl:LINE", lasts=True)
WATCH_WITHOUT_CODE = Code("watch_without_code", _PROBLEM, _watch_without_code, lasts=True)
WATCH_WITHOUT_VARIABLE = Code("watch_without_variable", _PROBLEM,
    _watch_without_variable, lasts=True)
WATCH_WITHOUT_SHADER = Code("watch_without_shader", _PROBLEM, _watch_without_shader)

# Replacements.
SHADER_REPLACED = Code("shader_replaced", _ADVICE,
    "{file} (shader {replacement}) runs in place of shader {shader}", lasts=True)
REPLACEMENT_REFUSED = Code("replacement_refused", _PROBLEM,
    "{option} is refused, so shader {shader} runs as it is: {reason}", _SHADER_WORK, lasts=True)
REPLACEMENT_OUTDONE = Code("replacement_outdone", _PROBLEM,
    "{option} is refused, and {file} runs instead: {reason}", _SHADER_WORK, lasts=True)
REPLACEMENT_UNUSED = Code("replacement_unused", _PROBLEM,
    "{option} is not used, since an earlier --replace runs {file} in place of shader {shader}; "
    "give only one", _SHADER_WORK, lasts=True)
REPLACEMENT_TOO_LATE = Code("replacement_too_late", _PROBLEM,
    "{option}: a kernel has that name only once its pipeline is made, too late to replace its "
    "shader; give the shader's id instead: {ids:list}", _SHADER_WORK, lasts=True)
REPLACEMENT_UNMATCHED = Code("replacement_unmatched", _PROBLEM, _replacement_unmatched)

# The ring.
RING_DAMAGED = Code("ring_damaged", _LOSS,
    "something wrote over the ring, most likely a shader with a bad address or index; messages "
    "may be missing, and their counts cannot be trusted", _SHADER_WORK)
RING_UNCOPIED = Code("ring_uncopied", _LOSS,
    "the last messages may be missing: a thread of the program copies them from this device, and "
    "was cut off; --sync keeps all up to the last wait", _SHADER_WORK)
SLOTS_LOST = Code("slots_lost", _LOSS,
    "up to {count:count message} lost: the device did not finish writing them, or something "
    "wrote over them", _SHADER_WORK)
MESSAGES_DROPPED = Code("messages_dropped", _LOSS, "{location}: {count:count message} dropped")
RING_FULL = Code("ring_full", _LOSS,
    "the {size:size_option} ring was full; --ring-size {needed:size_option} would have held them")
RING_FULL_AT_ANY_SIZE = Code("ring_full_at_any_size", _LOSS,
    "the {size:size_option} ring was full; they needed {needed:size_option}, which is over the "
    "largest --ring-size; keep fewer with --only, --group or --limit")
PAST_LIMIT = Code("past_limit", _ADVICE, "{location}: {count:count more message} past --limit")

# Why a run printed nothing.
SILENT_WITHOUT_PROBE = _silence("silent_without_probe",
    "no Vulkan or OpenMP device was used, and no Level Zero loader (if the program does use one, "
    "check that it passes its environment on, finds the runtime's loader, and has no OMPT tool "
    "linked in or preloaded; gpusonde doctor tests Vulkan; IREE on the CPU needs load_iree)")
SILENT_WITH_GAPS = _silence("silent_with_gaps",
    "some shader work was not seen, for the reason given above")
SILENT_BY_FILTER = _silence("silent_by_filter", "a filter may have removed them ({filters:list})")
SILENT_WATCH = _silence("silent_watch", "no invocation reached a watched line")
SILENT_WITHOUT_PIPELINE = _silence("silent_without_pipeline", "the program made no pipeline")
SILENT_WITHOUT_PRINTF = _silence("silent_without_printf",
    "no shader had a printf (debugPrintfEXT in GLSL, printf in HLSL and Slang)")
SILENT_UNUSED_SHADERS = _silence("silent_unused_shaders",
    "the {count:count printing shader} never printed: no pipeline was made from one")
SILENT_UNREACHED = _silence("silent_unreached",
    "the {count:count printing shader} never printed: no invocation reached a printf")

# A dump of a buffer that an engine bound itself.
DUMP_OF_OTHER_SHADERS = Code("dump_of_other_shaders", _LOSS,
    "{count:count word} skipped: they begin with shader id {ids:list}; add --shader ID=FILE")
DUMP_UNREADABLE = Code("dump_unreadable", _LOSS,
    "{count:count word} skipped: they are not records of these shaders; check --layout, that each "
    "is the module that was instrumented, and that the buffer was zeroed")
DUMP_FULL = Code("dump_full", _LOSS,
    "{count:count message} did not fit; {size:,} bytes would have held them all")
DUMP_FULL_OF_MIXED = Code("dump_full_of_mixed", _LOSS,
    "{fewest:,} to {count:,} messages did not fit; {size:,} bytes would have held them all")
DUMP_WITHOUT_COUNTER = _silence("dump_without_counter",
    "the counter is 0, yet the buffer has data; check --layout", _PROBLEM)
DUMP_OF_ZEROS = _silence("dump_of_zeros",
    "the buffer is all zeros; check that it was bound, and read after the work ended", _PROBLEM)

# Memory.
_ALLOCATION_FAILED = "allocating {size:size} on device {device} failed ({error})"
ALLOCATION_FAILED = Code("allocation_failed", _PROBLEM,
    _ALLOCATION_FAILED + ": the program held {live:size} there in {blocks:count allocation}")
ALLOCATION_TOO_LARGE = _allocation_failure("allocation_too_large",
    "it is over {limit}, {limit_value:size}")
ALLOCATIONS_TOO_MANY = _allocation_failure("allocations_too_many",
    "the device is at {limit}, {limit_value:,}")
HEAP_TOO_SMALL = _allocation_failure("heap_too_small", "the heap is too small for it")
OVER_BUDGET = _allocation_failure("over_budget", "it is over this process's budget, {budget:size}")
ALLOCATION_WITHIN_LIMITS = _allocation_failure("allocation_within_limits",
    "it is within every stated limit, so the host is short of memory, or the heap is fragmented "
    "or used by other processes")
RING_TOOK_THE_ROOM = _allocation_failure("ring_took_the_room",
    "gpusonde's own ring takes {ring:size} of the room that it needs, so give a smaller "
    "--ring-size")
ALLOCATION_BESIDE_RING = _allocation_failure("allocation_beside_ring",
    "it is within every stated limit, so the host is short of memory, or the heap is fragmented "
    "or used by others, among them gpusonde's ring with {ring:size} (see --ring-size)")
MORE_ALLOCATIONS_FAILED = Code("more_allocations_failed", _PROBLEM,
    "more allocations failed; --log Alloc and gpusonde memory show them all")
PAST_HEAP_SIZE = _past_limit("past_heap_size", "its size of {limit_value:size}",
    "the driver granted that, but the program may later lose its device or crash")
PAST_BUDGET = _past_limit("past_budget", "this process's budget of {limit_value:size}",
    "the driver granted that, but it may move memory out, fail later or lose the device")
LEAK = Code("leak", Weight.FINDING, _leak)
PEAK_OVER_LIMIT = Code("peak_over_limit", Weight.FINDING,
    "{locality} on device {device} peaked at {size:,} B, over the limit of {limit:,} B")
# fmt: on
